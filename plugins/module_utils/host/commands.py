"""Running programs on the node."""

from __future__ import annotations

import os
import subprocess
from typing import Callable, Sequence

from .errors import CommandError, ProvisionError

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
        raise CommandError(f"`{' '.join(command)}` failed: {' '.join(output.split())}", output)
    return result.stdout
