"""Starting, reloading and stopping the worker's process."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Mapping

from ..api.node import NodeApi
from ..engine.actions import Action, command, in_stage, restart
from ..engine.changes import Basis, Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.units import WORKER_UNIT
from ..host.waiting import until
from ..kubelet import layout
from ..nfd.worker import service, state
from ..nfd.worker.config import config_file
from ..nfd.worker.publish.prune import Pruned, prune

_SECONDS = 120
# It has to be gone while the node's lock is held, or nfd_worker_cleanup_on_exit would take the labels with it.
_STOP = command("systemctl", "stop", WORKER_UNIT, may_fail=True)
_START = command("systemctl", "start", "--no-block", WORKER_UNIT)
_RELOAD = command("systemctl", "reload", "--no-block", WORKER_UNIT, may_fail=True)
_FORGET_FAILURE = command("systemctl", "reset-failed", WORKER_UNIT, may_fail=True)
_NOTHING = Pruned({}, [], False)


def running_with(root: Root, run: Runner, revision: str, config: str, mark: str) -> list[Action]:
    """Start, restart or reload the worker unless it runs this program, config and unit.

    The process is asked what it runs, since its files may have been changed with no restart.
    """
    systemd = Systemd(run)
    found = systemd.properties(WORKER_UNIT, "MainPID", "StatusText")
    pid = int(found["MainPID"])
    wanted = service.status(revision, config)

    def restarting(before: str, after: str, why: str = "", basis: Basis = Basis.SETTINGS) -> Action:
        verify, after_undo = (partial(_verify_start, systemd, status) for status in (wanted, ""))
        return restart(run, Change(WORKER_UNIT, before, after, why, basis), verify, after_undo, [_STOP, _START])

    if not pid:
        action = restarting("stopped", "running")._replace(undo=[_STOP, _FORGET_FAILURE], verify_after_undo=None)
    elif not found["StatusText"].startswith(service.status_of_program(revision)):
        action = restarting("running", "restarted", "its program changed", Basis.RELEASE)
    elif not _has_variable(root, pid, mark):
        action = restarting("running", "restarted", "its unit changed")
    elif found["StatusText"] != wanted:
        change = Change(WORKER_UNIT, "running", "reloaded", "its config changed")
        action = restart(run, change, partial(_verify_reload, systemd, wanted), lambda since: None, [_RELOAD])
    else:
        return []
    return in_stage(Stage.WORKER, [action])


def stopping_and_pruning(root: Root, run: Runner) -> Plan:
    """Stop the worker, which would put its labels back, and then remove them."""
    systemd = Systemd(run)
    actions = []
    if not systemd.is_stopped(WORKER_UNIT):
        actions.append(Action(partial(systemd.stop, WORKER_UNIT), [_START], Change(WORKER_UNIT, "running", "stopped")))
    going = _prune(root, dry_run=True)
    if actions or going.changed:
        change = Change(", ".join(going.objects), "present", "absent") if going.objects else None
        actions.append(Action(partial(_prune, root), change=change))
    return Plan(in_stage(Stage.WORKER, actions), Disruption.LABELS if actions else Disruption.NONE)


def published_labels(root: Root) -> Mapping[str, str]:
    """Return the labels that a prune would remove."""
    return _prune(root, dry_run=True).labels


def _verify_start(systemd: Systemd, status: str, since: float) -> None:
    """Wait for a new process that reports this status, or with an empty one, any."""

    def is_ready(unit: Mapping[str, str]) -> bool:
        return unit["SubState"] == "running" and status in ("", unit["StatusText"])

    try:
        systemd.wait_for_start(WORKER_UNIT, since, _SECONDS, is_ready)
    except ProvisionError as error:
        raise _failure(systemd, str(error), since) from None


def _verify_reload(systemd: Systemd, status: str, since: float) -> None:
    if not until(lambda: systemd.show(WORKER_UNIT, "StatusText") == status, _SECONDS, 0.1):
        raise _failure(systemd, "did not take the new config", since)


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
                f"The worker's labels cannot be removed from the Node. {error} Run again once the API server answers."
            ) from None
        return _NOTHING
