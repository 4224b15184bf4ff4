"""The worker's one thread: sleep until something may have changed, read all of it, publish.

Events only wake the loop. Each pass reads the present state and an event that arrives meanwhile
causes another pass, so the last change of a burst cannot be lost.
"""

from __future__ import annotations

import math
import os
import random
import select
import socket
import time
from typing import Callable

from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet.started import Tracker
from ..labels.collector import Collector
from ..labels.report import Label, Report
from . import state as stored
from .inotify import Watch
from .publisher import NodePublisher

# How often to look at what gives no event: the kubelet's process, and the parents of watched folders.
_TICK = 1.0
# Finding a kubelet walks all of /proc, so a machine that has long had none is searched less often.
_PATIENCE, _SLOW_SEARCH = 60, 10
_FIRST_RETRY, _LAST_RETRY = 0.05, 5.0


class Worker:
    def __init__(
        self,
        root: Root,
        state_dir: str,
        tracker: Tracker,
        collector: Collector,
        publisher: NodePublisher | None,
        log: Callable[[str], None],
    ) -> None:
        self._root, self._state_dir, self._log = root, state_dir, log
        self._tracker, self._collector, self._publisher = tracker, collector, publisher
        self._watch = Watch()
        self._state = stored.load(state_dir)
        self._last_good = self._state.labels
        self._said: dict[str, set[str]] = {}
        self._kubelet_seen, self._kubelet_sought = time.monotonic(), -math.inf
        self._retry_pause = self._busy_pause = 0.0
        self._retry_at = self._reread_at = self._expiry = math.inf

    def run(self, sleep_interval: float, stop: int) -> None:
        """Work until the descriptor `stop` can be read."""
        poller = self._poller(stop)
        tick_at = rescan_at = time.monotonic()
        self._log(f"Watching {self._collector.label_files.path}.")
        starting = True
        while True:
            wake_at = min(tick_at, rescan_at, self._retry_at, self._reread_at)
            seconds = min(wake_at - time.monotonic(), self._expiry - time.time())
            ready = {descriptor for descriptor, dummy in poller.poll(math.ceil(max(0, seconds) * 1000))}
            if stop in ready:
                return
            now = time.monotonic()
            stale = now >= min(self._retry_at, self._reread_at) or time.time() >= self._expiry
            if self._watch.descriptor in ready and self._watch.drain():
                stale, self._busy_pause = True, 0
            if now >= tick_at or ready - {self._watch.descriptor}:
                tick_at = now + _TICK
                stale |= self._tick(now)
            if now >= rescan_at:
                stale, rescan_at = True, now + sleep_interval
                self._rescan()
            if stale:
                self._pass()
            if starting:
                # At boot the kubelet waits for this, so the last boot's labels are gone before the Node is Ready.
                _notify_systemd("READY=1")
                starting = False

    def _poller(self, stop: int) -> select.poll:
        poller = select.poll()
        poller.register(stop, select.POLLIN)
        if self._watch.descriptor >= 0:
            poller.register(self._watch.descriptor, select.POLLIN)
        else:
            self._log(
                "inotify is not available, so label files are read once a second. Raise fs.inotify.max_user_instances."
            )
        if self._root.exists("/proc/swaps"):
            # The kernel raises this on every swapon and swapoff.
            poller.register(os.open(self._root.path("/proc/swaps"), os.O_RDONLY), select.POLLPRI)
        return poller

    def _tick(self, now: float) -> bool:
        if now - self._kubelet_seen < _PATIENCE or now - self._kubelet_sought >= _SLOW_SEARCH:
            self._kubelet_sought = now
            if self._tracker.poll():
                self._kubelet_seen = now
        swap_changed = self._collector.scanner.scan("memory.swap")
        return self._cover() or not self._watch.is_complete or swap_changed

    def _cover(self) -> bool:
        labels, rules = self._collector.label_files, self._collector.rule_files
        return self._watch.cover(labels.folders + rules.folders, labels.links + rules.links)

    def _rescan(self) -> None:
        self._collector.scanner.scan()
        self._watch.being_written.clear()
        if self._publisher:
            self._publisher.forget_node()

    def _pass(self) -> None:
        report = self._collector.report(self._watch.being_written)
        report.keep_last_good(self._last_good)
        self._last_good, self._expiry = report.labels, report.next_expiry
        # The close event comes a moment before the kernel counts the writer as gone.
        self._busy_pause = min(max(self._busy_pause * 2, 0.001), _TICK) if report.busy else 0
        self._reread_at = time.monotonic() + self._busy_pause if report.busy else math.inf
        if self._publisher and (self._retry_at == math.inf or time.monotonic() >= self._retry_at):
            self._publish(self._publisher, report)
        self._say_once("discovery", report.warnings)
        if self._cover():
            self._reread_at = time.monotonic()

    def _publish(self, publisher: NodePublisher, report: Report) -> None:
        try:
            state = publisher.publish(report.labels, self._state)
        except (ProvisionError, OSError) as error:
            self._retry_pause = min(max(self._retry_pause * 2, _FIRST_RETRY), _LAST_RETRY)
            self._retry_at = time.monotonic() + self._retry_pause * random.uniform(0.5, 1)
            self._say_once("publish", [f"Cannot publish, and will keep trying. {error}"])
            return
        if self._retry_pause:
            self._log("Publishing works now.")
        self._retry_pause, self._retry_at = 0, math.inf
        self._say_once("publish", [f"The label {name} is left out: {why}." for name, why in state.left_out.items()])
        if state != self._state:
            changes = _describe(self._state.labels, state.labels)
            self._state = state
            self._say_once("state", self._save())
            if changes:
                self._log(f"Published {changes}")

    def _save(self) -> list[str]:
        try:
            stored.save(self._state_dir, self._state)
        except OSError as error:
            return [f"Cannot save the state in {self._state_dir}: {error.strerror}."]
        return []

    def _say_once(self, topic: str, messages: list[str]) -> None:
        """Log a problem when it begins, not for as long as it lasts."""
        for message in messages:
            if message not in self._said.get(topic, ()):
                self._log(message)
        self._said[topic] = set(messages)


def _describe(before: dict[str, Label], after: dict[str, Label]) -> str:
    changed = [name for name in after if name not in before or before[name].value != after[name].value]
    return " ".join(
        [*(f"{name}={after[name].value}" for name in changed), *(f"{name}-" for name in before if name not in after)]
    )


def _notify_systemd(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
