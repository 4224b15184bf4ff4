"""Repair what others undo, but never in a tight loop with another publisher."""

from __future__ import annotations

import math
from typing import NamedTuple

_FREE_REPAIRS = 3
_LONGEST_WAIT = 600
_PEACE = 600


class _Record(NamedTuple):
    repairs: int
    next_at: float


class Contest:
    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}

    def next_repair(self, name: str) -> float:
        """Return when `name` may be repaired, on the monotonic clock."""
        return self._records[name].next_at if name in self._records else -math.inf

    def note_repairs(self, names: list[str], now: float) -> None:
        self._records = {name: record for name, record in self._records.items() if now < record.next_at + _PEACE}
        for name in names:
            repairs = self._records.get(name, _Record(0, 0)).repairs + 1
            wait = min(2 ** (repairs - _FREE_REPAIRS), _LONGEST_WAIT) if repairs >= _FREE_REPAIRS else 0
            self._records[name] = _Record(repairs, now + wait)
