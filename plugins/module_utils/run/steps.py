"""The two steps of the module `_node`: planning a node, and changing it."""

from __future__ import annotations

import hashlib
from typing import Any, Mapping

from ..engine.plan import Disruption
from ..host import lock, proc
from ..host.errors import ChangeError, describe
from ..host.root import Root
from ..kubelet import layout
from ..nfd.labels.collector import collect
from ..nfd.worker.config import config_file
from . import facts, hooks, planner, secrecy
from .answer import Answer
from .catalog import NodeSpec
from .converge import Machine, converge
from .planner import NodePlan


def plan(spec: NodeSpec, machine: Machine) -> Answer:
    with lock.planning(machine.root):
        node = machine.look(spec, {})
        made = planner.make(spec, node)
    found = node.kubelet.found
    is_owed = hooks.is_owed(machine.root)
    return _answer_to(made, spec, machine)._replace(
        for_controller=spec.for_controller(made.plan.leaves(machine.root)),
        machine=_identity(machine.root),
        is_control_plane=bool(found and found.is_control_plane(machine.root)),
        node_name=layout.node_name(machine.root) if made.plan.actions or is_owed else None,
        # A node whose kubelet is down is not ready for the hook, which most often uncordons it.
        owes_hook=is_owed and bool(found and found.process),
    )


def change(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption) -> Answer:
    answer = _answer_to(converge(spec, machine, supplies, most), spec, machine)
    try:
        return answer._replace(for_controller=spec.for_controller(machine.root))
    except Exception as error:
        if answer.changed and not answer.needs:
            raise ChangeError(f"{describe(error)} The change on the node itself is kept.") from None
        raise


def with_facts(answer: Answer, machine: Machine) -> dict[str, Any]:
    """Return the module's result. Facts that cannot be found must not make a change that was kept look failed."""
    secrets = machine.root.secrets
    try:
        report = collect(machine.root, config_file.installed(machine.root).labels)
        kubelet, warnings = facts.gather(machine.root, machine.run)
    except Exception as error:
        warning = f"The facts cannot be gathered. {describe(error)}"
        return {"answer": answer.followed_by(Answer(warnings=[warning]).without(secrets)).to_json()}
    return {
        "answer": answer.followed_by(Answer(warnings=[*report.warnings, *warnings]).without(secrets)).to_json(),
        "ansible_facts": {"node_features": report.facts(), "kubelet": kubelet},
    }


def _identity(root: Root) -> str:
    """Cloned machines share a machine-id, and containers may share a boot_id."""
    boot = proc.boot_id(root)
    return boot and hashlib.sha256(f"{boot} {root.read_optional('/etc/machine-id')}".encode()).hexdigest()[:32]


def _answer_to(made: NodePlan, spec: NodeSpec, machine: Machine) -> Answer:
    return Answer(
        changed=bool(made.plan.actions),
        changes=made.plan.changes(),
        labels=made.labels,
        disruption=made.plan.disruption,
        restarts_kubelet=made.restarts_kubelet,
        waits=bool(made.plan.waits),
        needs=secrecy.without_known_values(dict(made.plan.needs), spec),
        proven=made.evidence.lines(),
        warnings=[*made.plan.warnings, *made.evidence.warnings],
        diff=[*made.plan.diffs(), *made.labels.diffs()],
    ).without(machine.root.secrets)
