"""Keep producers that never settle from writing to the Node without end.

The limit comes after the grace, and decides only when a whole report goes out. So it can delay a change, but it cannot
publish a state that the grace would not. Times are on the monotonic clock.
"""

from __future__ import annotations

import math

from .report import Report

# With a write that is under way, this stays below two a second.
_WRITES_PER_SECOND = 1.8
_LONGEST_WAIT = 5
# An origin is quiet while it has changed no more than this often at once, and then once in so many seconds.
_QUIET_CHANGES = 3
_QUIET_SECONDS = 10
# A producer could seem quiet with a new name each time, so origins that come and go count as one.
_COMINGS_AND_GOINGS = ""


class _Bucket:
    def __init__(self, size: float, rate: float, now: float) -> None:
        self._size = self._tokens = size
        self._rate = rate
        self.used_at = now

    def holds_at(self, tokens: float) -> float:
        """Return the time at which the bucket holds that many tokens."""
        return self.used_at + (tokens - self._tokens) / self._rate

    def take(self, now: float, floor: float = 0) -> None:
        tokens = min(self._tokens + (now - self.used_at) * self._rate, self._size)
        self._tokens = max(tokens - 1, min(tokens, floor))
        self.used_at = now


class RateLimit:
    """All origins share one budget of writes. The last part of it is kept for those that are quiet."""

    def __init__(self, burst: int, with_features: bool = False) -> None:
        """Allow `burst` writes at once, or any number if that is 0.

        `with_features` says that a change of a feature is a write too.
        """
        self._burst = burst
        self._with_features = with_features
        self._reserve = min(10, burst // 4)
        self._writes = _Bucket(burst, _WRITES_PER_SECOND, 0)
        self._origins: dict[str, _Bucket] = {}
        self._noisy: set[str] = set()
        self._seen = self._out = Report()
        self._is_open = True
        self._deadline = math.inf
        """When the change that waits may use the reserve."""

    @property
    def due(self) -> float:
        """When to call `let_out` again, even if nothing has changed."""
        calm_at = (self._origins[origin].used_at + _LONGEST_WAIT for origin in self._noisy)
        return min([self._release_at(), *calm_at])

    def open_once(self) -> None:
        """Let the next report out in any case."""
        self._is_open = True

    def let_out(self, report: Report, now: float) -> Report:
        """Return this report, or while it has to wait, the last that went out."""
        seen, self._seen = self._seen, report
        self._noisy = {origin for origin in self._noisy if now < self._origins[origin].used_at + _LONGEST_WAIT}
        if self._is_open or not self._burst:
            return self._release()
        changed = self._differences(seen, report)
        noisy = self._count(changed, seen, now) if changed else set()
        if not (changed if seen is self._out else self._differences(self._out, report)):
            return self._release()
        self._deadline = min(self._deadline, now if changed - noisy else now + _LONGEST_WAIT)
        if now >= self._release_at():
            self._writes.take(now)
            return self._release()
        if changed:
            # A change that waits costs too, so only producers that slow down get prompt writes again.
            self._writes.take(now, floor=self._reserve)
            self._noisy |= {origin if origin in self._origins else _COMINGS_AND_GOINGS for origin in noisy}
        return self._out

    def warnings(self) -> list[str]:
        return [
            f"{f'{origin} changes' if origin else 'Files come and go'} too often, so the changes are joined. "
            "Fix the producer, or raise nfd_worker_write_burst."
            for origin in sorted(self._noisy)
        ]

    def _release(self) -> Report:
        self._out = self._seen
        self._is_open = False
        self._deadline = math.inf
        return self._out

    def _release_at(self) -> float:
        if self._deadline == math.inf:
            return math.inf
        return min(self._writes.holds_at(self._reserve + 1), max(self._deadline, self._writes.holds_at(1)))

    def _differences(self, old: Report, new: Report) -> set[str]:
        """Name the origins of what a write would change."""
        origins = {old.labels[name].origin for name in old.labels.keys() - new.labels.keys()}
        for name, label in new.labels.items():
            before = old.labels.get(name)
            if before is not label and (before is None or before.value != label.value):
                origins.add(label.origin)
        if self._with_features and not origins:
            for kind, features in new.features.items():
                last = old.features[kind]
                origins.update(name for name in {*features, *last} if features.get(name) != last.get(name))
        return origins

    def _count(self, changed: set[str], before: Report, now: float) -> set[str]:
        """Count one change of each of these origins, and return those that are not quiet."""
        rested = now - _QUIET_CHANGES * _QUIET_SECONDS
        self._origins = {origin: bucket for origin, bucket in self._origins.items() if bucket.used_at > rested}
        strangers = changed - self._origins.keys()
        if strangers:
            strangers -= _origins_of(before) & _origins_of(self._seen)
        accounts = {origin: _COMINGS_AND_GOINGS if origin in strangers else origin for origin in changed}
        spent = set()
        for account in set(accounts.values()):
            bucket = self._origins.setdefault(account, _Bucket(_QUIET_CHANGES, 1 / _QUIET_SECONDS, now))
            if now < bucket.holds_at(1):
                spent.add(account)
            bucket.take(now)
        return {origin for origin, account in accounts.items() if account in spent}


def _origins_of(report: Report) -> set[str]:
    return {label.origin for label in report.labels.values()}.union(*report.features.values())
