"""What the worker remembers between runs."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

from ..host.files import put
from ..labels.report import Label

FILE = "worker.json"
FORMAT = 1


class State(NamedTuple):
    node_uid: str
    labels: dict[str, Label]
    """The labels on the Node that we last applied."""
    own: frozenset[str]
    """Those that no one else had set before us. Only these are ever forced."""
    left_out: dict[str, str]
    """Labels that we have but did not publish, and why."""


EMPTY = State("", {}, frozenset(), {})


def load(state_dir: str) -> State:
    """A missing or damaged file counts as empty: the Node's managed fields still say what is ours."""
    try:
        with open(os.path.join(state_dir, FILE), encoding="utf-8") as stream:
            stored = json.load(stream)
        labels = {name: Label(str(entry["value"]), str(entry["origin"])) for name, entry in stored["labels"].items()}
        own = frozenset(name for name, entry in stored["labels"].items() if entry["own"])
        return State(stored["node_uid"], labels, own, dict(stored["left_out"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return EMPTY


def save(state_dir: str, state: State) -> None:
    labels = {name: {**label._asdict(), "own": name in state.own} for name, label in state.labels.items()}
    stored = {"format": FORMAT, "node_uid": state.node_uid, "labels": labels, "left_out": state.left_out}
    # A flush to disk would delay the next label, and losing this file is harmless.
    put(os.path.join(state_dir, FILE), json.dumps(stored, indent=1, sort_keys=True).encode(), durable=False)
