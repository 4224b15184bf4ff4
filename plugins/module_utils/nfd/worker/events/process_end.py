"""Learn from the kernel when a process ends, so that it need not be looked at each second."""

from __future__ import annotations

import contextlib
import os
import select


class ProcessEnd:
    def __init__(self, poller: select.poll) -> None:
        self._poller = poller
        self._pid: int | None = None
        self.descriptor = -1
        """It is -1 with no process, before Linux 5.3, and before Python 3.9."""

    def follow(self, pid: int | None) -> None:
        if pid == self._pid:
            return
        self.close()
        self._pid = pid
        with contextlib.suppress(OSError, AttributeError):
            if pid:
                self.descriptor = os.pidfd_open(pid)
                self._poller.register(self.descriptor, select.POLLIN)

    def close(self) -> None:
        if self.descriptor >= 0:
            self._poller.unregister(self.descriptor)
            os.close(self.descriptor)
        self.descriptor = -1
