"""Take a node's last change back. The node keeps what each part was asked before, and is brought to that again.

So the way back is planned, vetted and proven like any other change.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any, Mapping, NamedTuple, Sequence

from ..engine import history
from ..engine.changes import Change
from ..host.errors import some
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..kubelet import drop_in
from ..resources.node import Node
from . import planner
from .catalog import PARTS, NodeSpec

STORE = Store(os.path.basename(planner.WAY_BACK_FILE), format=1, mode=0o600)
LAST = "last"
"""As `goes_back`, it stands for whichever change was the last."""
_NONE_ON_RECORD = "It has no change on record to roll back."
Asked = Mapping[str, Any]
"""One part's `spec` and its `secrets`. It is empty for a part that had nothing on the node."""


class Record(NamedTuple):
    time: str = ""
    """That of the history's entry for the last change."""
    asked: Mapping[str, Asked] = {}
    """What each part was last asked. One that an earlier release has set up is missing."""
    before: Mapping[str, Asked] = {}
    """What takes the last change back."""
    changes: Sequence[Sequence[str]] = ()
    drop_in: str = ""
    """The kubelet's drop-in before that change. The template need not render it again."""


def load(root: Root) -> Record:
    """Return the record of the way back, or an empty one if it is missing.

    A record that does not end with the history's last change has missed one, and counts as missing.
    """
    found = STORE.load(root.path(STATE_DIR), lambda stored: Record(*(stored[name] for name in Record._fields)))
    return found if found and found.time == _time_of_last_change(root) else Record()


def coming(spec: NodeSpec, node: Node, changes: Sequence[Change]) -> Record:
    """Return the record that is to be saved once this change is kept."""
    root = node.root
    earlier = load(root)
    if spec.reboots:
        return earlier
    had = dict(earlier.asked) if planner.is_in_use(root) else {name: {} for name in PARTS}
    asked = {name: {"spec": each._asdict(), "secrets": spec.secrets.get(name, [])} for name, each in spec.parts.items()}
    if spec.goes_back:
        rest = {name: each for name, each in earlier.before.items() if name not in asked}
        return earlier._replace(asked={**had, **asked}, before=rest, changes=earlier.changes if rest else ())
    before = {}
    lines = [change.without(root.secrets) for change in changes]
    for name, given in spec.parts.items():
        previous = _spec_in(name, had.get(name, {}))
        own = PARTS[name].taking_back(previous, given, root)
        if PARTS[name].for_controller:
            differs = given != previous if previous else any(given)
            lines += [Change(f"the settings of {name}", "earlier ones", "new ones")] * differs
        elif own:
            before[name] = {"spec": own._asdict(), "secrets": had.get(name, {}).get("secrets", [])}
        elif name in had:
            before[name] = dict(had[name])
    has_kubelet = "kubelet" in spec.parts and node.kubelet.is_known
    text = root.read_optional(drop_in.path_for(node.kubelet.layout.next_flags(root))) if has_kubelet else ""
    return Record("", {**had, **asked}, before, lines, text or "")


def save(root: Root, record: Record | None) -> None:
    """Store the record with the time of the last change, or with None, remove it.

    A full disk must not fail a change that is kept, so the record is removed then.
    """
    try:
        STORE.save(root.path(STATE_DIR), record and record._replace(time=_time_of_last_change(root))._asdict())
    except OSError:
        # The history may lack this change too, and the earlier record would then pass for current.
        with contextlib.suppress(OSError):
            STORE.save(root.path(STATE_DIR), None)


def spec_for(request: NodeSpec, record: Record) -> NodeSpec:
    """Return the spec that gives each part what it had before the recorded change.

    `request` asks for the removal of each part, which is right for a part that had nothing before.
    """
    before = record.before if request.goes_back in (LAST, record.time) else {}
    names = [name for name in request.parts if name in before]
    parts = {name: _spec_in(name, before[name]) if before[name] else request.parts[name] for name in names}
    return request._replace(
        parts={name: each for name, each in parts.items() if each},
        secrets={name: before[name].get("secrets", []) for name in names if parts[name]},
    )


def warnings(request: NodeSpec, record: Record, planned: Sequence[Change]) -> list[str]:
    """Name each line of the last change that has no counterpart in the way back."""
    if not record.changes or request.goes_back not in (LAST, record.time):
        return [_NONE_ON_RECORD]
    rolled_back = {change.what for change in planned}
    lines = [Change(*each) for each in record.changes if each[0] not in rolled_back]
    staying = [each.line() for each in lines if not _is_only_a_means(each)]
    return [f"Of its change at {record.time}, this is not rolled back: {some(staying, '; ')}"] if staying else []


def _is_only_a_means(change: Change) -> bool:
    return (
        change.what in ("Node", "machine")
        or change.what.startswith(STATE_DIR)
        or change.after in ("restarted", "reloaded")
    )


def _spec_in(name: str, asked: Asked) -> Any:
    """Return a part's stored spec, or None if there is none or this release no longer understands it."""
    with contextlib.suppress(TypeError, KeyError):
        return PARTS[name].spec(**asked["spec"])
    return None


def _time_of_last_change(root: Root) -> str:
    kept = [entry["time"] for entry in history.load(root) if entry["outcome"] != history.UNDONE]
    return str(kept[-1]) if kept else ""
