"""The note that a node's change has yet to pass its health check, its soak and its gate.

It is written before the change, and removed once the change has passed. So a later run, from any controller, finds it.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ..host.files import remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.store import Store

STORE = Store("verdict.json", format=1, mode=0o600)


class Owed(NamedTuple):
    run_id: str
    """The run that has made the change."""
    seal: str
    """That of the request which is being judged. A rollback keeps the seal of the change that it takes back."""
    was_well: bool
    ready_pods: Sequence[str] = ()
    """The uids of the pods that were ready before the change."""
    takes_back: str = ""
    """The run that the change takes back, if it is a rollback."""

    def after(self, earlier: Owed | None) -> Owed:
        """Return the note of a rollback that follows an `earlier` one. A node has to be as well as it was at first."""
        if not (earlier and self.takes_back):
            return self
        kept = self if self.was_well else earlier
        return self._replace(seal=earlier.seal, was_well=kept.was_well, ready_pods=kept.ready_pods)


def load(root: Root) -> Owed | None:
    return STORE.load(root.path(STATE_DIR), _parse)


def save(root: Root, owed: Owed | None) -> None:
    """Write the note, or with None, remove it."""
    if owed:
        stored = {"run": owed.run_id, "seal": owed.seal, "was_well": owed.was_well, "ready_pods": owed.ready_pods}
        STORE.save(root.path(STATE_DIR), {**stored, "takes_back": owed.takes_back})
    else:
        STORE.save(root.path(STATE_DIR), None)
        remove_empty_folders(root.path(STATE_DIR))


def _parse(stored: Any) -> Owed:
    pods = list(map(str, stored["ready_pods"]))
    return Owed(str(stored["run"]), str(stored["seal"]), bool(stored["was_well"]), pods, str(stored["takes_back"]))
