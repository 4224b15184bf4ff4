"""One step of a change, and the kinds of step that any part may need.

An action states its way back once, as plain commands. A change that fails runs those commands itself, and one that
is cut short leaves them to the recovery unit.
"""

from __future__ import annotations

import contextlib
import os
from functools import partial
from typing import Callable, ContextManager, Mapping, NamedTuple, Sequence

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, diff, link, make_folder
from ..host.root import Root
from ..host.units import UNIT_DIR, WANTS
from .changes import UNSET, Change


class Command(NamedTuple):
    words: tuple[str, ...]
    may_fail: bool = False

    def run_with(self, run: Runner) -> None:
        try:
            run(*self.words)
        except ProvisionError:
            if not self.may_fail:
                raise


def command(*words: str, may_fail: bool = False) -> Command:
    return Command(words, may_fail)


RELOAD = command("systemctl", "daemon-reload")


class Restore(NamedTuple):
    """Put a file's earlier content back. It becomes a command once that content is in a backup."""

    path: str
    content: bytes
    mode: int


Proof = Callable[[bool], ContextManager[None]]
"""Surrounds a restart, and raises unless the service then works. Its argument is false on the way back."""


class Action(NamedTuple):
    apply: Callable[[], object]
    undo: Sequence[Command | Restore] = ()
    """It must be safe whether `apply` has run, has run in part, or has not run."""
    change: Change | None = None
    """The action's line in the plan, and its diff unless `text_diff` says more."""
    text_diff: dict[str, str] | None = None
    leaves: Mapping[str, str | None] = {}
    """The text of each file afterwards, or None if it is gone. Later parts plan on that."""
    proof: Proof | None = None
    """Only a restart has one. A restart is undone last, so that the service starts on the old files."""
    is_final: bool = False
    """It cannot be undone, so it waits until the rest of the change is kept."""

    def diff(self) -> dict[str, str] | None:
        return self.text_diff or (self.change.diff() if self.change else None)

    def final(self) -> Action:
        return self._replace(undo=(), is_final=True)


def write(root: Root, path: str, content: str | bytes | None, mode: int = 0o644) -> list[Action]:
    """Give a file this content, or with None, remove it. Like the others here, it returns nothing if that is so."""
    file = FileChange.plan(root.path(path), content, mode)
    if root.is_planned(path):
        earlier = root.read_optional(path)
        file = file._replace(before=None if earlier is None else earlier.encode(), mode_before=mode)
    if not file.changed:
        return []
    undo: Command | Restore
    if file.before is None:
        undo = command("rm", "-f", file.path)
        change = Change(path, "absent", "written")
    else:
        undo = Restore(file.path, file.before, file.mode_before or mode)
        change = Change(path, "present", "absent" if file.after is None else "rewritten")
    text = None if file.after is None else file.after.decode("utf-8", "replace")
    return [Action(file.apply, [undo], change, file.diff(), {path: text})]


def write_unit(root: Root, run: Runner, path: str, text: str | None) -> list[Action]:
    """A reload can cut containers off from their GPUs, and systemd finds a unit that is new without one."""
    # A hardened node keeps its units from other users, and a run must not take that back.
    is_private = FileChange.plan(root.path(path), text).mode_before == 0o600
    actions = write(root, path, text, 0o600 if is_private else 0o644)
    is_new_unit = not root.exists(path) and not path.endswith(".conf")
    if not actions or is_new_unit:
        return actions
    (written,) = actions

    def apply() -> None:
        written.apply()
        RELOAD.run_with(run)

    return [written._replace(apply=apply, undo=[*written.undo, RELOAD])]


def write_all(root: Root, run: Runner, files: Mapping[str, str | None], mode: int = 0o644) -> list[Action]:
    """Write units and other files, in the order given. `mode` is for the others."""
    actions = []
    for path, text in files.items():
        actions += write_unit(root, run, path, text) if path.startswith(UNIT_DIR) else write(root, path, text, mode)
    return actions


def enable(root: Root, unit: str, enabled: bool) -> list[Action]:
    """Start a unit of ours at boot, or not. This is the link that `systemctl enable` makes."""
    path = os.path.join(root.path(WANTS), unit)
    target = f"{UNIT_DIR}/{unit}"
    if os.path.islink(path) == enabled:
        return []
    if enabled:
        change = Change(unit, "disabled", "enabled")
        undo = command("rm", "-f", path)
    else:
        change = Change(unit, "enabled", "disabled")
        undo = command("ln", "-sfn", target, path)
    apply = partial(link, path, target if enabled else None)
    return [Action(apply, [undo], change, leaves={f"{WANTS}/{unit}": "" if enabled else None})]


def add_folder(root: Root, path: str) -> list[Action]:
    folder = root.path(path)
    if os.path.isdir(folder):
        return []
    # Others may have written in it by the time of the undo.
    undo = command("rmdir", folder, may_fail=True)
    return [Action(partial(make_folder, folder), [undo], Change(path, "absent", "folder"))]


def writing(path: str, value: str) -> Command:
    """Write to a file of /proc or /sys. It is missing while its module is not loaded."""
    return command("sh", "-c", 'test ! -e "$2" || printf "%s\\n" "$1" > "$2"', "set", value, path)


def set_kernel_value(
    root: Root, name: str, path: str, value: str, fix: str = "Give a value that it takes."
) -> list[Action]:
    """Write to a file of /proc or /sys, which an earlier action may yet bring. `name` is what users call the value."""
    before = kernel_value(root, path)
    if before == value:
        return []

    def apply() -> None:
        if not os.path.exists(root.path(path)):
            raise ProvisionError(f"This kernel has no {name}, even with its modules loaded. Check the name.")
        # A value that the kernel refuses shows below, just as one that it bends.
        with contextlib.suppress(OSError), open(root.path(path), "w", encoding="utf-8") as stream:
            stream.write(f"{value}\n")
        found = kernel_value(root.unplanned(), path)
        if found != value:
            raise ProvisionError(f"{name} was to be {value}, but the kernel has {found}. {fix}")

    undo = [] if before is None else [writing(root.path(path), before)]
    return [Action(apply, undo, Change(name, UNSET if before is None else before, value), leaves={path: value})]


def kernel_value(root: Root, path: str) -> str | None:
    text = root.read_optional(path)
    return None if text is None else " ".join(text.split())


def restart(run: Runner, commands: Sequence[Command], proof: Proof, change: Change) -> Action:
    """The same commands lead forward and back. They must not wait for a start, which at boot waits for them."""

    def apply() -> None:
        with proof(True):
            for each in commands:
                each.run_with(run)

    return Action(apply, commands, change, proof=proof)


def with_diff(actions: list[Action], title: str, before: str, after: str) -> list[Action]:
    """Show these texts in place of a file's own, which may hold a secret or be no text."""
    return [action._replace(text_diff=diff(title, before, after)) for action in actions]
