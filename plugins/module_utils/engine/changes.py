"""What a change means to a person: one line of a plan, or of the history."""

from __future__ import annotations

import json
from typing import NamedTuple

from ..host.files import diff
from ..host.secrets import Secrets

UNSET = "unset"
REVERTED = "reverted"
"""The `why` of a change that takes a setting of ours back."""
_LONGEST_VALUE = 500


class Change(NamedTuple):
    what: str
    before: str
    after: str
    why: str = ""

    def line(self) -> str:
        before, after = (text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..." for text in self[1:3])
        return f"{self.what}: {before} → {self._replace(after=after)._result()}"

    def diff(self) -> dict[str, str]:
        return diff(self.what, f"{self.before}\n", f"{self._result()}\n")

    def without(self, secrets: Secrets) -> Change:
        return Change(*secrets.hide(list(self)))

    def reverted(self, is_reverted: bool = True) -> Change:
        return self._replace(why=REVERTED) if is_reverted else self

    def _result(self) -> str:
        if self.why == REVERTED:
            return f"{self.after} ({REVERTED})"
        return f"{self.after}, because {self.why}" if self.why else self.after


def shown(value: object) -> str:
    """Return a setting's value as one line."""
    if value is None:
        return UNSET
    is_plain = isinstance(value, str) and value.isprintable() and value != ""
    return str(value) if is_plain else json.dumps(value, sort_keys=True)
