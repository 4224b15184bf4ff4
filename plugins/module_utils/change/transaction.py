"""Steps that all take effect, or are undone in reverse."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Callable, Iterator, NamedTuple

from ..host.errors import ChangeError
from ..host.files import FileChange, diff, make_folder, put, sync_folder
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR


def nothing() -> None:
    """For a step with only one direction."""


class Step(NamedTuple):
    do: Callable[[], object]
    undo: Callable[[], object] = nothing
    """It also runs if `do` failed half-way, so it must suit any state in between."""
    diff: dict[str, str] | None = None


class Plan(NamedTuple):
    steps: list[Step]
    final_steps: list[Step]
    """These cannot be undone, so they wait until all else has worked."""
    warnings: list[str]
    details: dict[str, object] | None = None
    """More to put in the module's result."""

    @property
    def changed(self) -> bool:
        return bool(self.steps or self.final_steps)

    def result(self) -> dict[str, object]:
        return {
            "changed": self.changed,
            # A play that only plans hides `changed`, and needs this to choose the hosts to roll through.
            "needed": self.changed,
            "diff": [step.diff for step in self.steps + self.final_steps if step.diff],
            "warnings": self.warnings,
            **(self.details or {}),
        }


def execute(steps: list[Step]) -> None:
    begun: list[Step] = []
    with _uninterrupted():
        try:
            for step in steps:
                begun.append(step)
                step.do()
        except Exception as error:
            faults = []
            for step in reversed(begun):
                try:
                    step.undo()
                except Exception as undo_error:
                    faults.append(str(undo_error))
            if faults:
                raise ChangeError(
                    f"{error}\nUndoing the change failed too, so check this node. {' '.join(faults)}"
                ) from error
            raise ChangeError(f"{error}\nThe change was undone, and the node is as it was.") from error


def write(change: FileChange) -> list[Step]:
    return [Step(change.apply, change.revert, change.diff())] if change.changed else []


def reloading(systemd: Systemd, steps: list[Step]) -> list[Step]:
    """Wrap changes to unit files, so that systemd reads them after both doing and undoing."""
    return [Step(nothing, systemd.reload), *steps, Step(systemd.reload)] if steps else []


def enable(root: Root, unit: str, enabled: bool) -> list[Step]:
    """Start a unit of ours at boot, or not. This is the link that `systemctl enable` makes."""
    link = os.path.join(root.path(f"{UNIT_DIR}/multi-user.target.wants"), unit)
    if os.path.islink(link) == enabled:
        return []

    def switch(on: bool) -> None:
        put(link, None)
        if on:
            make_folder(os.path.dirname(link))
            os.symlink(f"{UNIT_DIR}/{unit}", link)
            sync_folder(os.path.dirname(link))

    return [
        Step(lambda: switch(enabled), lambda: switch(not enabled), state_diff(unit, "disabled", "enabled", enabled))
    ]


def state_diff(title: str, first: str, second: str, forward: bool = True) -> dict[str, str]:
    before, after = (first, second) if forward else (second, first)
    return diff(title, f"{before}\n", f"{after}\n")


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Carry on when the SSH session or the controller goes away."""
    previous = {
        number: signal.signal(number, lambda *dummy: None) for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
