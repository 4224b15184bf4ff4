"""The owner of containerd's settings and of its restart. Containers keep running through that."""

from __future__ import annotations

import os
from functools import partial
from typing import Any, Mapping, NamedTuple

from ..engine.actions import in_stage, restart, write, write_all
from ..engine.changes import Change, shown
from ..engine.plan import Disruption, Plan, merged
from ..engine.stages import Stage
from ..host.errors import ProvisionError, some
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..runtime import downloads, overlay
from ..runtime.overlay import Overlay, UnsafeError
from ..runtime.settings import Runtime
from ..runtime.settings import find as find_runtime
from .node import Node

STORE = Store("containerd.json", format=1)
_RECORD = f"{STATE_DIR}/{STORE.name}"
# Before there was a record, this was the only part that had settings.
_FIRST_PART = "image_pulls"


class Wish(NamedTuple):
    """One part's share of `Wants`. The node records it, so that a run which leaves the part out keeps it."""

    settings: Mapping[str, int | str | None] = {}
    parallel_pulls: int = 0


def is_in_use(root: Root) -> bool:
    return root.exists(_RECORD) or bool(overlay.installed_files(root))


def plan(node: Node, wanted: Mapping[str, Wish]) -> Plan:
    """Give containerd what the parts of this run want, and what the others last wanted."""
    recorded = STORE.load(node.root.path(STATE_DIR), _parse)
    earlier_parts = recorded or ([_FIRST_PART] if overlay.installed_files(node.root) else [])
    if not any(any(wish) or part in earlier_parts for part, wish in wanted.items()):
        return Plan()
    containerd = node.containerd
    if recorded is None:
        recorded = {_FIRST_PART: _wish_behind(containerd)} if containerd else {}
    wishes = {part: wish for part, wish in sorted({**recorded, **wanted}.items()) if any(wish)}
    if not containerd:
        leftovers = write_all(node.root, node.run, dict.fromkeys(overlay.installed_files(node.root)))
        return Plan() if wishes else Plan([*leftovers, *write(node.root, _RECORD, None)])
    pulls = max((wish.parallel_pulls for wish in wishes.values()), default=0)
    asked = {**downloads.settings_for(containerd.theirs, pulls), **_merged(wishes)}
    given = {key: value for key, value in asked.items() if value is not None}
    differing = {key: value for key, value in given.items() if str(value) != containerd.theirs.get(key)}
    changing = _changing(node, containerd, differing)
    # The record stays while a setting is ours, or while one part holds back the limit that another would raise.
    is_needed = bool(overlay.installed_files(changing.leaves(node.root))) or (pulls and asked != differing)
    return merged(changing, _recording(node.root, wishes if is_needed else {}, is_shown=not changing.actions))


def _parse(stored: Any) -> dict[str, Wish]:
    return {part: Wish(dict(wish["settings"]), int(wish["parallel_pulls"])) for part, wish in stored["parts"].items()}


def _wish_behind(containerd: Overlay) -> Wish:
    """Work out what an overlay with no record was written for."""
    ours = {
        key: int(value) if value.isdigit() else value
        for key, value in containerd.runtime.values.items()
        if key.startswith("plugins.") and value != containerd.theirs.get(key)
    }
    pulls = int(ours.get(downloads.limit_of(containerd.theirs).key, 0)) // downloads.LAYERS_OF_AN_IMAGE
    derived = downloads.settings_for(containerd.theirs, pulls)
    if derived and derived.items() <= ours.items():
        return Wish({key: value for key, value in ours.items() if key not in derived}, pulls)
    return Wish(ours)


def _merged(wishes: Mapping[str, Wish]) -> dict[str, int | str | None]:
    owners: dict[str, str] = {}
    for part, wish in wishes.items():
        for key, value in wish.settings.items():
            other = owners.setdefault(key, part)
            if wishes[other].settings[key] != value:
                raise ProvisionError(f"The roles {other} and {part} give containerd's {key} different values.")
    return {key: wishes[part].settings[key] for key, part in owners.items()}


def _changing(node: Node, containerd: Overlay, values: Mapping[str, int | str]) -> Plan:
    """Write the overlay, and restart containerd on it. What cannot be set safely is left to the user."""
    runtime = containerd.runtime
    try:
        actions = write_all(node.root, node.run, containerd.files(values))
        if not actions:
            return Plan()
        containerd.check_restart()
    except UnsafeError as error:
        if not values:
            raise ProvisionError(f"Our settings cannot be taken from containerd, because {error}. Mend that.") from None
        return Plan(warnings=[containerd.left_to_the_user(values, error)])
    coming = {**containerd.theirs, **{key: str(value) for key, value in values.items()}}
    changed = {key: value for key, value in coming.items() if key != "imports" and value != runtime.values.get(key)}
    lines = []
    for key, value in changed.items():
        line = Change(
            f"containerd {key.rpartition('.')[2]}", shown(runtime.values.get(key) or None), shown(value or None)
        )
        lines.append(line.reverted(key not in values))
    change = Change(runtime.unit, "running", "restarted", "its settings changed")
    verify, verify_after_undo = (partial(_verify, node, runtime, expected) for expected in (changed, {}))
    restarting = restart(node.run, change, verify, verify_after_undo)
    return Plan([*in_stage(Stage.CONFIG, actions), restarting], Disruption.RESTART, [*lines, change])


def _verify(node: Node, old: Runtime, expected: Mapping[str, str], since: float) -> None:
    """Wait for containerd to come up, and read the settings back. The proof then shows that it starts pods."""

    def is_ready(unit: Mapping[str, str]) -> bool:
        return unit["SubState"] == "running" and os.path.exists(node.root.path(old.socket))

    try:
        node.systemd.wait_for_start(old.unit, since, node.options.verify_timeout, is_ready)
    except ProvisionError as error:
        said = [line for line in node.systemd.journal(old.unit, since) if line.startswith("containerd: ")]
        reason = f"It said: {said[-1]}" if said else f"See `journalctl -u {old.unit}`."
        raise ProvisionError(f"containerd {error}. {reason}") from None
    new = find_runtime(node.root, node.run, old.socket) if expected else None
    wrong = [key for key, value in expected.items() if not new or new.values.get(key) != value]
    if wrong:
        raise ProvisionError(f"containerd has restarted without our {some(wrong)}. See `systemctl cat {old.unit}`.")


def _recording(root: Root, wishes: Mapping[str, Wish], is_shown: bool) -> Plan:
    text = STORE.text({"parts": {part: wish._asdict() for part, wish in wishes.items()}}) if wishes else None
    actions = write(root, _RECORD, text)
    return Plan(actions if is_shown else [action._replace(change=None, text_diff=None) for action in actions])
