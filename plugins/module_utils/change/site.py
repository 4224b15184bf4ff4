"""All that the site playbook needs to know of a node. With nothing to change, this is its only module run."""

from __future__ import annotations

from typing import Any

from ..host.commands import Runner
from ..host.root import Root
from ..kubelet import facts
from ..labels import options
from ..labels.collector import collect
from . import whole_node


def plan(root: Root, run: Runner, request: dict[str, Any], interpreter: str) -> dict[str, object]:
    kubelet, service_plan, files = whole_node.plan(root, run, request, interpreter)
    wanted, labelling = request["files"], files["changed"]
    changes, waits = (
        bool(kubelet.changed or service_plan.changed or labelling),
        bool(wanted["files"] and wanted["wait_timeout"]),
    )
    if kubelet.rolls or service_plan.rolls:
        stage = (
            "control_plane" if request["is_control_plane"] or (kubelet.details or {})["control_plane"] else "batches"
        )
    else:
        stage = "at_once" if changes or waits else "none"
    needs = {"kubelet": kubelet.changed, "worker": service_plan.changed, "files": labelling or waits, "facts": changes}
    # A node that changes gives its warnings and its facts when it does.
    found = {} if changes else _facts(root, run, kubelet.warnings + service_plan.warnings + wanted["warnings"])
    return {"stage": stage, "needs": needs, "state": "planned", "changes": [], **found}


def _facts(root: Root, run: Runner, warnings: list[str]) -> dict[str, object]:
    report = collect(root, options.installed(root))
    kubelet, more = facts.gather(root, run)
    return {
        "ansible_facts": {"node_features": report.facts(), "kubelet": kubelet},
        "warnings": warnings + report.warnings + more,
    }
