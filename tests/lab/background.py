"""A lab that spans several commands, as Molecule's steps need.

A supervisor process is the parent of every part, so they all end when it does. It holds a lock that
holds its process id, so a stale id is never signalled.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from .cluster import DESCRIPTION, Cluster, running
from .support import CHECKOUT, LabError, wait_for
from .systems import Need, with_no_compiler

LOCK = "supervisor.pid"
LIFETIME = 8 * 3600


def up(folder: Path, names: list[str], needs: list[Need]) -> Cluster:
    """Start a lab in `folder`, unless one runs there."""
    for name in names:
        if not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", name) or names.count(name) > 1:
            raise LabError(f"`{name}` cannot name a node. Give different names such as `node1 node2`, with no commas.")
    if _supervisor(folder) is None:
        down(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise LabError(f"{folder} holds files that are not a lab's. Name a new or empty folder.")
        options = [f"--needs={need.value}" for need in needs]
        log = folder / "supervisor.log"
        with log.open("w") as stream:
            supervisor = subprocess.Popen(
                [sys.executable, "-m", "lab", "supervise", folder, str(_owner()), *names, *options],
                cwd=CHECKOUT / "tests",
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        with log.open() as progress:
            while not (folder / DESCRIPTION).exists():
                ended = supervisor.poll() is not None
                print(progress.read(), end="", file=sys.stderr, flush=True)
                if ended:
                    raise LabError(f"The lab did not start. Its logs are in {folder}.")
                time.sleep(0.2)
    lab = Cluster(folder)
    present = [node.name for node in lab.nodes]
    if sorted(present) != sorted(names):
        raise LabError(f"The lab in {folder} has {' and '.join(present)}. End it with `down`, or name another folder.")
    return lab


def down(folder: Path) -> bool:
    """End the lab in `folder` and delete it. Return whether there was one."""
    pid = _supervisor(folder)
    if pid is not None:
        os.kill(pid, signal.SIGTERM)
        wait_for("the lab to stop", lambda: _supervisor(folder) is None)
    is_a_lab = (folder / LOCK).exists()
    if is_a_lab:
        shutil.rmtree(folder)
    return is_a_lab


def supervise(folder: Path, owner: int, names: list[str], needs: list[Need]) -> None:
    """Run the lab until told to stop, until `owner` ends, or for at most LIFETIME seconds."""
    with (folder / LOCK).open("w") as lock:
        print(os.getpid(), file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with running(folder, names, with_no_compiler(needs)):
            deadline = time.monotonic() + LIFETIME
            while time.monotonic() < deadline and (not owner or _command_line(owner)):
                time.sleep(0.5)


def _supervisor(folder: Path) -> int | None:
    try:
        with (folder / LOCK).open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read())
    except FileNotFoundError:
        pass
    except NotADirectoryError:
        raise LabError(f"{folder} is a file. Name the lab's folder.") from None
    return None


def _owner() -> int:
    """Find the `molecule test` above us, if any, so that killing it ends the lab. 0 means none."""
    pid = os.getppid()
    while pid > 1:
        words = _command_line(pid)
        if "test" in words and any(Path(word).name == "molecule" for word in words[:3]):
            return 0 if "never" in words or "--destroy=never" in words else pid
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return 0


def _command_line(pid: int) -> list[str]:
    try:
        return [word for word in Path(f"/proc/{pid}/cmdline").read_text().split("\0") if word]
    except OSError:
        return []
