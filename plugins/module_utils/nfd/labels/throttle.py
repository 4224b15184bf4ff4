"""Keep a producer that never settles from writing to the Node without end.

Each file has a budget of prompt changes. Past it, its changes are joined at ever longer intervals, and the last goes
out once the file is quiet. Times are on the monotonic clock.
"""

from __future__ import annotations

import math
from typing import Callable, Generic, Mapping, TypeVar

QUIET_SECONDS = 5
_LONGEST_PAUSE = 300
# A producer could evade its budget with a new name each time, so files that come and go share one.
COMINGS_AND_GOINGS = ""
T = TypeVar("T")


class _Budget:
    def __init__(self, burst: int, now: float) -> None:
        self._burst = burst
        self._tokens = float(burst)
        self.changed_at = self.passed_at = now
        self.pause = 0.0
        """It is 0 while changes pass at once."""

    def is_full(self, now: float) -> bool:
        return self._tokens + now - self.changed_at >= self._burst

    def spend(self, now: float) -> None:
        """A change that has to wait costs a token too, so only a producer that slows down gets its budget back."""
        if self.is_full(now) or now - self.changed_at >= QUIET_SECONDS:
            self.pause = 0
        tokens = min(self._tokens + now - self.changed_at, self._burst)
        if tokens < 1 and not self.pause:
            self.pause = 1
        self._tokens = max(tokens - 1, 0)
        self.changed_at = now


class Throttle(Generic[T]):
    def __init__(
        self,
        burst: int,
        essence: Callable[[T], object] = lambda content: content,
        seconds_left: Callable[[T], float] = lambda content: math.inf,
    ) -> None:
        """A `burst` of 0 is no limit. A change that leaves the `essence` alone is free.

        Content that expires in `seconds_left` is replaced before that, or its labels would flap.
        """
        self._burst = burst
        self._essence = essence
        self._seconds_left = seconds_left
        self._budgets: dict[str, _Budget] = {}
        self._waiting: dict[str, dict[str, T | None]] = {}
        """For each budget, the latest content of its files."""
        self._is_first = True
        self.files: dict[str, T] = {}
        """What has passed."""
        self.due = math.inf

    def throttled(self) -> list[str]:
        return sorted(key for key, budget in self._budgets.items() if budget.pause)

    def let_through(self, changes: Mapping[str, T | None], now: float) -> dict[str, T | None]:
        """Return those of the new and the waiting changes whose time has come."""
        passing = dict(changes) if self._is_first or not self._burst else self._sort_out(changes, now)
        self._is_first = False
        self.due = math.inf
        for key, budget in list(self._budgets.items()):
            if key in self._waiting and now >= self._next_pass(key, now):
                passing.update(self._waiting.pop(key))
                budget.passed_at = now
                budget.pause = min(budget.pause * 2, _LONGEST_PAUSE if key else QUIET_SECONDS)
            if now >= budget.changed_at + QUIET_SECONDS:
                budget.pause = 0
            if budget.pause:
                self.due = min(self.due, self._next_pass(key, now))
            elif budget.is_full(now):
                del self._budgets[key]
        for name, content in passing.items():
            if content is None:
                self.files.pop(name, None)
            else:
                self.files[name] = content
        return passing

    def _sort_out(self, changes: Mapping[str, T | None], now: float) -> dict[str, T | None]:
        """Return the changes that are free, and queue the others."""
        free: dict[str, T | None] = {}
        spending = set()
        for name, content in changes.items():
            shared = self._waiting.get(COMINGS_AND_GOINGS, {})
            old = self.files.get(name)
            comes_or_goes = name not in self._budgets and (old is None or content is None)
            key = COMINGS_AND_GOINGS if comes_or_goes or name in shared else name
            if old is not None and content is not None and self._essence(old) == self._essence(content):
                if name in self._waiting.get(key, {}):
                    del self._waiting[key][name]
                    spending.add(key)
                free[name] = content
            else:
                self._waiting.setdefault(key, {})[name] = content
                spending |= {key, name}
        for key in spending:
            self._budgets.setdefault(key, _Budget(self._burst, now)).spend(now)
        return free

    def _next_pass(self, key: str, now: float) -> float:
        budget = self._budgets[key]
        quiet_at = budget.changed_at + QUIET_SECONDS
        if key not in self._waiting:
            return quiet_at
        expires_at = now + self._seconds_left(self.files[key]) if key in self.files else math.inf
        return min(budget.passed_at + budget.pause, quiet_at, max(expires_at - 0.5, budget.passed_at + 0.5))
