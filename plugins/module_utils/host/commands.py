"""Running programs on the node."""

from __future__ import annotations

import os
import subprocess
from typing import Callable

from .errors import CommandError, ProvisionError

Runner = Callable[..., str]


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
        )
    except OSError as error:
        raise ProvisionError(f"Cannot run {command[0]}: {error.strerror}.") from None
    if result.returncode:
        output = result.stderr or result.stdout
        raise CommandError(f"`{' '.join(command)}` failed: {' '.join(output.split())}", output)
    return result.stdout
