"""Child processes that cannot outlive the lab, and the loopback ports that they listen on."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import random
import re
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .support import LabError, program

# Below the ports that the kernel gives to outgoing connections, one of which could take ours before it is used.
_PORTS = range(20000, 30000)
_claims: list[socket.socket] = []


def free_port() -> int:
    """Return a port that no other lab or test gets while this process lives."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe:
            if not _takes(claim, f"port-{port}"):
                continue
            probe.bind(("127.0.0.1", port))
            _claims.append(claim.dup())
            return port
    raise LabError(f"No port from {_PORTS.start} to {_PORTS.stop} is free.")


@contextlib.contextmanager
def claimed_cpu() -> Iterator[int]:
    """Give a CPU to pin a process to. The labs on this machine share their CPUs out evenly."""
    cpus = sorted(os.sched_getaffinity(0))
    with socket.socket(socket.AF_UNIX) as claim:
        slot = next(slot for slot in itertools.count() if _takes(claim, f"cpu-{slot}"))
        yield cpus[slot % len(cpus)]


def _takes(claim: socket.socket, name: str) -> bool:
    """Bind the socket to a name that one process at a time can have, and return whether that was free."""
    try:
        claim.bind(f"\0kubenode-lab-{name}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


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
            raise LabError(f"{self.log.stem} ended with {self.child.returncode}:\n{self.last_lines()}")

    def last_lines(self, count: int = 20) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-count:])

    def mebibytes(self) -> float:
        """Return its resident memory."""
        return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.child.pid}/status").read_text())[0]) / 1024

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.child.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def kill(self) -> None:
        """End it, along with the children that it has forked."""
        if self.child.returncode is None:
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
