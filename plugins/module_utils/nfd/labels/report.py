"""A node's labels and features at one moment."""

from __future__ import annotations

import math
from typing import Any, Mapping, NamedTuple

from ...api import kinds
from ...api.prefix import full_name
from ...api.taints import Taint
from ...host.quantities import canonical
from . import names
from .policy import Policy

# etcd takes objects of up to 1.5 MiB, and a Node lists each name twice.
MAX_LABEL_BYTES = 512 << 10
# A Node's annotations may hold 256 KiB, and others need room there too.
MAX_ANNOTATION_BYTES = 64 << 10
# Where two give the same label, the later kind wins, as in stock NFD.
_KINDS = ("custom", "local", "cluster", "rule")


class Label(NamedTuple):
    value: str
    origin: str
    """A feature such as `memory.swap`, `local:FILE`, `custom:PLACE:RULE`, `cluster:OBJECT:RULE` or `rule:RULE`."""

    def rank(self) -> tuple[int, str]:
        kind = self.origin.partition(":")[0]
        return _KINDS.index(kind) if kind in _KINDS else -1, self.origin if kind == "local" else ""


class Report:
    def __init__(self, policy: Policy | None = None) -> None:
        self._policy = policy or Policy()
        self.labels: dict[str, Label] = {}
        """It also has the annotations and extended resources, named as `kinds` says."""
        self.taints: dict[str, Taint] = {}
        """Those of the rules that match, by key and effect. A node cannot set them itself."""
        self.knows_taints = True
        self.features: dict[str, dict[str, Any]] = {"flags": {}, "attributes": {}, "instances": {}}
        self.unread: set[str] = set()
        """Origins, or their beginnings, that we could not read in full. Their labels are unknown, not gone."""
        self.undecided: set[tuple[str, str]] = set()
        """The same for single labels, as origin and name."""
        self.busy = False
        self.open_files = 0
        self.last_expiry = -math.inf
        self.next_expiry = math.inf
        """The report holds while the date is between these two."""
        self.expired: set[str] = set()
        """Labels that a file still lists, but only until a time that has passed, or for another boot."""
        self.rejected: set[str] = set()
        self.held: dict[str, float] = {}
        """Labels that have gone but are still in `labels`, and until when, on the monotonic clock."""
        self.next_release = math.inf
        self._warnings: dict[str, None] = {}

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def warn(self, message: str) -> None:
        # A file's name may hold bytes that are not UTF-8, and Ansible refuses to pass those on.
        self._warnings[message.encode("utf-8", "backslashreplace").decode()] = None

    def begin_with(self, other: Report) -> None:
        """Take over what another has found, and leave that as it is."""
        self.labels.update(other.labels)
        self.unread |= other.unread
        self.rejected |= other.rejected
        self._warnings.update(other._warnings)
        for kind, features in other.features.items():
            self.features[kind].update(features)

    def values(self) -> dict[str, str]:
        return {name: label.value for name, label in sorted(self.labels.items())}

    def facts(self) -> dict[str, object]:
        values = self.values()
        return {
            "labels": kinds.only(kinds.LABEL, values),
            "annotations": kinds.only(kinds.ANNOTATION, values),
            "extended_resources": kinds.only(kinds.RESOURCE, values),
            "taints": sorted(taint.text() for taint in self.taints.values()),
            "features": self.features,
        }

    def offer(self, name: str, label: Label, where: str, kind: str = kinds.LABEL) -> bool:
        """Add a label unless it is refused or one of a higher rank has its name. Return whether it was added."""
        if kind == kinds.LABEL:
            fault = names.problem(name, label.value, self._policy.extra) or self._policy.refusal(full_name(name))
        else:
            fault = names.problem_of(kind, name, label.value)
        if fault:
            self.rejected.add(name)
            self.warn(f"{where}: {fault}")
            return False
        name = kinds.marked(kind, name)
        held = self.labels.get(name)
        if held and held.rank() > label.rank():
            return False
        self.labels[name] = label._replace(value=canonical(label.value)) if kind == kinds.RESOURCE else label
        return True

    def offer_again(self, name: str, label: Label) -> bool:
        """Offer a label of an earlier report, whose name already carries its kind."""
        kind, own_name = kinds.split(name)
        return self.offer(own_name, label, label.origin, kind)

    def keep_within_limits(self, published: Mapping[str, Label]) -> None:
        """Leave out the labels and annotations that do not fit within the limits on their size.

        What is published already stays, and of the rest, what comes first.
        """
        size = sum(map(len, self.labels)) + sum(len(label.value) for label in self.labels.values())
        if size <= (MAX_ANNOTATION_BYTES if kinds.has(kinds.ANNOTATION, self.labels) else MAX_LABEL_BYTES):
            return
        limits = {"labels": MAX_LABEL_BYTES, "annotations": MAX_ANNOTATION_BYTES}
        room = dict(limits)
        for name in self.labels.keys() & published.keys():
            room[_share_of(name)] -= len(name) + len(published[name].value)
        for name, label in list(self.labels.items()):
            share = _share_of(name)
            growth = len(label.value) - (len(published[name].value) if name in published else -len(name))
            if growth <= max(room[share], 0):
                room[share] -= growth
                continue
            self.warn(
                f"The {share} hold over {limits[share]} bytes, which is the limit, so some are left out. Use fewer."
            )
            self.rejected.add(name)
            if name in published:
                self.labels[name] = published[name]
            else:
                del self.labels[name]

    def is_kept(self, name: str) -> bool:
        """Return whether a label is only the last good one."""
        origin = self.labels[name].origin
        return self.is_unread(origin) or (origin, name) in self.undecided

    def is_unread(self, origin: str) -> bool:
        parts = origin.split(":")
        return any(":".join(parts[: count + 1]) in self.unread for count in range(len(parts)))

    def keep_last_good(self, previous: dict[str, Label]) -> None:
        if not (self.unread or self.undecided):
            return
        for name, label in previous.items() - self.labels.items():
            unknown = self.is_unread(label.origin) or (label.origin, name) in self.undecided
            if unknown and (name not in self.labels or self.labels[name].rank() < label.rank()):
                self.offer_again(name, label)


def _share_of(name: str) -> str:
    return "annotations" if name.startswith(f"{kinds.ANNOTATION}:") else "labels"
