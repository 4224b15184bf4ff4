"""The lock that one run of a playbook holds on a node, from before its first batch until its end.

Nothing on the node can see a controller die, so the lock lapses unless the run comes back to renew it.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import NamedTuple

from . import lock
from .root import Root
from .store import Store

STORE = Store("kubenode-rollout.json", format=1, mode=0o600)
_FOLDER = "/run"


class Holder(NamedTuple):
    name: str
    """Who runs it, and where."""
    machine: str
    pid: int
    seconds: int
    """How long the lock lasts once it was last renewed."""

    def is_same_run(self, other: Holder) -> bool:
        return (self.machine, self.pid) == (other.machine, other.pid)


def take(root: Root, holder: Holder, dead: Holder | None = None) -> Holder | None:
    """Take or renew the lock. If another run has it, return that with the seconds that are left. `dead` has ended."""
    with lock.changing(root):
        present = _load(root)
        if present and not any(present.is_same_run(each) for each in (holder, dead) if each):
            left = os.stat(_path(root)).st_mtime + present.seconds - time.time()
            if left > 0:
                return present._replace(seconds=int(left) + 1)
        STORE.save(root.path(_FOLDER), {"holder": holder._asdict()}, durable=False)
    return None


def renew(root: Root) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.utime(_path(root))


def release(root: Root, holder: Holder) -> None:
    with lock.changing(root):
        present = _load(root)
        if present and present.is_same_run(holder):
            STORE.save(root.path(_FOLDER), None, durable=False)


def _load(root: Root) -> Holder | None:
    return STORE.load(root.path(_FOLDER), lambda stored: Holder(**stored["holder"]))


def _path(root: Root) -> str:
    return root.path(f"{_FOLDER}/{STORE.name}")
