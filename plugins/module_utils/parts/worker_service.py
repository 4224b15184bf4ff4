"""Starting, reloading and stopping the worker's process."""

from __future__ import annotations

import contextlib
import time
from functools import partial
from typing import Iterator

from ..api.node import NodeApi
from ..engine.actions import Action, command, restart
from ..engine.changes import Change, LabelChanges
from ..engine.plan import Disruption, Plan, Restart
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.units import WORKER_UNIT
from ..kubelet import layout
from ..worker import service, state
from ..worker.config import config_file
from ..worker.publish.prune import Pruned, prune
from .node import Node

SERVICE = "the worker's restart"
_SECONDS = 120
# It has to be gone while the node's lock is held, or nfd_worker_cleanup_on_exit would take the labels with it.
_STOP = command("systemctl", "stop", WORKER_UNIT, may_fail=True)
_START = command("systemctl", "start", "--no-block", WORKER_UNIT)
_RELOAD = command("systemctl", "reload", "--no-block", WORKER_UNIT, may_fail=True)
_FORGET_FAILURE = command("systemctl", "reset-failed", WORKER_UNIT, may_fail=True)
_NOTHING = Pruned({}, [], False)


def requests(node: Node, revision: str, config: str, mark: str) -> list[Restart]:
    """Ask the process what it runs, not the files: they may have been changed with no restart."""
    found = node.systemd.properties(WORKER_UNIT, "MainPID", "StatusText")
    pid = int(found["MainPID"])
    before = found["StatusText"]
    wanted = service.status(revision, config)
    if not pid:
        return [Restart(SERVICE, "", partial(_starting, node, wanted))]
    if not before.startswith(service.status_of_program(revision)):
        return [Restart(SERVICE, "its program changed", partial(_restarting, node, wanted))]
    if not _has_variable(node.root, pid, mark):
        return [Restart(SERVICE, "its unit changed", partial(_restarting, node, wanted))]
    if before != wanted:
        return [Restart(SERVICE, "its config changed", partial(_reloading, node, before, wanted))]
    return []


def stopping_and_pruning(node: Node) -> Plan:
    """A worker that ran on would put its labels back."""
    actions = []
    if not node.systemd.is_stopped(WORKER_UNIT):
        actions.append(
            Action(partial(node.systemd.stop, WORKER_UNIT), [_START], Change(WORKER_UNIT, "running", "stopped"))
        )
    going = _prune(node.root, dry_run=True)
    if actions or going.changed:
        change = Change(", ".join(going.objects), "present", "absent") if going.objects else None
        actions.append(Action(partial(_prune, node.root), change=change))
    disruption = Disruption.LABELS if actions else Disruption.NONE
    return Plan(actions, disruption=disruption, labels=LabelChanges(lost=going.labels))


def _starting(node: Node, wanted: str, future: Root, reasons: str) -> Plan:
    proof = partial(_new_process, node.systemd, wanted)
    action = restart(node.run, [_STOP, _START], proof, Change(WORKER_UNIT, "stopped", "running"))
    return Plan([action._replace(undo=[_STOP, _FORGET_FAILURE], proof=None)], disruption=Disruption.LABELS)


def _restarting(node: Node, wanted: str, future: Root, reasons: str) -> Plan:
    proof = partial(_new_process, node.systemd, wanted)
    action = restart(node.run, [_STOP, _START], proof, Change(WORKER_UNIT, "running", "restarted", reasons))
    return Plan([action], disruption=Disruption.LABELS)


def _reloading(node: Node, before: str, wanted: str, future: Root, reasons: str) -> Plan:
    @contextlib.contextmanager
    def proof(forward: bool) -> Iterator[None]:
        began = time.time()
        yield
        deadline = time.monotonic() + _SECONDS
        while forward and node.systemd.show(WORKER_UNIT, "StatusText") != wanted:
            if time.monotonic() > deadline:
                raise _failure(node.systemd, "did not take the new config", began)
            time.sleep(0.1)

    action = restart(node.run, [_RELOAD], proof, Change(WORKER_UNIT, "running", "reloaded", reasons))
    return Plan([action], disruption=Disruption.LABELS)


@contextlib.contextmanager
def _new_process(systemd: Systemd, wanted: str, forward: bool) -> Iterator[None]:
    began = time.time()
    systemd.refresh(WORKER_UNIT)
    old_run = systemd.show(WORKER_UNIT, "InvocationID")
    yield
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        unit = systemd.properties(WORKER_UNIT, "InvocationID", "SubState", "StatusText")
        if unit["InvocationID"] not in (old_run, ""):
            if unit["SubState"] == "running" and (unit["StatusText"] == wanted or not forward):
                return
            if unit["SubState"] in ("auto-restart", "failed", "dead"):
                break
        time.sleep(0.2)
    raise _failure(systemd, "did not start", began)


def _failure(systemd: Systemd, what: str, since: float) -> ProvisionError:
    said = " | ".join(systemd.journal(WORKER_UNIT, since)[-6:])
    return ProvisionError(f"{WORKER_UNIT} {what}. Its log ends: {said}")


def _has_variable(root: Root, pid: int, assignment: str) -> bool:
    with contextlib.suppress(OSError):
        return assignment in root.read(f"/proc/{pid}/environ").split("\0")
    return False


def _prune(root: Root, dry_run: bool = False) -> Pruned:
    try:
        credentials = layout.kubeconfig(root)
    except ProvisionError:
        return _NOTHING  # The node has left its cluster, or never joined one.
    namespaces = []
    with contextlib.suppress(ProvisionError):
        chosen = config_file.installed(root).service
        namespaces = [chosen.namespace] if chosen.publish == "nodefeature" else []
    state_dir = root.path(STATE_DIR)
    try:
        return prune(NodeApi(credentials), state_dir, namespaces, dry_run)
    except ProvisionError as error:
        if state.load(state_dir).labels:
            raise ProvisionError(
                f"The worker's labels cannot be removed from the Node. {error} Mend that, and run again."
            ) from None
        return _NOTHING
