"""Carry out a plan: all of it takes effect, or it is undone."""

from __future__ import annotations

import contextlib
import signal
import time
from functools import partial
from typing import Callable, Iterable, Iterator, Sequence

from ..host.commands import Runner
from ..host.errors import ChangeError, NothingKeptError, ProvisionError, UndoError, describe
from ..host.root import Root
from . import history
from .actions import Action, in_order
from .plan import Plan
from .recovery import FOLDER, Recovery, Undo, in_undo_order

_CUT_SHORT = "The change was cut short."


class IncompleteError(ChangeError):
    """A final action failed. All that came before it is kept."""


def carry_out(root: Root, run: Runner, plan: Plan, before_units: Iterable[str]) -> None:
    """Run the plan's actions, and record the outcome. The caller holds the node's lock.

    After a power cut, `before_units` start only once the change is undone.
    """
    entry = history.HistoryEntry(root, plan.changes(), time.time(), plan.origin)
    undoable = [action for action in in_order(plan.actions) if not action.is_final]
    has_final = len(undoable) < len(plan.actions)
    # Neither a kill nor a full disk lets us record that a final action was not reached, so that is recorded first.
    outcome = (history.INCOMPLETE, _CUT_SHORT) if has_final else (history.KEPT, "")
    record = partial(entry.save, *outcome)
    with _uninterrupted():
        if undoable:
            _transact(run, undoable, Recovery(root, run, before_units), entry, before_commit=record)
        else:
            record()
        try:
            apply_final(plan)
        except IncompleteError as error:
            entry.save(history.INCOMPLETE, str(error))
            raise
        if has_final:
            entry.save(history.KEPT)


def try_out(root: Root, run: Runner, plan: Plan, before_units: Iterable[str]) -> None:
    """Run actions that leave nothing behind, and record them in the history only if they fail or are cut short."""
    with _uninterrupted():
        entry = history.HistoryEntry(root, plan.changes(), time.time(), plan.origin)
        _transact(run, plan.actions, Recovery(root, run, before_units), entry, before_commit=lambda: None)


def apply_final(plan: Plan) -> None:
    try:
        for action in in_order(plan.actions):
            if action.is_final:
                action.apply()
    except Exception as error:
        raise IncompleteError(
            f"{describe(error).rstrip('.')}. What came before that is kept, and each file holds its old or its new "
            "content. Once that fault is gone, another run does the rest."
        ) from None


def _transact(
    run: Runner,
    actions: Sequence[Action],
    recovery: Recovery,
    entry: history.HistoryEntry,
    before_commit: Callable[[], None],
) -> None:
    when_undone = history.STORE.text(entry.history_with(history.UNDONE, _CUT_SHORT))
    try:
        undos = recovery.arm(actions, when_undone.encode())
    except OSError as error:
        recovery.disarm()
        raise ProvisionError(
            f"Cannot write down the undo of this change: {error}. Check the disk of {FOLDER}."
        ) from None
    begun = []
    try:
        for action, undo in zip(actions, undos):
            begun.append(undo)
            action.apply()
    except Exception as error:
        outcome, state = _go_back(run, begun, recovery)
        entry.save(outcome, describe(error))
        kind = NothingKeptError if outcome == history.UNDONE else UndoError
        raise kind(f"{describe(error)}\n{state}") from error
    # If the power fails between these two, the recovery unit also puts the record right.
    before_commit()
    try:
        recovery.disarm()
    except OSError as error:
        raise UndoError(f"The change cannot be kept: {error}. The node now tries to undo it. Check it.") from None


def _go_back(run: Runner, begun: Sequence[Undo], recovery: Recovery) -> tuple[str, str]:
    """Undo what was begun. Return the outcome for the history, and the state of the node for the user."""
    failed_commands: list[str] = []
    failed_proofs = []
    for undo in in_undo_order(begun):
        since = time.monotonic()
        failed_commands += _try_all(run, undo)
        try:
            if undo.verify:
                undo.verify(since)
        except Exception as error:
            failed_proofs.append(describe(error))
    faults = " ".join(failed_commands + failed_proofs)
    if failed_commands:
        return history.UNDO_FAILED, (
            f"Undoing the change failed too. {faults}\nThe undo script stays in {FOLDER}. Fix that fault, and run "
            f"again or run `systemctl start {recovery.unit}`. The node also tries again when it boots."
        )
    recovery.disarm()
    if failed_proofs:
        return history.UNDO_FAILED, f"Undoing the change failed too: the files are back, but check this node. {faults}"
    return history.UNDONE, "The change was undone."


def _try_all(run: Runner, undo: Undo) -> list[str]:
    faults = []
    for each in undo.commands:
        try:
            each.run_with(run)
        except Exception as error:
            faults.append(describe(error))
    return faults


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore the signals that come when the SSH session or the controller goes away."""
    previous = {
        number: signal.signal(number, lambda *dummy: None) for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
