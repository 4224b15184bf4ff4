"""The worker's Prometheus metrics. They change only when something happens, so an idle worker writes no file."""

from __future__ import annotations

import itertools

FILE = "metrics.prom"
_PREFIX = "kubenode_nfd_worker_"
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)
_SIMPLE = {
    "in_sync": "1 if the last attempt to publish worked.",
    "last_success_timestamp_seconds": "When the server last came to match the node.",
    "labels": "Labels that are published.",
    "labels_held": "Labels that have gone, and stay published until their grace ends.",
    "labels_rejected": "Labels that are invalid, denied, refused by the server or set by someone else.",
    "files_open": "Files that a producer keeps open for writing, so that their labels may be stale.",
    "files_throttled": "Files that change so often that their changes are joined.",
    "problems": "Other faults, such as a source or file that cannot be read.",
    "publish_errors_total": "Attempts to publish that failed.",
    "repairs_total": "Labels that were restored after someone changed or removed them.",
}


class Metrics:
    def __init__(self) -> None:
        self.values: dict[str, float] = dict.fromkeys(_SIMPLE, 0)
        self._counts = [0] * (len(_BUCKETS) + 1)
        self._sum = 0.0

    def observe_latency(self, seconds: float) -> None:
        self._counts[sum(seconds > bound for bound in _BUCKETS)] += 1
        self._sum += seconds

    def text(self) -> str:
        lines = []
        for name, meaning in _SIMPLE.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [*_heading(name, meaning, kind), f"{_PREFIX}{name} {self.values[name]}"]
        name = "publish_latency_seconds"
        lines += _heading(name, "From noticing a change until the server has it, retries included.", "histogram")
        totals = list(itertools.accumulate(self._counts))
        lines += [
            f'{_PREFIX}{name}_bucket{{le="{bound}"}} {total}' for bound, total in zip([*_BUCKETS, "+Inf"], totals)
        ]
        return "\n".join([*lines, f"{_PREFIX}{name}_sum {self._sum}", f"{_PREFIX}{name}_count {totals[-1]}", ""])


def _heading(name: str, meaning: str, kind: str) -> list[str]:
    return [f"# HELP {_PREFIX}{name} {meaning}", f"# TYPE {_PREFIX}{name} {kind}"]
