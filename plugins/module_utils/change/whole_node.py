"""What every role would change on a node. The site playbook and the audit both start from this."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from ..host import systemd
from ..host.commands import Runner
from ..host.root import Root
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


def plan(root: Root, run: Runner, request: dict[str, Any], interpreter: str) -> Plans:
    files = [LabelFile(*file) for file in request["files"]["files"]]
    return Plans(
        node.plan(root, run, node.Wanted.from_json(request["node"])),
        _worker(root, systemd.connect(root, run), request, interpreter),
        ensure_files(root, root.path(FEATURES_DIR), files, request["files"]["purge"], None, dry_run=True),
    )


def _worker(root: Root, manager: systemd.Systemd, request: dict[str, Any], interpreter: str) -> Plan:
    if request["config"] is None:
        return worker_removal.plan_absent(root, manager)
    # The program stays on the controller: here it counts only whether the installed one is the same.
    installed = b""
    with contextlib.suppress(FileNotFoundError), open(root.path(service.PROGRAM), "rb") as stream:
        installed = stream.read().partition(b"\n")[2]
    archive = installed if service.digest(installed) == request["archive_digest"] else b"\0"
    return worker.plan(root, manager, worker.Wanted(archive, request["config"], interpreter), compare_labels=False)
