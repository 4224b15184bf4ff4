"""A node's labels and features at one moment."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..api.prefix import full_name
from . import names
from .policy import Policy

# etcd takes objects of up to 1.5 MiB, and a Node lists each name twice.
MAX_LABEL_BYTES = 512 << 10
# Where two give the same label, the later kind wins, as in stock NFD.
_KINDS = ("custom", "local", "rule")


class Label(NamedTuple):
    value: str
    origin: str
    """A feature such as `memory.swap`, `local:FILE`, `custom:PLACE:RULE` or `rule:RULE`."""

    def rank(self) -> tuple[int, str]:
        kind = self.origin.partition(":")[0]
        return _KINDS.index(kind) if kind in _KINDS else -1, self.origin if kind == "local" else ""


class Report:
    def __init__(self, policy: Policy | None = None) -> None:
        self._policy = policy or Policy()
        self.labels: dict[str, Label] = {}
        self.features: dict[str, dict[str, Any]] = {"flags": {}, "attributes": {}, "instances": {}}
        self.unread: set[str] = set()
        """Origins, or their beginnings, that we could not read in full. Their labels are unknown, not gone."""
        self.undecided: set[tuple[str, str]] = set()
        """The same for single labels, as origin and name."""
        self.busy = False
        self.next_expiry = math.inf
        self.expired: set[str] = set()
        """Labels that a file still lists, but only until a time that has passed, or for another boot."""
        self.rejected: set[str] = set()
        self.held: dict[str, float] = {}
        """Labels that have gone but are still in `labels`, and until when, on the monotonic clock."""
        self.next_release = math.inf
        self._warnings: dict[str, None] = {}
        self._bytes = 0

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def warn(self, message: str) -> None:
        # A file's name may hold bytes that are not UTF-8, and Ansible refuses to pass those on.
        self._warnings[message.encode("utf-8", "backslashreplace").decode()] = None

    def values(self) -> dict[str, str]:
        return {name: label.value for name, label in sorted(self.labels.items())}

    def facts(self) -> dict[str, object]:
        return {"labels": self.values(), "features": self.features}

    def offer(self, name: str, label: Label, where: str) -> bool:
        """Return whether the label was taken."""
        fault = names.problem(name, label.value, self._policy.extra) or self._policy.refusal(full_name(name))
        if fault:
            self.rejected.add(name)
            self.warn(f"{where}: {fault}")
            return False
        name = full_name(name)
        held = self.labels.get(name)
        if held and held.rank() > label.rank():
            return False
        growth = len(label.value) - (len(held.value) if held else -len(name))
        if self._bytes + growth > MAX_LABEL_BYTES:
            self.warn(
                f"The labels hold over {MAX_LABEL_BYTES} bytes, which is the limit, so some are left out. Use fewer."
            )
            self.rejected.add(name)
            return False
        self.labels[name] = label
        self._bytes = self._bytes + growth
        return True

    def is_kept(self, name: str) -> bool:
        """Return whether a label is only the last good one."""
        origin = self.labels[name].origin
        return self.is_unread(origin) or (origin, name) in self.undecided

    def is_unread(self, origin: str) -> bool:
        parts = origin.split(":")
        return any(":".join(parts[: count + 1]) in self.unread for count in range(len(parts)))

    def keep_last_good(self, previous: dict[str, Label]) -> None:
        if not self.unread:
            return
        for name, label in previous.items():
            unknown = self.is_unread(label.origin) or (label.origin, name) in self.undecided
            if unknown and (name not in self.labels or self.labels[name].rank() < label.rank()):
                self.offer(name, label, label.origin)
