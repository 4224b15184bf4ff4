"""The note that a node's change has yet to pass its health check, its soak and its gate.

It is written before the change, and removed once the change has passed. So a later run, from any controller, finds it.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..engine import history
from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from . import run_record

STORE = Store("verdict.json", format=1, mode=0o600)


class Owed(NamedTuple):
    run_id: str
    """The run that has made the change."""
    fingerprint: str
    """That of the request which is being judged. A rollback keeps the fingerprint of the change that it takes back."""
    was_well: bool
    ready_pods: Sequence[str] = ()
    """The uids of the pods that were ready before the change."""
    takes_back: str = ""
    """The run that the change takes back, if it is a rollback."""
    replaced: Owed | None = None
    """The note of an earlier change that is still on the node. It holds again if this change is taken back."""
    removes_records: bool = False
    """Whether the change has removed all of ours, so that the node's records go once it has passed."""

    def after(self, earlier: Owed | None) -> Owed:
        """Return the note as it follows an `earlier` one. After a rollback, a node has to be as well as at first."""
        if not earlier:
            return self
        is_gone = earlier.takes_back or earlier.run_id == (self.takes_back or self.run_id)
        note = self._replace(replaced=earlier.replaced if is_gone else earlier)
        if not self.takes_back:
            return note
        kept = self if self.was_well else earlier
        return note._replace(fingerprint=earlier.fingerprint, was_well=kept.was_well, ready_pods=kept.ready_pods)

    def to_json(self) -> dict[str, Any]:
        return {
            "run": self.run_id,
            "fingerprint": self.fingerprint,
            "was_well": self.was_well,
            "ready_pods": self.ready_pods,
            "takes_back": self.takes_back,
            "replaced": self.replaced.to_json() if self.replaced else None,
            "removes_records": self.removes_records,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Owed:
        return cls(
            run_id=str(stored["run"]),
            fingerprint=str(stored["fingerprint"]),
            was_well=bool(stored["was_well"]),
            ready_pods=list(map(str, stored["ready_pods"])),
            takes_back=str(stored["takes_back"]),
            replaced=cls.from_json(stored["replaced"]) if stored["replaced"] else None,
            removes_records=bool(stored["removes_records"]),
        )


def load(root: Root) -> Owed | None:
    return STORE.load(root.path(STATE_DIR), Owed.from_json)


def save(root: Root, owed: Owed | None) -> None:
    """Write the note, or with None, remove it."""
    STORE.save(root.path(STATE_DIR), owed.to_json() if owed else None)
    remove_empty_folders(root.path(STATE_DIR))


def remove_records(root: Root) -> None:
    """Remove the history and the record of runs: now, or once the change has passed, which may yet have to go back."""
    owed = load(root)
    if owed:
        save(root, owed._replace(removes_records=True))
    else:
        put(root.path(history.FILE), None)
        put(root.path(run_record.FILE), None)


def settle(root: Root) -> None:
    """Note that the change has passed."""
    owed = load(root)
    save(root, owed.replaced if owed and owed.takes_back else None)
    if owed and owed.removes_records:
        remove_records(root)
        remove_empty_folders(root.path(STATE_DIR))
