"""All that the site playbook needs to know of a node. With nothing to change, this is its only module run."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any, NamedTuple

from ..host import systemd
from ..host.commands import Runner
from ..host.root import STATE_DIR, Root
from ..kubelet import facts, layout
from ..labels import options
from ..labels.collector import collect
from ..labels.ensure import ensure_files
from ..labels.folder import FEATURES_DIR
from ..labels.managed import LabelFile
from ..worker import service
from . import node, worker, worker_removal
from .transaction import Plan


class Plans(NamedTuple):
    kubelet: Plan
    worker: Plan
    files: Any
    """What writing the label files would give."""

    def changes(self) -> list[str]:
        return [*self.kubelet.changes(), *self.worker.changes(), *self.files["changes"]]


def plan_all(root: Root, run: Runner, request: dict[str, Any], interpreter: str) -> Plans:
    files = [LabelFile(*file) for file in request["files"]["files"]]
    return Plans(
        node.plan(root, run, node.Wanted.from_json(request["node"])),
        _worker(root, systemd.connect(root, run), request, interpreter),
        ensure_files(root, root.path(FEATURES_DIR), files, request["files"]["purge"], None, dry_run=True),
    )


def plan(root: Root, run: Runner, request: dict[str, Any], interpreter: str) -> dict[str, object]:
    kubelet, service_plan, files = plan_all(root, run, request, interpreter)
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


def _worker(root: Root, manager: systemd.Systemd, request: dict[str, Any], interpreter: str) -> Plan:
    if request["config"] is None:
        return worker_removal.plan_absent(root, manager)
    # The program stays on the controller: here it counts only whether the installed one is the same.
    installed = b""
    with contextlib.suppress(FileNotFoundError), open(root.path(service.PROGRAM), "rb") as stream:
        installed = stream.read().partition(b"\n")[2]
    archive = installed if service.digest(installed) == request["archive_digest"] else b"\0"
    return worker.plan(root, manager, worker.Wanted(archive, request["config"], interpreter), compare_labels=False)


def _facts(root: Root, run: Runner, warnings: list[str]) -> dict[str, object]:
    report = collect(root, None, options.installed(root), root.path(STATE_DIR), partial(layout.node_name, root))
    kubelet, more = facts.gather(root, run)
    return {
        "ansible_facts": {"node_features": report.facts(), "kubelet": kubelet},
        "warnings": warnings + report.warnings + more,
    }
