"""What every part of the lab needs: progress lines, waiting, commands and the cache."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(
    os.environ.get("KUBENODE_LAB_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubenode-lab"
)


class LabError(Exception):
    """A part of the lab is missing or did not come up."""


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a long step, and show that it is still going."""
    started, done = time.monotonic(), threading.Event()

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def tick() -> None:
        while not done.wait(10):
            say(f"    {title}: {time.monotonic() - started:.0f} s so far")

    say(f"==> {title}")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    say(f"    {title}: done in {time.monotonic() - started:.1f} s")


def wait_for(what: str, probe: Callable[[], T | None], timeout: float = 300, interval: float = 0.1) -> T:
    """Return the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout:.0f} s for {what}.")
        time.sleep(interval)
    return value


def program(name: str) -> str:
    """Find a program, also in the sbin folders that an ordinary user's PATH lacks."""
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not found:
        raise LabError(f"The lab needs {name}, which is not installed. docs/testing.md lists the packages.")
    return found


def run(name: str | Path, *arguments: object, **options: Any) -> str:
    command = [program(str(name)), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode:
        raise LabError(f"{' '.join(command)} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def cached(name: str, inputs: bytes, build: Callable[[Path], None], cache: Path = CACHE) -> Path:
    """Return a cache folder that `build` has filled, once for each value of `inputs`."""
    folder = cache / f"{name}-{hashlib.sha256(inputs).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / ".complete").touch()
    return folder
