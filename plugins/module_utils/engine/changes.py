"""What a change means to a person: one line of a plan, or of the history."""

from __future__ import annotations

import enum
import json
from typing import Any, Mapping, NamedTuple

from ..host.files import diff
from ..host.secrets import Secrets

UNSET = "unset"
REVERTED = "reverted"
"""The `why` of a change that takes a setting of ours back."""
_LONGEST_VALUE = 500


class Basis(enum.Enum):
    """What a line's values follow from."""

    SETTINGS = enum.auto()
    MEASUREMENT = enum.auto()
    """They may differ a little from one plan of the same change to the next."""
    RELEASE = enum.auto()
    """The line is about our own worker's program."""


class Change(NamedTuple):
    what: str
    before: str
    after: str
    why: str = ""
    basis: Basis = Basis.SETTINGS

    def to_json(self) -> dict[str, str]:
        """Return the line as the history, the audit and a plan's file have it."""
        return {"what": self.what, "before": self.before, "after": self.after, "why": self.why}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Change:
        return cls(str(stored["what"]), str(stored["before"]), str(stored["after"]), str(stored["why"]))

    @property
    def is_reverted(self) -> bool:
        return self.why == REVERTED

    def compared(self) -> Change:
        """Return the line as two plans are compared: with no measurement, and no reason, which may name pods."""
        is_measured = self.basis is Basis.MEASUREMENT
        return Change(self.what, "measured", "measured") if is_measured else Change(self.what, self.before, self.after)

    def line(self) -> str:
        before, after = (text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..." for text in self[1:3])
        return f"{self.what}: {before} → {self._replace(after=after)._result()}"

    def diff(self) -> dict[str, str]:
        return diff(self.what, f"{self.before}\n", f"{self._result()}\n")

    def without(self, secrets: Secrets) -> Change:
        what, before, after, why = secrets.hide([self.what, self.before, self.after, self.why])
        return Change(what, before, after, self.why if self.is_reverted else why, self.basis)

    def reverted(self, is_reverted: bool = True) -> Change:
        return self._replace(why=REVERTED) if is_reverted else self

    def _result(self) -> str:
        if self.is_reverted:
            return f"{self.after} ({REVERTED})"
        return f"{self.after}, because {self.why}" if self.why else self.after


def shown(value: object) -> str:
    """Return a setting's value as one line."""
    if value is None:
        return UNSET
    is_plain = isinstance(value, str) and value.isprintable() and value != ""
    return str(value) if is_plain else json.dumps(value, sort_keys=True)
