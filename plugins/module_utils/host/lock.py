"""The lock that a change to the node holds."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from typing import Iterator

from .errors import ProvisionError
from .root import Root

LOCK = "/run/kubenode.lock"


@contextlib.contextmanager
def changing(root: Root, timeout: float = 600) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    with os.fdopen(os.open(root.path(LOCK), os.O_RDONLY | os.O_CREAT, 0o600)) as lock:
        while not _take(lock.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise ProvisionError(f"Another run has held {LOCK} for {timeout:.0f} s. Let it finish, then run again.")
            time.sleep(0.1)
        yield


def is_changing(root: Root) -> bool:
    try:
        with open(root.path(LOCK), "rb") as lock:
            return not _take(lock.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
