"""What a change does to the Node's labels."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from ..api import kinds
from ..engine.changes import UNSET, Change, shown
from ..host.files import diff


class LabelChanges(NamedTuple):
    """A label that gets a new value is in both. Annotations and resources are among them, named as `kinds` says."""

    gained: Mapping[str, str] = {}
    lost: Mapping[str, str] = {}

    @classmethod
    def between(cls, before: Mapping[str, str], after: Mapping[str, str]) -> LabelChanges:
        return cls(dict(sorted(after.items() - before.items())), dict(sorted(before.items() - after.items())))

    def changes(self) -> list[Change]:
        """Return a line for each label. What is lost comes first, since it is what can hurt."""
        names = {**self.lost, **self.gained}
        return [
            Change(" ".join(kinds.split(name)), _value(self.lost, name), _value(self.gained, name)) for name in names
        ]

    def diffs(self) -> list[dict[str, str]]:
        if not (self.gained or self.lost):
            return []
        return [diff("labels on the Node", _lines(self.lost), _lines(self.gained))]


def _value(labels: Mapping[str, str], name: str) -> str:
    return labels.get(name, UNSET) and shown(labels.get(name))


def _lines(labels: Mapping[str, str]) -> str:
    return "".join(f"{kinds.pair(name, value)}\n" for name, value in labels.items())
