"""Wake the worker's loop from another thread, or with a signal."""

from __future__ import annotations

import contextlib
import os
import signal

_HEEDED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class Alarm:
    def __init__(self) -> None:
        self.reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def listen_for_signals(self) -> None:
        signal.set_wakeup_fd(self._writing)
        for number in _HEEDED:
            signal.signal(number, lambda *dummy: None)

    def ring(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._writing, b"\0")

    def signals(self) -> set[int]:
        return set(os.read(self.reading, 1 << 16)) & _HEEDED
