"""The lock that one run of a playbook holds on each control plane, and the note of a run that has not finished.

Nothing on the node can see a controller die, so the lock lapses unless the run comes back to renew it. Both files
outlast a boot, since a run may reboot the very host that has them.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Mapping, NamedTuple, Sequence

from . import lock
from .files import put, remove_empty_folders
from .root import STATE_DIR, Root
from .store import Store

STORE = Store("rollout-lock.json", format=1, mode=0o600)
UNFINISHED_STORE = Store("unfinished-run.json", format=1, mode=0o600)
FILE = f"{STATE_DIR}/{STORE.name}"
# Not the node's own lock, which a change holds for minutes.
_GUARD = "/run/kubenode-rollout.lock"
_RELEASED = "/run/kubenode-rollout-ended"


class Holder(NamedTuple):
    name: str
    """Who runs it, and where."""
    machine: str
    pid: int
    seconds: int
    """How long the lock lasts once it was last renewed."""
    has_lease: bool = False

    def is_same_run(self, other: Holder) -> bool:
        return (self.machine, self.pid) == (other.machine, other.pid)

    def to_json(self) -> dict[str, Any]:
        process = {"name": self.name, "machine": self.machine, "pid": self.pid}
        return {**process, "seconds": self.seconds, "has_lease": self.has_lease}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Holder:
        process = (str(stored["name"]), str(stored["machine"]), int(stored["pid"]))
        return cls(*process, int(stored["seconds"]), bool(stored["has_lease"]))


class Unfinished(NamedTuple):
    """A run that is under way, or has stopped."""

    run_id: str
    fingerprints: Mapping[str, str]
    """What it has asked of each of its hosts. A run that asks the same finishes it."""
    watched: Mapping[str, Sequence[str] | None]
    """The hosts that have to pass before any run goes further, with the uids of the pods that have to be ready.

    A host with None was not well before its change, so it only has to owe no verdict.
    """
    playbook: str = "site"

    def to_json(self) -> dict[str, Any]:
        return {
            "run": self.run_id,
            "fingerprints": self.fingerprints,
            "watched": self.watched,
            "playbook": self.playbook,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Unfinished:
        watched = {host: None if pods is None else list(pods) for host, pods in stored["watched"].items()}
        return cls(str(stored["run"]), dict(stored["fingerprints"]), watched, str(stored["playbook"]))


class Attempt(NamedTuple):
    """What came of taking the lock."""

    other: Holder | None = None
    """The run that has it instead. Its `seconds` are those that are left."""
    unfinished: Unfinished | None = None
    seconds_free: float | None = None
    """How long ago another run last had the lock, if that is known."""

    def to_json(self) -> dict[str, Any]:
        other, unfinished = (each.to_json() if each else None for each in (self.other, self.unfinished))
        return {"other": other, "unfinished": unfinished, "seconds_free": self.seconds_free}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Attempt:
        other = Holder.from_json(given["other"]) if given["other"] else None
        unfinished = Unfinished.from_json(given["unfinished"]) if given["unfinished"] else None
        return cls(other, unfinished, given["seconds_free"])


def unfinished_run(root: Root) -> Unfinished | None:
    return UNFINISHED_STORE.load(root.path(STATE_DIR), Unfinished.from_json)


def take(root: Root, holder: Holder, dead: Holder | None = None) -> Attempt:
    """Take the lock, unless another run has it. `dead` is a run that is known to have ended."""
    with lock.holding(root, _GUARD):
        present = _holder(root)
        seconds_free = _age(root, _RELEASED)
        if present and not present.is_same_run(holder):
            left = present.seconds - (_age(root, FILE) or 0)
            if left > 0 and not (dead and present.is_same_run(dead)):
                return Attempt(other=present._replace(seconds=int(left) + 1))
            seconds_free = 0
        unfinished = unfinished_run(root)
        STORE.save(root.path(STATE_DIR), {"holder": holder.to_json()})
    return Attempt(None, unfinished, seconds_free)


def renew(root: Root, holder: Holder, unfinished: Unfinished) -> bool:
    """Renew the lock and note how far its run has come. Return False if the run no longer has the lock."""
    with lock.holding(root, _GUARD):
        if not _is_held_by(root, holder):
            return False
        os.utime(root.path(FILE))
        _note(root, unfinished)
    return True


def release(root: Root, holder: Holder, unfinished: Unfinished | None) -> None:
    with lock.holding(root, _GUARD):
        if _is_held_by(root, holder):
            _note(root, unfinished)
            put(root.path(_RELEASED), b"", durable=False)
            STORE.save(root.path(STATE_DIR), None)
            remove_empty_folders(root.path(STATE_DIR))


def _note(root: Root, unfinished: Unfinished | None) -> None:
    """Write the note if the disk allows. A full disk on a control plane must not keep the lock from being freed."""
    with contextlib.suppress(OSError):
        UNFINISHED_STORE.save(root.path(STATE_DIR), unfinished.to_json() if unfinished else None)


def _is_held_by(root: Root, holder: Holder) -> bool:
    present = _holder(root)
    return bool(present and present.is_same_run(holder))


def _holder(root: Root) -> Holder | None:
    return STORE.load(root.path(STATE_DIR), lambda stored: Holder.from_json(stored["holder"]))


def _age(root: Root, path: str) -> float | None:
    try:
        return max(0.0, time.time() - os.stat(root.path(path)).st_mtime)
    except FileNotFoundError:
        return None
