"""Run jobs side by side, so that no thread is left over and the same faults always give the same error."""

from __future__ import annotations

import contextlib
import threading
from concurrent.futures import Future
from typing import Callable, Generic, Sequence, TypeVar

T = TypeVar("T")


class CancelledError(Exception):
    """Nobody needs the job's result any more."""


class Cancellation:
    """Asks a job to end early. Cancelling a `parent` also cancels the jobs that its job has started."""

    def __init__(self, parent: Cancellation | None = None) -> None:
        self._parent = parent
        self._event = threading.Event()

    def cancel(self) -> None:
        self._event.set()

    def check(self) -> None:
        """Raise if the job is to end. A job calls this between any two waits."""
        if self._parent:
            self._parent.check()
        if self._event.is_set():
            raise CancelledError


class Task(Generic[T]):
    """Starts a job in a thread of its own, if it can. A sysctl such as kernel.threads-max may let none start."""

    def __init__(self, job: Callable[[Cancellation], T], parent: Cancellation | None = None) -> None:
        self._job = job
        self._cancellation = Cancellation(parent)
        self._outcome: Future[T] = Future()
        self._thread = threading.Thread(target=self._run)
        self.has_thread = False
        with contextlib.suppress(RuntimeError):
            self._thread.start()
            self.has_thread = True

    def result(self) -> T:
        """Wait for the job, and return or raise what it did. A job with no thread runs now."""
        if not self.has_thread:
            return self._job(self._cancellation)
        return self._outcome.result()

    def cancel(self) -> None:
        self._cancellation.cancel()

    def join(self) -> None:
        if self.has_thread:
            self._thread.join()

    def _run(self) -> None:
        try:
            self._outcome.set_result(self._job(self._cancellation))
        except BaseException as error:
            self._outcome.set_exception(error)


def side_by_side(jobs: Sequence[Callable[[Cancellation], T]], parent: Cancellation | None = None) -> list[T]:
    """Run the jobs at once, and return their results in order. Raise the error of the first in that order that fails.

    Every thread has ended by then.
    """
    tasks = [Task(job, parent) for job in jobs]
    try:
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            task.join()
