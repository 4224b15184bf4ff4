"""Try the test pod while a new kubelet is being watched, so that the proof need not wait for it afterwards.

This is only a shortcut. If it does not pass, the proof tries a pod in its own stage, and only that can fail a change.
"""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator

from .pod import Pods
from .rounds import Check, Faults
from .threads import Task


class HeadStart:
    """The proof offers its check here, and the kubelet's restart runs it."""

    def __init__(self) -> None:
        self._prepare: Callable[[], Check | None] | None = None
        self._pods: Pods | None = None
        self._task: Task[Faults] | None = None
        self._found: Faults = {}

    def offer(self, prepare: Callable[[], Check | None], pods: Pods) -> None:
        """Have the next watch make the check that `prepare` returns.

        `prepare` itself runs in the main thread, so it may use the shared API connection.
        """
        self._prepare = prepare
        self._pods = pods

    @contextlib.contextmanager
    def during_watch(self) -> Iterator[Callable[[], None]]:
        """Give a function that starts the check. Wait for the check at the end, or cancel it if the watch fails."""
        try:
            yield self._start
            if self._task and self._task.has_thread:
                # The proof's own try will report whatever has gone wrong.
                with contextlib.suppress(Exception):
                    self._found = self._task.result()
        finally:
            if self._task:
                self._task.cancel()
                self._task.join()

    def take_result(self) -> Faults:
        """Return what the check found, or nothing if it did not pass. A later round gets nothing."""
        found, self._found = self._found, {}
        return found

    def wait_until_gone(self) -> None:
        """Wait for the pod to go, if one was tried. If the kubelet has died, the one that the undo starts ends it."""
        if self._task and self._pods:
            self._pods.wait_until_gone()

    def _start(self) -> None:
        """Start the check at the first call, and do nothing at later ones."""
        prepare, self._prepare = self._prepare, None
        if not prepare:
            return
        # An error here is not the kubelet's. The proof meets it again, and reports it.
        with contextlib.suppress(Exception):
            check = prepare()
            self._task = Task(check) if check else None
