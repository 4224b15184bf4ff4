"""The node's own record of its last changes."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Sequence

from ..host.files import put
from ..host.root import STATE_DIR, Root
from ..host.times import format_time
from .changes import Change

FILE = f"{STATE_DIR}/history.json"
FORMAT = 1
MOST_ENTRIES = 20
MOST_CHANGES = 100
_LONGEST_ERROR = 500

KEPT = "kept"
UNDONE = "undone"
UNDO_FAILED = "undo failed"
INCOMPLETE = "incomplete"


def load(root: Root) -> list[dict[str, Any]]:
    """Return the entries, oldest first. A missing or damaged file counts as empty."""
    try:
        return [_checked(entry) for entry in json.loads(root.read(FILE))["entries"]]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []


class Entry:
    """A change that is under way. Each `save` replaces what the last one said of it."""

    def __init__(self, root: Root, changes: Sequence[Change], now: float) -> None:
        self._root = root
        self._earlier = load(root)[-(MOST_ENTRIES - 1) :]
        self._time = format_time(now)
        self._changes = changes

    def file_content(self, outcome: str, error: str = "") -> bytes:
        entry = {
            "time": self._time,
            "outcome": outcome,
            "error": error[:_LONGEST_ERROR],
            "changes": [change._asdict() for change in self._changes[:MOST_CHANGES]],
            "more_changes": len(self._changes[MOST_CHANGES:]),
        }
        return json.dumps({"format": FORMAT, "entries": [*self._earlier, entry]}).encode()

    def save(self, outcome: str, error: str = "") -> None:
        """A disk too full for the record is no reason to fail a change, or to hide why one failed."""
        with contextlib.suppress(OSError):
            put(self._root.path(FILE), self.file_content(outcome, error))


def _checked(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        **{key: str(entry[key]) for key in ("time", "outcome", "error")},
        "changes": [{key: str(change[key]) for key in Change._fields} for change in entry["changes"]],
        "more_changes": int(entry["more_changes"]),
    }
