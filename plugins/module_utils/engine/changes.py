"""What a change means to a person: one line of a plan, or of the history."""

from __future__ import annotations

import json
from typing import Mapping, NamedTuple

from ..api import kinds
from ..host.files import diff

UNSET = "unset"
_LONGEST_VALUE = 200


class Change(NamedTuple):
    what: str
    before: str
    after: str
    why: str = ""

    def line(self) -> str:
        return f"{self.what}: {self.before} → {self._result()}"

    def diff(self) -> dict[str, str]:
        return diff(self.what, f"{self.before}\n", f"{self._result()}\n")

    def _result(self) -> str:
        return f"{self.after}, because {self.why}" if self.why else self.after


class LabelChanges(NamedTuple):
    """A label that gets a new value is in both. Annotations and resources are among them, named as `kinds` says."""

    gained: Mapping[str, str] = {}
    lost: Mapping[str, str] = {}

    @classmethod
    def between(cls, before: Mapping[str, str], after: Mapping[str, str]) -> LabelChanges:
        return cls(dict(sorted(after.items() - before.items())), dict(sorted(before.items() - after.items())))

    def changes(self) -> list[Change]:
        """What is lost comes first, since it is what can hurt."""
        names = {**self.lost, **self.gained}
        return [
            Change(" ".join(kinds.split(name)), _value(self.lost, name), _value(self.gained, name)) for name in names
        ]

    def diff(self) -> dict[str, str] | None:
        if not (self.gained or self.lost):
            return None
        return diff("labels on the Node", _label_lines(self.lost), _label_lines(self.gained))


def shown(value: object) -> str:
    """Return a setting's value as one short line."""
    if value is None:
        return UNSET
    is_plain = isinstance(value, str) and value.isprintable() and value != ""
    text = str(value) if is_plain else json.dumps(value, sort_keys=True)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _value(labels: Mapping[str, str], name: str) -> str:
    return labels.get(name, UNSET) and shown(labels.get(name))


def _label_lines(labels: Mapping[str, str]) -> str:
    return "".join(f"{kinds.pair(name, value)}\n" for name, value in labels.items())
