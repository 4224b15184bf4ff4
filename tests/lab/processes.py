"""Child processes that cannot outlive the lab, and the loopback ports that they listen on."""

from __future__ import annotations

import socket
import subprocess
from pathlib import Path
from typing import Any

from .support import LabError, program

_handed_out: set[int] = set()


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class Process:
    """A logged child that the kernel kills when the thread that started it ends, even by SIGKILL."""

    def __init__(self, log: Path, name: str | Path, *arguments: object, **options: Any) -> None:
        self.log = log
        command = [program("setpriv"), "--pdeathsig=KILL", program(str(name)), *map(str, arguments)]
        with log.open("ab") as stream:
            self.child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, start_new_session=True, **options
            )

    def check(self) -> None:
        if self.child.poll() is not None:
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
            raise LabError(f"{self.log.stem} ended with {self.child.returncode}:\n{tail}")

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
