"""This run of ansible-playbook, as the holder of locks."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import os
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.rollout_lock import Holder

_SECONDS = 600


def of_this_run(task_vars: Mapping[str, Any], away: int) -> Holder:
    """Return this run as the holder of a lock.

    Call it from a task, whose process is a child of the playbook's. `away` is the time for a soak and a reboot.
    """
    user = f"uid {os.getuid()}"
    with contextlib.suppress(KeyError, OSError):
        user = getpass.getuser()
    job = f"AWX job {task_vars['awx_job_id']}, " if "awx_job_id" in task_vars else ""
    name = f"{job}{user} on {socket.gethostname()}, process {os.getppid()}"
    return Holder(name, _machine(), os.getppid(), _SECONDS + away)


def has_ended(holder: Holder) -> bool:
    """Return whether the run that holds a lock is known to have ended.

    That can be known only of a run on this very machine.
    """
    try:
        os.kill(holder.pid if holder.machine == _machine() else os.getpid(), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def lock_host(take_turn: Callable[..., Mapping[str, Any]], holder: Holder) -> None:
    other = take_turn("lock", holder=holder._asdict())["other"]
    if other and has_ended(Holder(**other)):
        other = take_turn("lock", holder=holder._asdict(), dead=other)["other"]
    if other:
        raise ProvisionError(
            f"Another run is changing this node: {other['name']}. Run again once it has ended. "
            f"If it has died, its lock lapses in {other['seconds']} s."
        )


def _machine() -> str:
    """Return a digest of the place in which our process ids hold: the host, its boot and the pid namespace.

    Containers on one machine each have their own process ids.
    """
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError):
        marks += [Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(str(marks).encode()).hexdigest()[:32]
