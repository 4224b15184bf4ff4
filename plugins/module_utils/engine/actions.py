"""One step of a change, and the kinds of step that any part may need.

An action states its undo once, as plain commands. A change that fails runs those commands itself, and one that
is cut short leaves them to the recovery unit.
"""

from __future__ import annotations

import contextlib
import operator
import os
import time
from functools import partial
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, diff, link, make_folder
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR, WANTS
from .changes import UNSET, Change
from .stages import Stage, is_read_early_at_boot


class Command(NamedTuple):
    words: tuple[str, ...]
    may_fail: bool = False
    in_process: Callable[[], None] | None = None
    """Does the same with no new process. A harmful sysctl may let none start."""

    def run_with(self, run: Runner) -> None:
        try:
            if self.in_process:
                self.in_process()
            else:
                run(*self.words)
        except (ProvisionError, OSError):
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


Verify = Callable[[float], None]
"""Raises unless a service works. It gets the time of the monotonic clock from just before the restart."""


class Action(NamedTuple):
    apply: Callable[[], object]
    undo: Sequence[Command | Restore] = ()
    """It must be safe whether `apply` has run, has run in part, or has not run."""
    change: Change | None = None
    """The action's line in the plan, and its diff unless `text_diff` says more."""
    text_diff: dict[str, str] | None = None
    leaves: Mapping[str, str | None] = {}
    """The text of each file afterwards, or None if it is gone. The rest of the plan is made on that."""
    stage: Stage = Stage.PREPARE
    verify_after_undo: Verify | None = None
    """Only a restart has this. A restart is undone last, so that the service starts on the old files."""
    restarts: str = ""
    """The unit that it restarts."""

    @property
    def is_final(self) -> bool:
        """Return whether the action cannot be undone, and so waits until the rest of the change is kept."""
        return self.stage >= Stage.ONE_WAY

    @property
    def writes_boot_file(self) -> bool:
        return any(map(is_read_early_at_boot, self.leaves))

    @property
    def effective_stage(self) -> Stage:
        """Return the stage in which the action runs. One that writes a boot file always runs after the proof."""
        return max(self.stage, Stage.BOOT_FILES) if self.writes_boot_file else self.stage

    def commands(self) -> list[Command]:
        """Return the undo of an action that restores no file."""
        return [step for step in self.undo if isinstance(step, Command)]

    def diff(self) -> dict[str, str] | None:
        return self.text_diff or (self.change.diff() if self.change else None)

    def final(self) -> Action:
        return self._replace(stage=Stage.FINAL)


def in_stage(stage: Stage, actions: Iterable[Action]) -> list[Action]:
    return [action._replace(stage=stage) for action in actions]


def unlisted(actions: Iterable[Action]) -> list[Action]:
    """Return the actions with no line in the plan and no diff."""
    return [action._replace(change=None, text_diff=None) for action in actions]


def reverting(actions: Iterable[Action], is_reverted: bool = True) -> list[Action]:
    """Return the actions with their lines in the plan marked as taking a setting of ours back."""
    return [each._replace(change=each.change.reverted(is_reverted)) if each.change else each for each in actions]


def in_order(actions: Iterable[Action]) -> list[Action]:
    """Sort the actions by stage. Within one stage, the given order stays."""
    return sorted(actions, key=lambda action: action.effective_stage)


def write(root: Root, path: str, content: str | bytes | None, mode: int = 0o644) -> list[Action]:
    """Return the action that gives a file this content, or with None removes it. A file that is right needs none."""
    mode = mode_for(root, path, content, mode)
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


def mode_for(root: Root, path: str, content: str | bytes | None, usual: int = 0o644) -> int:
    """Return the mode for a file: 0600 if its text holds a secret or it has that mode already, and else `usual`.

    A private file stays private, since a value that has left the vault may still be a secret. Units and bytes always
    get `usual`: systemd shows units to every user, and bytes are taken as public.
    """
    if usual != 0o644 or not isinstance(content, str) or path.startswith(UNIT_DIR):
        return usual
    is_private = FileChange.plan(root.path(path), content).mode_before == 0o600
    return 0o600 if is_private or root.secrets.are_in(content) else usual


def write_unit(root: Root, run: Runner, path: str, text: str | None) -> list[Action]:
    """Return the action that writes or removes a unit file, and reloads systemd unless the unit is new.

    A needless reload can cut containers off from GPUs.
    """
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
    """Return the actions that write these files, in the order given. `mode` is for those that are not units."""
    actions = []
    for path, text in files.items():
        actions += write_unit(root, run, path, text) if path.startswith(UNIT_DIR) else write(root, path, text, mode)
    return actions


def enable(root: Root, unit: str, enabled: bool) -> list[Action]:
    """Return the action that makes or removes the link by which a boot starts a unit, as `systemctl enable` does."""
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
    """Return a command that writes to a file of /proc or /sys. The file is missing while its module is not loaded."""
    words = ("sh", "-c", 'test ! -e "$2" || printf "%s\\n" "$1" > "$2"', "set", value, path)
    return Command(words, in_process=partial(_put_kernel_value, path, value))


def kernel_value(root: Root, path: str) -> str | None:
    text = root.read_optional(path)
    return None if text is None else " ".join(text.split())


def set_kernel_value(
    root: Root,
    name: str,
    path: str,
    value: str,
    fix: str = "Give a value that it takes.",
    are_same: Callable[[str | None, str], bool] = operator.eq,
    read: Callable[[Root, str], str | None] = kernel_value,
) -> list[Action]:
    """Return the action that writes a value to a file of /proc or /sys, and checks that the kernel took it.

    The file may be missing until an earlier action loads its module. `name` is what users call the value.
    """
    before = read(root, path)
    if are_same(before, value):
        return []
    replaced: list[str] = []

    def apply() -> None:
        present = read(root.unplanned(), path)
        if present is None:
            raise ProvisionError(f"This kernel has no {name}, even with its modules loaded. Check the name.")
        replaced.append(present)
        # A value that the kernel refuses shows below, just as one that it bends.
        with contextlib.suppress(OSError):
            _put_kernel_value(root.path(path), value)
        found = read(root.unplanned(), path)
        if not are_same(found, value):
            raise ProvisionError(f"{name} was to be {value}, but the kernel has {found}. {fix}")

    def put_back() -> None:
        for earlier in replaced:
            _put_kernel_value(root.path(path), earlier)

    # If a module has yet to bring the file, only this process will know its earlier value.
    undo = Command(("true",), in_process=put_back) if before is None else writing(root.path(path), before)
    return [Action(apply, [undo], Change(name, UNSET if before is None else before, value), leaves={path: value})]


def _put_kernel_value(path: str, value: str) -> None:
    if os.path.exists(path):
        with open(path, "w", encoding="utf-8") as stream:
            stream.write(f"{value}\n")


def restart_commands(unit: str) -> list[Command]:
    return [
        # A crash loop may have used up the unit's start limit.
        command("systemctl", "reset-failed", unit, may_fail=True),
        command("systemctl", "restart", "--no-block", unit),
    ]


def restart(
    run: Runner, change: Change, verify: Verify, verify_after_undo: Verify, commands: Sequence[Command] = ()
) -> Action:
    """Return the action that restarts the unit which `change` names, and verifies it. Its undo restarts it again.

    `commands` take the place of the usual ones. They must not wait for a start, which at boot waits for them.
    """
    steps = commands or restart_commands(change.what)

    def apply() -> None:
        Systemd(run).refresh(change.what)
        since = time.monotonic()
        for each in steps:
            each.run_with(run)
        verify(since)

    return Action(apply, steps, change, stage=Stage.RESTARTS, verify_after_undo=verify_after_undo, restarts=change.what)


def with_diff(actions: list[Action], title: str, before: str, after: str) -> list[Action]:
    """Return the actions with a diff of these texts in place of the file's, which may be secret or binary."""
    return [action._replace(text_diff=diff(title, before, after)) for action in actions]
