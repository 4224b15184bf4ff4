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
    plans, wanted = whole_node.plan(root, run, request, interpreter), request["files"]
    changes = bool(plans.kubelet.changed or plans.worker.changed or plans.files["changed"])
    waits = bool(wanted["files"] and wanted["wait_timeout"])
    if plans.kubelet.rolls or plans.worker.rolls:
        is_control_plane = request["is_control_plane"] or (plans.kubelet.details or {})["control_plane"]
        stage = "control_plane" if is_control_plane else "batches"
    else:
        stage = "at_once" if changes or waits else "none"
    needs = {
        "kubelet": plans.kubelet.changed,
        "worker": plans.worker.changed,
        "files": plans.files["changed"] or waits,
        "facts": changes and request["facts"],
    }
    result: dict[str, object] = {"stage": stage, "needs": needs, "state": "planned", "changes": []}
    if changes:
        return result  # It gives its warnings and its facts when it changes.
    report, (kubelet, more) = collect(root, options.installed(root)), facts.gather(root, run)
    result["warnings"] = [*plans.kubelet.warnings, *plans.worker.warnings, *wanted["warnings"], *report.warnings, *more]
    if request["facts"]:
        result["ansible_facts"] = {"node_features": report.facts(), "kubelet": kubelet}
    return result
