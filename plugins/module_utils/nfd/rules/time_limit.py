"""Stop a call that takes too much of the CPU. Python's regular expressions can take for ever, where Go's cannot."""

from __future__ import annotations

import signal
import threading
from typing import Callable, TypeVar

from ...host.errors import ProvisionError

SECONDS = 0.5
T = TypeVar("T")


class TooSlowError(ProvisionError):
    def __init__(self, message: str = "It takes too long, and was stopped. Make it simpler.") -> None:
        super().__init__(message)


def limited(call: Callable[[], T], seconds: float = SECONDS) -> T:
    """Run `call`, and raise TooSlowError once it has used `seconds` of CPU time.

    Inside another such call, the outer limit holds. Only the main thread gets signals, so other threads have no limit.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
        return call()
    # The handler stays, because a signal may still be on its way when the call ends.
    signal.signal(signal.SIGVTALRM, _stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return call()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _stop(*dummy: object) -> None:
    raise TooSlowError
