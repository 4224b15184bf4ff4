"""Pauses between attempts."""

from __future__ import annotations

import random


class Backoff:
    """Each pause is up to twice the last, and partly random, so that a fleet does not retry in step."""

    def __init__(self, first: float, last: float) -> None:
        self._first = first
        self._last = last
        self._pause = 0.0

    def next(self, error: Exception | None = None) -> float:
        self._pause = min(max(self._pause * 2, self._first), self._last)
        asked: float = getattr(error, "retry_after", 0)
        return asked + self._pause * random.uniform(0.25, 1)

    def reset(self) -> None:
        self._pause = 0
