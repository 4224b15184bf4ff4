"""The lock that a change to the node holds."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import ContextManager, Iterator

from .errors import ProvisionError
from .root import Root
from .waiting import until

LOCK = "/run/kubenode.lock"
_SECONDS = 600


def changing(root: Root, timeout: float = _SECONDS) -> ContextManager[None]:
    """Hold the lock for a change, which waits for every other change and plan."""
    return holding(root, LOCK, timeout)


@contextlib.contextmanager
def holding(root: Root, path: str, timeout: float = _SECONDS) -> Iterator[None]:
    with os.fdopen(os.open(root.path(path), os.O_RDONLY | os.O_CREAT, 0o600)) as lock:
        _wait_for(lock.fileno(), fcntl.LOCK_EX, timeout)
        yield


@contextlib.contextmanager
def planning(root: Root, timeout: float = _SECONDS) -> Iterator[None]:
    """Hold the lock beside other plans, so that none sees half of a change. This writes nothing."""
    with contextlib.ExitStack() as cleanup:
        # There is no lock before the first change of a boot, and only root may open it.
        with contextlib.suppress(OSError):
            _wait_for(cleanup.enter_context(open(root.path(LOCK), "rb")).fileno(), fcntl.LOCK_SH, timeout)
        yield


def hold_until_exit(root: Root, path: str) -> None:
    """Share a lock on a file or folder until this process ends, so that another can wait for that with `flock`."""
    fcntl.flock(os.open(root.path(path), os.O_RDONLY), fcntl.LOCK_SH)


def is_changing(root: Root) -> bool:
    try:
        with open(root.path(LOCK), "rb") as lock:
            return not _take(lock.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _wait_for(descriptor: int, kind: int, timeout: float) -> None:
    if not until(lambda: _take(descriptor, kind), timeout, 0.1):
        raise ProvisionError(f"Another run has held {LOCK} for {timeout:.0f} s. Let it finish, then run again.")


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
