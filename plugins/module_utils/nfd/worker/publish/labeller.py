"""One pass: read the node, publish what differs, remember it and say so."""

from __future__ import annotations

import math
import time
from typing import Collection

from ....api import kinds
from ....api.backoff import Backoff
from ....host.errors import ProvisionError
from ...labels.collector import Collector, Past
from ...labels.grace import unrecorded
from ...labels.rate_limit import RateLimit
from ...labels.report import Label, Report
from .. import state as stored
from ..output.journal import Journal
from ..output.metrics import Metrics
from .publisher import Published, Publisher

_LONGEST_LIST = 20


class Labeller:
    def __init__(
        self,
        collector: Collector,
        limit: RateLimit,
        publisher: Publisher | None,
        state_dir: str,
        state: stored.State,
        past: Past,
        journal: Journal,
        metrics: Metrics,
    ) -> None:
        self.collector = collector
        self.publisher = publisher
        self.past = past
        self._limit = limit
        self._state_dir = state_dir
        self._journal = journal
        self._metrics = metrics
        self._state = self._saved = state
        self._is_flushed = True
        self._met: str | None = None
        self._backoff = Backoff(0.1, 8)
        self._retry_at = self._unpublished_since = math.inf
        self._held: Collection[str] = ()

    @property
    def due(self) -> float:
        """When the next pass must run at the latest, on the monotonic clock."""
        retry_at = self.publisher.due if self.publisher and self._retry_at == math.inf else self._retry_at
        return min(retry_at, self._limit.due)

    def run(self, being_written: Collection[str], touched: Collection[str] | None = None) -> Report:
        began = time.monotonic()
        report = self._collect(being_written, touched)
        outgoing = self._limit.let_out(report, time.monotonic())
        if self.publisher and self.past.grace.stored().files.keys() - self._state.holds.files.keys():
            # A kill right after the write must not leave labels on the Node whose grace we would not know.
            self._save(durable=False)
        if self.publisher and (self._retry_at == math.inf or began >= self._retry_at):
            try:
                if self._meet(self.publisher.look(), report):
                    report = self._collect(being_written, ())
                    self._limit.open_once()
                    outgoing = self._limit.let_out(report, time.monotonic())
                self._publish(self.publisher, outgoing, began)
            except (ProvisionError, OSError) as error:
                self.publisher.disconnect()
                self._fail(error)
        if self._retry_at < math.inf and report.values() != self._state.values():
            self._unpublished_since = min(self._unpublished_since, began)
        if self._retry_at < math.inf:
            self._save(durable=False)
        self._report(report)
        return report

    def flush(self) -> None:
        """Make the state last through a power cut. In a pass, that would delay the next label."""
        if not self._is_flushed:
            self._save(durable=True)

    def _collect(self, being_written: Collection[str], touched: Collection[str] | None) -> Report:
        report = self.collector.report(being_written, self.past, touched)
        self.past = self.past._replace(labels=report.labels)
        return report

    def _meet(self, published: Published, report: Report) -> bool:
        """Set right what we remember when we first see a Node. Return whether this is such a time."""
        if published.node_uid == self._met:
            return False
        self._met = published.node_uid
        known = self._state
        if known.node_uid != published.node_uid:
            self._state = stored.EMPTY._replace(node_uid=published.node_uid, namespace=known.namespace)
            if known.node_uid and published.node_uid:
                self._journal.say("The Node was registered again, so it gets its labels anew.")
                published = published._replace(labels={})
        # A master has the labels of a NodeFeature that the other mode is about to replace.
        labels = {**(self._state.values() if known.namespace else {}), **published.labels}
        self.past.grace.limit_to(labels)
        kept = {name: label for name, label in report.labels.items() if report.is_kept(name)}
        for name, value in labels.items():
            if name in report.labels:
                kept[name] = Label(value, report.labels[name].origin)
            elif name not in known.labels:
                kept[name] = unrecorded(name, value)
        self.past = self.past._replace(labels=kept)
        return True

    def _publish(self, publisher: Publisher, report: Report, began: float) -> None:
        before = self._state.labels
        writes = publisher.writes
        values = self._metrics.values
        self._state = publisher.publish(report, self._state)
        if publisher.writes > writes:
            self._metrics.observe_latency(time.monotonic() - min(began, self._unpublished_since))
        if publisher.writes > writes or not values["in_sync"]:
            values["last_success_timestamp_seconds"] = round(time.time(), 3)
        self._save(durable=False)
        values["in_sync"] = 1
        values["repairs_total"] += len(publisher.repaired)
        if self._retry_at < math.inf:
            self._journal.say("Publishing works now.")
        self._backoff.reset()
        self._retry_at = self._unpublished_since = math.inf
        self._journal.say_once("publish", _left_out(self._state.left_out))
        changes = _changes(before, self._state, publisher.repaired)
        if changes:
            self._journal.say(f"Published {_listed(changes)}")
        if publisher.repaired:
            self._journal.say(f"Restored {_listed(publisher.repaired)}, which someone had changed or removed.")

    def _fail(self, error: Exception) -> None:
        self._retry_at = time.monotonic() + self._backoff.next(error)
        self._metrics.values["in_sync"] = 0
        self._metrics.values["publish_errors_total"] += 1
        self._journal.say_once("publish", [f"Cannot publish, and will keep trying. {error}"])

    def _save(self, durable: bool) -> None:
        self._state = self._state._replace(holds=self.past.grace.stored())
        if self._state == self._saved and not durable:
            return
        self._is_flushed = False
        try:
            stored.save(self._state_dir, self._state, durable)
        except OSError as error:
            self._journal.say_once("state", [f"Cannot save the state in {self._state_dir}: {error.strerror}."])
            return
        self._saved = self._state
        self._is_flushed = durable
        self._journal.say_once("state", [])

    def _report(self, report: Report) -> None:
        noisy = self._limit.warnings()
        self._journal.say_once("discovery", report.warnings + noisy)
        new = {name: until for name, until in report.held.items() if name not in self._held}
        # The removal that ends a short hold gets a line a moment later anyway.
        seconds = max(new.values(), default=-math.inf) - time.monotonic()
        if 1 < seconds < math.inf:
            self._journal.say(f"Holding for up to {seconds:.0f} s, in case they come back: {_listed(sorted(new))}")
        self._held = report.held
        self._metrics.values.update(
            labels=len(self._state.labels),
            files_open=report.open_files,
            files_throttled=len(noisy),
            labels_held=len(report.held),
            labels_rejected=len(report.rejected) + len(self._state.left_out),
        )


def _changes(before: dict[str, Label], after: stored.State, repaired: Collection[str]) -> list[str]:
    """List the changes to the labels as `kubectl label` spells them, without those that were only repaired."""
    new = [(name, label.value) for name, label in after.labels.items() if label != before.get(name)]
    return [
        kinds.pair(name, value)
        for name, value in sorted(new)
        if name not in repaired and (name not in before or before[name].value != value)
    ] + [f"{name}-" for name in before if name not in after.labels and name not in after.left_out]


def _listed(words: list[str]) -> str:
    more = len(words) - _LONGEST_LIST
    return " ".join(words[:_LONGEST_LIST]) + (f" and {more} more" if more > 0 else "")


def _left_out(reasons: dict[str, str]) -> list[str]:
    """Return one line for each reason why labels are left out, with the names of those labels."""
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    return [
        f"The {' '.join(kinds.split(first))} is left out: {why}." + (f" So are {_listed(others)}." if others else "")
        for why, (first, *others) in names.items()
    ]
