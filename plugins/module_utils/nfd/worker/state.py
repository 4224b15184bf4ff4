"""What the worker remembers between runs."""

from __future__ import annotations

import math
from typing import Any, Mapping, NamedTuple

from ...host import proc
from ...host.root import Root
from ...host.store import Store
from ..label_files.file_format import LabelLine
from ..labels.collector import Past
from ..labels.grace import Grace, Holds, Remembered
from ..labels.report import Label

STORE = Store("worker.json", format=3)


class State(NamedTuple):
    node_uid: str
    labels: dict[str, Label]
    """The labels, annotations and resources that we last published, named as `kinds` says."""
    own: frozenset[str]
    """Those that no one else had set before us. Only these are ever forced."""
    left_out: dict[str, str]
    """Labels that we have but did not publish, and why."""
    namespace: str = ""
    """Where we have a NodeFeature, if we have one."""
    holds: Holds = Holds("", {}, {})

    def values(self) -> dict[str, str]:
        return {name: label.value for name, label in self.labels.items()}

    def past(self, root: Root, removal_grace: Mapping[str, float]) -> Past:
        return Past(self.labels, Grace(removal_grace, self.holds, proc.boot_id(root)))


EMPTY = State("", {}, frozenset(), {})


def load(state_dir: str) -> State:
    """Read the state. A missing or damaged file counts as empty: the Node's managed fields still say what is ours."""
    return STORE.load(state_dir, _parse) or EMPTY


def save(state_dir: str, state: State, durable: bool = True) -> None:
    files = {
        name: {
            "until": _finite(kept.until),
            "entries": list(map(_stored_entry, kept.entries)),
        }
        for name, kept in state.holds.files.items()
    }
    stored = {
        "node_uid": state.node_uid,
        "namespace": state.namespace,
        "labels": {
            name: {"value": value, "origin": origin, "own": name in state.own}
            for name, (value, origin) in state.labels.items()
        },
        "contested": sorted(state.own.difference(state.labels)),
        "left_out": state.left_out,
        "holds": {"boot": state.holds.boot, "files": files, "labels": state.holds.labels},
    }
    STORE.save(state_dir, stored, durable)


def _parse(stored: dict[str, Any]) -> State:
    labels = {name: Label(str(entry["value"]), str(entry["origin"])) for name, entry in stored["labels"].items()}
    own = [name for name, entry in stored["labels"].items() if entry["own"]] + stored.get("contested", [])
    return State(
        str(stored["node_uid"]),
        labels,
        frozenset(map(str, own)),
        dict(stored["left_out"]),
        str(stored.get("namespace", "")),
        _holds(stored["holds"]) if "holds" in stored else EMPTY.holds,
    )


def _holds(stored: dict[str, Any]) -> Holds:
    files = {
        name: Remembered(list(map(_entry, kept["entries"])), _time(kept["until"]))
        for name, kept in stored["files"].items()
    }
    return Holds(str(stored["boot"]), files, {name: float(until) for name, until in stored["labels"].items()})


def _stored_entry(entry: LabelLine) -> dict[str, object]:
    return {
        "line": entry.line,
        "name": entry.name,
        "value": entry.value,
        "expires": _finite(entry.expires),
        "boot": entry.boot,
        "is_label": entry.is_label,
        "is_feature": entry.is_feature,
    }


def _entry(stored: dict[str, Any]) -> LabelLine:
    return LabelLine(
        int(stored["line"]),
        str(stored["name"]),
        str(stored["value"]),
        _time(stored["expires"]),
        None if stored["boot"] is None else str(stored["boot"]),
        bool(stored["is_label"]),
        bool(stored["is_feature"]),
    )


def _finite(moment: float) -> float | None:
    return None if moment == math.inf else moment


def _time(stored: float | None) -> float:
    return math.inf if stored is None else float(stored)
