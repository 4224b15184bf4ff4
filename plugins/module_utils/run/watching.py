"""A change as a rollout makes it: the node owes a verdict from before the change until it has passed."""

from __future__ import annotations

import contextlib
from typing import Callable, Collection, NamedTuple

from ..engine import history
from ..host.errors import ProvisionError
from ..host.root import Root
from ..proof.node_status import NodeStatus
from . import verdict
from .answer import Answer
from .verdict import Owed

Look = Callable[[float, Collection[str]], NodeStatus]
"""Gets the seconds for which to wait for the node to be well, and the uids of the pods that have to be ready."""


class HealthWatch(NamedTuple):
    run_id: str
    fingerprint: str
    takes_back: str
    seconds: float
    is_last_check: bool
    """False if a soak or a gate is still to come."""
    before: NodeStatus | None = None
    """The node's status before the change, if the change goes on after a reboot or the user's tasks."""


def change(root: Root, make_change: Callable[[], Answer], look: Look, watch: HealthWatch) -> Answer:
    """Make the change, and wait until a node that was well is so again."""
    before = watch.before or look(0, ())._replace(labels={})
    earlier = verdict.load(root)
    owed = Owed(watch.run_id, watch.fingerprint, before.is_well, before.ready_pods, watch.takes_back).after(earlier)
    entries = history.load(root)
    verdict.save(root, owed)
    try:
        answer = make_change()._replace(status=before)
    except ProvisionError:
        newest = history.load(root)[-1:]
        is_as_it_was = newest == entries[-1:] or [each["outcome"] for each in newest] == [history.UNDONE]
        if is_as_it_was and not (before.is_well and look(0, before.ready_pods).fault):
            # After a reboot, the earlier note is this very change's.
            _save_if_possible(root, owed.replaced if watch.before else earlier)
        raise
    if answer.needs:
        _save_if_possible(root, earlier)
    if answer.needs or answer.ends_boot or answer.awaits_tasks:
        return answer
    unwell = look(watch.seconds, before.ready_pods).fault if before.is_well else ""
    # A rollback does not wait for a node that was down before it, and does not fail for it. Its verdict stays owed.
    is_still_down = owed.was_well and not before.is_well and look(0, owed.ready_pods).fault
    if watch.is_last_check and not (unwell or is_still_down):
        with contextlib.suppress(OSError):
            verdict.settle(root)
    return answer._replace(unwell=unwell)


def fault_since_change(root: Root, look: Look, seconds: float, settles: bool) -> str:
    """Return why a node that was well before its change is not so now. With `settles`, one that is well has passed."""
    owed = verdict.load(root)
    fault = look(seconds, owed.ready_pods).fault if owed and owed.was_well else ""
    if settles and not fault:
        with contextlib.suppress(OSError):
            verdict.settle(root)
    return fault


def _save_if_possible(root: Root, owed: Owed | None) -> None:
    """Save the note. If the disk does not allow that, the next run only checks the node once more."""
    with contextlib.suppress(OSError):
        verdict.save(root, owed)
