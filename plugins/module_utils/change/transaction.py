"""Steps that all take effect, or are undone in reverse."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Callable, Iterator, NamedTuple, Sequence

from ..host.errors import ChangeError
from ..host.files import FileChange, diff, make_folder, put, sync_folder
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR, WANTS

RELOAD = ("systemctl", "daemon-reload")


def nothing() -> None:
    """For a step with only one direction."""


class Step(NamedTuple):
    do: Callable[[], object]
    undo: Callable[[], object] = nothing
    """It also runs if `do` failed half-way, so it must suit any state in between."""
    diff: dict[str, str] | None = None
    recovery: Sequence[FileChange | tuple[str, ...]] = ()
    """`undo` once more, as files to restore and commands to run, for when our process is gone."""


class Plan(NamedTuple):
    steps: list[Step]
    final_steps: list[Step]
    """These cannot be undone, so they wait until all else has worked."""
    warnings: list[str]
    details: dict[str, object] | None = None
    """More to put in the module's result."""
    rolls: bool = False
    """Whether the change is one to make on few nodes at a time."""

    @property
    def changed(self) -> bool:
        return bool(self.steps or self.final_steps)

    def diffs(self) -> list[dict[str, str]]:
        return [step.diff for step in self.steps + self.final_steps if step.diff]

    def changes(self) -> list[str]:
        return list(map(_in_short, self.diffs()))

    def result(self) -> dict[str, object]:
        return {
            "changed": self.changed,
            "rolls": self.rolls,
            "diff": self.diffs(),
            "changes": self.changes(),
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
            raise ChangeError(f"{error}\nThe change was undone.") from error


def write(change: FileChange) -> list[Step]:
    return [Step(change.apply, change.revert, change.diff(), [change])] if change.changed else []


def write_unit(systemd: Systemd, change: FileChange) -> list[Step]:
    """A reload can cut containers off from their GPUs, and systemd finds a unit that is new without one."""
    steps = write(change)
    if not steps or (change.before is None and not change.path.endswith(".conf")):
        return steps
    return [Step(nothing, systemd.reload, None, [RELOAD]), *steps, Step(systemd.reload)]


def enable(root: Root, unit: str, enabled: bool) -> list[Step]:
    if os.path.islink(os.path.join(root.path(WANTS), unit)) == enabled:
        return []
    link, shown = f"{WANTS}/{unit}", state_diff(unit, "disabled", "enabled", enabled)
    recovery = ("rm", "-f", link) if enabled else ("ln", "-sfn", f"{UNIT_DIR}/{unit}", link)
    return [
        Step(lambda: set_enabled(root, unit, enabled), lambda: set_enabled(root, unit, not enabled), shown, [recovery])
    ]


def set_enabled(root: Root, unit: str, enabled: bool) -> None:
    """Start a unit of ours at boot, or not. This is the link that `systemctl enable` makes."""
    link = os.path.join(root.path(WANTS), unit)
    put(link, None)
    if enabled:
        make_folder(os.path.dirname(link))
        os.symlink(f"{UNIT_DIR}/{unit}", link)
        sync_folder(os.path.dirname(link))


def state_diff(title: str, first: str, second: str, forward: bool = True) -> dict[str, str]:
    before, after = (first, second) if forward else (second, first)
    return diff(title, f"{before}\n", f"{after}\n")


def _in_short(shown: dict[str, str]) -> str:
    title, before, after = shown["after_header"], shown["before"], shown["after"]
    is_state = before.count("\n") == after.count("\n") == 1 and "=" not in after and "sha256" not in after
    return f"{title}: {after.strip() if is_state else 'removed' if not after else 'changed' if before else 'added'}"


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
