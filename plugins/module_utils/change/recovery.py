"""Undo a transaction whose process is gone: after a kill, or after a power cut.

Before the first step, the whole way back is written down as a systemd unit of plain commands, each of
which is safe to run whether or not its step happened. The unit runs before the kubelet at the next boot,
or as soon as the lock is free. Removing it is what commits the change.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterable

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, put
from ..host.lock import LOCK
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR, WANTS, WORKER_UNIT, command_line
from .transaction import Step, set_enabled

_PREFIX = "kubenode-undo-"
_BACKUPS = f"{STATE_DIR}/undo"
_TEXT = """\
{header}
[Unit]
Description=Undo a change of kubenode.provision that was cut short
Before={before}
RequiresMountsFor={backups}

[Service]
Type=oneshot
{commands}
"""


def pending(root: Root) -> list[str]:
    return [name for name in root.names(UNIT_DIR) if name.startswith(_PREFIX) and name.endswith(".service")]


def finish(root: Root, run: Runner) -> None:
    for unit in pending(root):
        run("systemctl", "start", unit)


def guarded(root: Root, run: Runner, steps: list[Step], kubelet_units: Iterable[str]) -> list[Step]:
    # systemd may still have an earlier one loaded, so each has a name of its own.
    unit = f"{_PREFIX}{os.urandom(4).hex()}.service"
    path = f"{UNIT_DIR}/{unit}"

    def arm() -> None:
        lines = [*_way_back(root, steps), "sync", f"rm -f {path} {WANTS}/{unit}", "sync", f"rm -rf {_BACKUPS}"]
        commands = "\n".join(f"ExecStart={line}" for line in lines)
        text = _TEXT.format(
            header=HEADER, before=" ".join([*kubelet_units, WORKER_UNIT]), backups=_BACKUPS, commands=commands
        )
        put(root.path(path), text.encode())
        set_enabled(root, unit, True)
        waiter = ("flock", LOCK, "sh", "-c", f"test ! -e {path} || systemctl start {unit}")
        # Without the waiter, the next boot or run still does it.
        with contextlib.suppress(ProvisionError):
            run("systemd-run", "--quiet", "--collect", "--no-block", f"--description=Guard for {unit}", *waiter)

    def disarm() -> None:
        put(root.path(path), None)
        set_enabled(root, unit, False)
        shutil.rmtree(root.path(_BACKUPS), ignore_errors=True)

    return [Step(arm, disarm), *steps, Step(disarm)] if steps else []


def _way_back(root: Root, steps: list[Step]) -> list[str]:
    lines = []
    for number, action in enumerate(action for step in reversed(steps) for action in step.recovery):
        if not isinstance(action, FileChange):
            lines.append(f"-{command_line(*action)}")
        elif action.before is None:
            lines.append(command_line("rm", "-f", action.path))
        else:
            put(root.path(f"{_BACKUPS}/{number}"), action.before, 0o600)
            mode = f"--mode={action.mode_before or action.mode:o}"
            lines.append(command_line("install", "-D", mode, f"{_BACKUPS}/{number}", action.path))
    return lines
