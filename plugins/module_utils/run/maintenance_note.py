"""The note that `maintain` has begun on a node, and that the node has yet to pass the proof. It keeps it cordoned."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ..boot import record
from ..boot.record import RebootRecord
from ..host.root import STATE_DIR, Root
from ..host.store import Store

STORE = Store("maintenance.json", format=1, mode=0o600)


class Note(NamedTuple):
    """The node before the user's tasks first ran. A run that takes it again keeps this."""

    before: RebootRecord
    drift: Sequence[str]
    """What already differed from its settings: the keys of `drift.of`."""
    obstacles: Sequence[str]
    """What already kept it from coming back from a reboot."""


def is_open(root: Root) -> bool:
    return root.exists(f"{STATE_DIR}/{STORE.name}")


def load(root: Root) -> Note | None:
    return STORE.load(root.path(STATE_DIR), _parse)


def _parse(stored: Any) -> Note:
    return Note(record.from_json(stored["before"]), list(stored["drift"]), list(stored["obstacles"]))


def save(root: Root, note: Note | None) -> None:
    stored = note and {"before": record.to_json(note.before), "drift": note.drift, "obstacles": note.obstacles}
    STORE.save(root.path(STATE_DIR), stored or None)
