"""The worker's main thread: sleep until something may have changed, then run a pass.

Events only wake the loop. Each pass reads the present state and an event that arrives meanwhile
causes another pass, so the last change of a burst cannot be lost.
"""

from __future__ import annotations

import math
import os
import random
import select
import threading
import time

from ....host.lock import is_changing
from ....host.root import Root
from ....kubelet.started import Tracker
from ...label_files import trust
from ..output.exporter import Exporter
from ..output.journal import Journal, notify, watchdog_interval
from ..output.metrics import Metrics
from ..publish.labeller import Labeller
from .alarm import Alarm
from .cluster_rules import ClusterRules
from .hotplug import Hotplug
from .inotify import Watch
from .process_end import ProcessEnd

# How often to look at what gives no event, such as a kubelet that starts.
_TICK = 1.0
# Chores follow whatever has happened. While nothing does, they only catch rare things, such as a new parent folder.
_CALM_CHORES = 10.0
# One device brings many events, and its files are there only after the last.
_PLUG_PAUSE = 0.1
# At boot the kubelet waits for the first pass, but no longer than this.
_LONGEST_START = 10.0


class Loop:
    def __init__(
        self,
        root: Root,
        tracker: Tracker,
        labeller: Labeller,
        cluster: ClusterRules,
        exporter: Exporter,
        journal: Journal,
        metrics: Metrics,
    ) -> None:
        self._root = root
        self._tracker = tracker
        self._labeller = labeller
        self._cluster = cluster
        self._exporter = exporter
        self._journal = journal
        self._metrics = metrics
        self._collector = labeller.collector
        self._publisher = labeller.publisher
        self._poller = select.poll()
        self._kubelets_end = ProcessEnd(self._poller)
        self._watch = Watch()
        self._hotplug = Hotplug(root)
        # The kernel raises POLLPRI on this for every swapon and swapoff.
        self._swaps = os.open(root.path("/proc/swaps"), os.O_RDONLY) if root.exists("/proc/swaps") else -1
        self._plugged: set[str] = set()
        self._busy_pause = self._tick_at = self._chores_at = self._rescan_at = self._alive_at = 0.0
        self._reread_at = self._plug_at = self._expiry = math.inf
        self._last_expiry = -math.inf

    def run(self, sleep_interval: float, alarm: Alarm, status: str) -> set[int]:
        """Work until signals arrive, and return them."""
        plugs = self._hotplug.channel.fileno() if self._hotplug.channel else -1
        for descriptor in (alarm.reading, self._watch.descriptor, plugs, self._swaps):
            if descriptor >= 0:
                self._poller.register(descriptor, select.POLLPRI if descriptor == self._swaps else select.POLLIN)
        self._journal.say(f"Watching {self._collector.label_files.path}.")
        # At boot the kubelet waits for this, so the last boot's labels are gone before the Node is Ready.
        impatience = threading.Timer(_LONGEST_START, notify, ["READY=1"])
        impatience.daemon = True
        impatience.start()
        self._round(set(), sleep_interval)
        impatience.cancel()
        notify(f"READY=1\nSTATUS={status}")
        while True:
            wake_at = min(self._tick_at, self._rescan_at, self._reread_at, self._plug_at, self._labeller.due)
            seconds = min(wake_at - time.monotonic(), self._expiry - time.time())
            ready = {descriptor for descriptor, dummy in self._poller.poll(math.ceil(max(0, seconds) * 1000))}
            signals = alarm.signals() if alarm.reading in ready else set()
            if signals:
                return signals
            if plugs in ready:
                self._note_plugs()
            self._round(ready, sleep_interval)

    def close(self) -> None:
        self._labeller.flush()
        for part in (self._publisher, self._cluster, self._kubelets_end, self._watch, self._hotplug, self._exporter):
            if part:
                part.close()
        if self._swaps >= 0:
            os.close(self._swaps)

    def _round(self, ready: set[int], sleep_interval: float) -> None:
        now = time.monotonic()
        # The date may also be set back, to before an expiry.
        stale = now >= min(self._labeller.due, self._reread_at) or not self._last_expiry <= time.time() < self._expiry
        stale |= self._cluster.has_news()
        if self._watch.descriptor in ready and self._watch.drain():
            stale = True
            self._busy_pause = 0
        if self._publisher:
            stale |= self._publisher.has_news()
        has_chores = False
        if ready:
            self._tick_at = min(self._tick_at, now + _TICK)
        if self._kubelets_end.descriptor in ready:
            self._kubelets_end.close()
            self._tick_at = now
        if now >= self._tick_at or self._swaps in ready:
            self._tick_at = now + _TICK
            stale |= self._watch.look_at_open_files()
            has_chores = self._tracker.poll() or self._swaps in ready or now >= self._chores_at
        if has_chores:
            stale |= self._look_around(now)
        if now >= self._plug_at:
            stale |= self._collector.scanner.scan(*self._plugged)
            self._plugged = set()
            self._plug_at = math.inf
        if now >= self._rescan_at:
            # Nodes that were started together drift apart.
            stale = True
            self._rescan_at = now + sleep_interval * random.uniform(0.9, 1)
            self._rescan()
        if stale:
            self._pass()
            self._chores_at = now
            self._tick_at = min(self._tick_at, now + _TICK)
        if has_chores:
            self._housekeeping()
            self._rest()

    def _rest(self) -> None:
        """While everything gives events, sleep until the next chores."""
        self._kubelets_end.follow(self._tracker.settled_pid if self._root.folder == "/" else None)
        depends_on_date = self._expiry < math.inf or self._last_expiry > -math.inf
        if self._kubelets_end.descriptor >= 0 and not (depends_on_date or self._watch.being_written):
            self._tick_at = max(self._tick_at, self._chores_at)

    def _look_around(self, now: float) -> bool:
        # What a change of ours does counts only once it is over, and that gives no event.
        gets_events = self._hotplug.channel and self._watch.is_complete and not is_changing(self._root)
        self._chores_at = now + (min(_CALM_CHORES, watchdog_interval()) if gets_events else 0)
        self._note_plugs()
        swap_changed = self._collector.scanner.scan("memory.swap")
        return self._cover() or not self._watch.is_complete or swap_changed

    def _note_plugs(self) -> None:
        self._plugged |= self._hotplug.changed()
        if self._plugged:
            self._plug_at = min(self._plug_at, time.monotonic() + _PLUG_PAUSE)

    def _housekeeping(self) -> None:
        journal = self._journal
        self._labeller.flush()
        self._cluster.save()
        journal.say_once("inotify", [self._watch.fault] if self._watch.fault else [])
        # While publishing fails too, that says it all.
        faults = self._publisher.problems() if self._publisher and self._metrics.values["in_sync"] else []
        journal.say_once("watch", [f"Cannot watch for changes by others. {fault}" for fault in faults])
        journal.say_once("rules", self._cluster.problems() if self._metrics.values["in_sync"] else [])
        self._metrics.values["problems"] = journal.count("discovery", "inotify", "rules", "state", "trust", "watch")
        journal.say_once("metrics", self._exporter.update())
        if time.monotonic() >= self._alive_at:
            self._alive_at = time.monotonic() + watchdog_interval()
            notify("WATCHDOG=1")

    def _cover(self) -> bool:
        labels = self._collector.label_files
        rules = self._collector.rule_files
        return self._watch.cover(labels.folders + rules.folders, labels.links + rules.links)

    def _rescan(self) -> None:
        self._collector.scanner.scan()
        self._watch.being_written.clear()
        self._watch.lose_track()
        if self._watch.descriptor < 0:
            self._watch = Watch()
            if self._watch.descriptor >= 0:
                self._poller.register(self._watch.descriptor, select.POLLIN)
        if self._publisher:
            self._publisher.forget()
        self._journal.say_once("trust", trust.warnings(self._collector.label_files.path))

    def _pass(self) -> None:
        self._labeller.past.grace.withdraw(self._watch.withdrawals)
        self._watch.withdrawals.clear()
        report = self._labeller.run(self._watch.being_written, self._watch.take_touched())
        self._last_expiry = report.last_expiry
        self._expiry = report.next_expiry
        # The close event comes a moment before the kernel counts the writer as gone.
        self._busy_pause = min(max(self._busy_pause * 2, 0.001), _TICK) if report.busy else 0
        self._reread_at = min(time.monotonic() + self._busy_pause if report.busy else math.inf, report.next_release)
        if self._cover():
            self._reread_at = time.monotonic()
