"""The node's own record of its last changes."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple, Sequence

from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..host.times import format_time
from .changes import Change

STORE = Store("history.json", format=1, mode=0o600)
FILE = f"{STATE_DIR}/{STORE.name}"
MOST_ENTRIES = 20
MOST_CHANGES = 100
_LONGEST_ERROR = 500

KEPT = "kept"
UNDONE = "undone"
UNDO_FAILED = "undo failed"
INCOMPLETE = "incomplete"


class Origin(NamedTuple):
    """The run that makes a change."""

    run_id: str = ""
    takes_back: str = ""
    """The run that it takes back, if it is a rollback."""


def load(root: Root) -> list[dict[str, Any]]:
    """Return the entries, oldest first. A missing or damaged file counts as empty."""
    return STORE.load(root.path(STATE_DIR), lambda stored: [_checked(root, each) for each in stored["entries"]]) or []


def finished_runs(root: Root) -> list[str]:
    """Return the runs whose last change on this node was kept."""
    outcomes = {each["run"]: each["outcome"] for each in load(root)}
    return [run for run, outcome in outcomes.items() if outcome == KEPT]


class HistoryEntry:
    """A change that is under way. Each `save` replaces what the last one said of it."""

    def __init__(self, root: Root, changes: Sequence[Change], now: float, origin: Origin) -> None:
        self._origin = origin
        self._root = root
        self._earlier = load(root)[-(MOST_ENTRIES - 1) :]
        self._time = format_time(now)
        self._changes = changes

    def history_with(self, outcome: str, error: str = "") -> dict[str, object]:
        """Return the whole history, with this outcome as its last entry."""
        entry = {
            "time": self._time,
            "run": self._origin.run_id,
            "takes_back": self._origin.takes_back,
            "outcome": outcome,
            "error": self._root.secrets.hide(error)[:_LONGEST_ERROR],
            "changes": [change.without(self._root.secrets).to_json() for change in self._changes[:MOST_CHANGES]],
            "more_changes": len(self._changes[MOST_CHANGES:]),
        }
        return {"entries": [*self._earlier, entry]}

    def save(self, outcome: str, error: str = "") -> None:
        """Write the entry if the disk allows. A full disk must not fail a change, or hide why one failed."""
        with contextlib.suppress(OSError):
            STORE.save(self._root.path(STATE_DIR), self.history_with(outcome, error))


def _checked(root: Root, entry: dict[str, Any]) -> dict[str, Any]:
    """Return a stored entry with its types checked, and hide what has become a secret since it was written."""
    return {
        "time": str(entry["time"]),
        # Releases up to 0.3.0 wrote neither of these two.
        "run": str(entry.get("run", "")),
        "takes_back": str(entry.get("takes_back", "")),
        "outcome": str(entry["outcome"]),
        "error": root.secrets.hide(str(entry["error"])),
        "changes": [Change.from_json(each).without(root.secrets).to_json() for each in entry["changes"]],
        "more_changes": int(entry["more_changes"]),
    }
