"""Running programs on the node."""

from __future__ import annotations

import os
import select
import socket
import subprocess
import tempfile
from typing import Callable, Sequence

from .errors import CommandError, ProvisionError
from .waiting import until

Runner = Callable[..., str]
_SECONDS = 300
# Turning swap off reads all of it back, and a swap unit of ours allows half an hour for that.
_SECONDS_FOR_SWAP = 2100
_MAY_WAIT_FOR_SWAP = (("swapoff",), ("systemctl", "stop"), ("systemctl", "start"))


def time_limit(command: Sequence[str]) -> int:
    """Return the seconds after which a command is killed."""
    is_slow = any(tuple(command[: len(beginning)]) == beginning for beginning in _MAY_WAIT_FOR_SWAP)
    return _SECONDS_FOR_SWAP if is_slow else _SECONDS


def run(*command: str) -> str:
    """Return what a program printed, or raise with what it complained of."""
    path = os.environ.get("PATH", "") + ":/usr/sbin:/usr/bin:/sbin:/bin"
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "PATH": path.lstrip(":"), "LC_ALL": "C"},
            check=False,
            timeout=time_limit(command),
        )
    except subprocess.TimeoutExpired as error:
        raise ProvisionError(f"`{' '.join(command)}` did not end within {error.timeout:g} s.") from None
    except OSError as error:
        raise ProvisionError(f"Cannot run {command[0]}: {error.strerror}.") from None
    if result.returncode:
        output = result.stderr or result.stdout
        raise CommandError(f"`{' '.join(command)}` failed: {' '.join(output.split())}", output, result.stdout)
    return result.stdout


def try_daemon(command: Sequence[str], folder: str, seconds: float) -> str:
    """Start a daemon, and kill it once it tells systemd that it is ready, or the seconds are up.

    If it exits before that, return what it has printed. `folder` gets the socket that stands for systemd's.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices, tempfile.TemporaryFile(dir=folder) as output:
        notices.bind(f"{folder}/notify")
        environment = {**os.environ, "NOTIFY_SOCKET": f"{folder}/notify"}
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        ) as child:
            until(lambda: child.poll() is not None or select.select([notices], [], [], 0)[0], seconds, 0.05)
            has_exited = child.poll() is not None
            child.kill()
        output.seek(0)
        said = output.read().decode("utf-8", "replace").strip()
    return (said or f"It ended with the status {child.returncode}.") if has_exited else ""
