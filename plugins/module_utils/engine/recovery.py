"""Undo a transaction whose process is gone: after a kill, or after a power cut.

Before the first action, the whole undo is written down as a script of plain commands, with a systemd unit that
runs it before the kubelet at the next boot, or as soon as the lock is free. Removing the unit commits the change.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
from typing import Iterable, NamedTuple, Sequence

from ..host.commands import Runner, time_limit
from ..host.errors import ChangeError, ProvisionError
from ..host.files import drafts_pattern, link, put
from ..host.lock import LOCK
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR, WANTS
from . import history
from .actions import Action, Command, Restore, Verify, command
from .stages import Stage

FOLDER = f"{STATE_DIR}/undo"
SCRIPT = f"{FOLDER}/undo.sh"
_PREFIX = "kubenode-undo-"
_UNIT = """\
{header}
[Unit]
Description=Undo a change of kubenode.provision that was cut short
Before={before}
RequiresMountsFor={folder}

[Service]
Type=oneshot
ExecStart=/bin/sh {script}
"""
_SCRIPT = """\
{header}
# Every command is tried. If one fails, the unit and the backups stay for the next attempt.
failed=0
{commands}
rm -f {drafts}
[ $failed = 0 ] || exit 1
mv -f {history_when_undone} {history}
sync
rm -f {unit} {unit_link}
sync
rm -rf {folder}
"""
# The arguments are the backup, the file, its mode and a draft. On a full disk the file stays whole.
# Not `install -D`, which in uutils replaces a linked folder with a real one.
_RESTORE = (
    'if cmp -s "$1" "$2"; then chmod "$3" "$2"; else umask 022 && mkdir -p "${2%/*}" && rm -f "$4" && umask 077 && '
    'cat "$1" > "$4" && chmod "$3" "$4" && sync "$4" && mv -f "$4" "$2" || { rm -f "$4"; false; }; fi'
)


class Undo(NamedTuple):
    """An action's undo, ready to run."""

    commands: list[Command]
    stage: Stage
    verify: Verify | None


def in_undo_order(undos: Sequence[Undo]) -> list[Undo]:
    """Sort the undos. Sysctls and their modules come first, since a harmful sysctl can make any command fail.

    The rest is undone from the last action to the first. Then the services restart, in the order in which they did.
    """
    others = [undo for undo in reversed(undos) if not undo.verify]
    others.sort(key=lambda undo: undo.stage not in (Stage.UNLOADING, Stage.SYSCTLS))
    return others + [undo for undo in undos if undo.verify]


def pending(root: Root) -> list[str]:
    return [name for name in root.names(UNIT_DIR) if name.startswith(_PREFIX) and name.endswith(".service")]


def leftovers(root: Root) -> list[str]:
    """Return the links and backups whose recovery unit is gone, or was never written."""
    units = pending(root)
    links = [f"{WANTS}/{name}" for name in root.names(WANTS) if name.startswith(_PREFIX) and name not in units]
    return links + ([FOLDER] if root.exists(FOLDER) and not units else [])


def finish(root: Root, run: Runner) -> bool:
    """Undo an earlier change that was cut short, and return whether there was one."""
    units = pending(root)
    for unit in units:
        try:
            run("systemctl", "start", unit)
        except ProvisionError:
            raise ChangeError(
                f"An earlier change still cannot be undone. See `journalctl -u {unit}`, fix that, and run again. "
                f"To keep the node as it is instead, remove {UNIT_DIR}/{unit} and {WANTS}/{unit}."
            ) from None
    return bool(units)


class Recovery:
    def __init__(self, root: Root, run: Runner, before_units: Iterable[str]) -> None:
        self._root = root
        self._run = run
        self._before_units = before_units
        # systemd may still have an earlier one loaded, so each has a name of its own.
        self.unit = f"{_PREFIX}{os.urandom(4).hex()}.service"
        self._unit_path = root.path(f"{UNIT_DIR}/{self.unit}")
        self._link_path = os.path.join(root.path(WANTS), self.unit)
        self._backups = 0

    def arm(self, actions: Sequence[Action], history_when_undone: bytes) -> list[Undo]:
        """Write the backups, the undo script and its unit, and return the undo of each action."""
        undos = [
            Undo(list(map(self._as_command, each.undo)), each.effective_stage, each.verify_after_undo)
            for each in actions
        ]
        script = self._script(undos, _files_of(actions), self._back_up(history_when_undone, history.STORE.mode))
        put(self._root.path(SCRIPT), script, 0o600)
        unit = _UNIT.format(header=HEADER, before=" ".join(self._before_units), folder=FOLDER, script=SCRIPT)
        put(self._unit_path, unit.encode())
        link(self._link_path, f"{UNIT_DIR}/{self.unit}")
        waiter = ("flock", LOCK, "sh", "-c", f"test ! -e {self._unit_path} || systemctl start {self.unit}")
        # Without the waiter, the next boot or run still does it.
        with contextlib.suppress(ProvisionError):
            self._run("systemd-run", "--quiet", "--collect", "--no-block", f"--description=Guard {self.unit}", *waiter)
        return undos

    def disarm(self) -> None:
        put(self._unit_path, None)
        link(self._link_path, None)
        shutil.rmtree(self._root.path(FOLDER), ignore_errors=True)

    def _as_command(self, step: Command | Restore) -> Command:
        if isinstance(step, Command):
            return step
        # The kubelet, systemd and NFD all pass over a hidden file with this ending.
        draft = os.path.join(os.path.dirname(step.path), ".kubenode-undo.tmp")
        backup = self._back_up(step.content, 0o600)
        return command("sh", "-c", _RESTORE, "restore", backup, step.path, f"{step.mode:o}", draft)

    def _back_up(self, content: bytes, mode: int) -> str:
        self._backups += 1
        path = self._root.path(f"{FOLDER}/{self._backups}")
        put(path, content, mode)
        return path

    def _script(self, undos: Sequence[Undo], files: Sequence[str], history_when_undone: str) -> bytes:
        commands = [each for undo in in_undo_order(undos) for each in undo.commands]
        lines = [
            f"timeout {time_limit(each.words)} {shlex.join(each.words)}{'' if each.may_fail else ' || failed=1'}"
            for each in commands
        ]
        paths = {
            "history_when_undone": history_when_undone,
            "history": self._root.path(history.FILE),
            "unit": self._unit_path,
            "unit_link": self._link_path,
            "folder": self._root.path(FOLDER),
        }
        quoted = {name: shlex.quote(path) for name, path in paths.items()}
        drafts = " ".join(map(drafts_pattern, [*files, paths["history"]]))
        return os.fsencode(_SCRIPT.format(header=HEADER, commands="\n".join(lines), drafts=drafts, **quoted))


def _files_of(actions: Sequence[Action]) -> list[str]:
    """Return the files that an undo restores or removes. A kill may have left a draft beside any of them."""
    files = set()
    for step in (step for action in actions for step in action.undo):
        if isinstance(step, Restore):
            files.add(step.path)
        elif step.words[:2] == ("rm", "-f"):
            files.update(step.words[2:])
    return sorted(files)
