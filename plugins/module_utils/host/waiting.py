"""Waiting for something to happen, with a time limit."""

from __future__ import annotations

import time
from typing import Callable, TypeVar

T = TypeVar("T")


def until(probe: Callable[[], T], timeout: float, interval: float = 0.2, is_done: Callable[[T], bool] = bool) -> T:
    """Call `probe` until it gives a true value or the seconds are up, and return the last value that it gave."""
    deadline = time.monotonic() + timeout
    while True:
        value = probe()
        if is_done(value) or time.monotonic() >= deadline:
            return value
        time.sleep(interval)


def until_no_fault(find_fault: Callable[[], T], timeout: float, interval: float = 1) -> T:
    """Call `find_fault` until it finds none. Return the fault that it still finds when the seconds are up."""
    return until(find_fault, timeout, interval, is_done=lambda fault: not fault)
