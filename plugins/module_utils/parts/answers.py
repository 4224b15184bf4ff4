"""What the module `_node` does, and what it tells the controller."""

from __future__ import annotations

from typing import Any, Mapping

from ..engine.plan import Disruption, Plan
from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet import facts, layout
from ..labels.collector import collect
from ..worker.config import config_file
from . import hooks, kubelet_restart, node_admin
from .catalog import NodeSpec
from .converge import Machine, converge, preview


def plan(spec: NodeSpec, machine: Machine) -> dict[str, Any]:
    node = machine.look(spec, {})
    made = preview(spec, node)
    found = node.kubelet.found
    return {
        **_described(made),
        "claims": claims(
            spec, machine.root.after({path: text for each in made.actions for path, text in each.leaves.items()})
        ),
        "is_control_plane": bool(found and found.is_control_plane(machine.root)),
        "node_name": layout.node_name(machine.root) if made.actions or hooks.is_owed(machine.root) else None,
        # A node whose kubelet is down is not ready for the hook, which most often uncordons it.
        "owes_hook": hooks.is_owed(machine.root) and bool(found and found.process),
    }


def change(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption) -> dict[str, Any]:
    return {**_described(converge(spec, machine, supplies, most)), "claims": claims(spec, machine.root)}


def claims(spec: NodeSpec, future: Root) -> dict[str, Any]:
    return node_admin.claims(future, spec.admin["rule_taints"])._asdict() if spec.admin else {}


def with_facts(answer: dict[str, Any], machine: Machine) -> dict[str, Any]:
    """Return the module's result. Facts that cannot be found must not make a change that was kept look failed."""
    try:
        report = collect(machine.root, config_file.installed(machine.root).labels)
        kubelet, warnings = facts.gather(machine.root, machine.run)
    except (ProvisionError, OSError) as error:
        return {"answer": {**answer, "warnings": [*answer["warnings"], f"The facts cannot be gathered. {error}"]}}
    return {
        "answer": {**answer, "warnings": [*answer["warnings"], *report.warnings, *warnings]},
        "ansible_facts": {"node_features": report.facts(), "kubelet": kubelet},
    }


def _described(made: Plan) -> dict[str, Any]:
    reports = [report() for report in made.reports]
    return {
        "changed": bool(made.actions),
        "changes": [change._asdict() for change in made.changes()],
        "labels": made.labels._asdict(),
        "disruption": made.disruption.name,
        "restarts_kubelet": any(request.service == kubelet_restart.SERVICE for request in made.restarts),
        "waits": bool(made.waits),
        "needs": made.needs,
        "proven": [line for report in reports for line in report.proven],
        "warnings": [*made.warnings, *(warning for report in reports for warning in report.warnings)],
        "diff": made.diffs(),
    }
