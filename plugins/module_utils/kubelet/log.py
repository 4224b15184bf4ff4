"""The kubelet's own account of what went wrong."""

from __future__ import annotations

import contextlib
import os
import re
import time

from ..host.root import Root
from ..host.systemd import Systemd
from . import rancher
from .layout import Layout

_FATAL = re.compile(
    r'"command failed"|^Error: |^F\d{4} |^panic: |"Failed to start |"Failed to listen '
    r"|level=fatal|[Kk]ubelet exited: fail"
)
_MOST_BYTES = 2**20
_LONGEST_LINE = 1000


class Log:
    """What the kubelet logs from now on, or from an earlier time of the monotonic clock."""

    def __init__(self, root: Root, systemd: Systemd, layout: Layout, since: float | None = None) -> None:
        self._systemd = systemd
        self._unit = layout.unit
        self._since = time.monotonic() if since is None else since
        file = rancher.log_file(root, layout.name, layout.unit) if layout.is_rancher else None
        self._file = root.path(file) if file else ""
        self._offset = os.path.getsize(self._file) if os.path.isfile(self._file) and since is None else 0

    def lines(self) -> list[str]:
        return self._in_file() + self._systemd.journal(self._unit, self._since)

    def reason(self) -> str:
        """Return a sentence on why the kubelet last stopped."""
        line = fatal_line(self.lines())
        return f"It said: {line}" if line else f"See `journalctl -u {self._unit}`."

    def _in_file(self) -> list[str]:
        with contextlib.suppress(OSError), open(self._file, "rb") as stream:
            size = stream.seek(0, os.SEEK_END)
            # A file that has shrunk was rotated.
            stream.seek(max(self._offset if self._offset <= size else 0, size - _MOST_BYTES))
            return stream.read().decode("utf-8", "replace").splitlines()
        return []


def fatal_line(lines: list[str]) -> str:
    return shortened(next((line for line in reversed(lines) if _FATAL.search(line)), ""))


def shortened(line: str) -> str:
    # A validation error ends with a dump of the whole config, secrets included.
    line = line.partition(", path: &")[0]
    # Each program on the way has quoted the error of the one before.
    line = re.sub(r'\\+"', '"', line)
    return re.sub(r"^[EF]\d{4} [\d:.]+ +\d+ \S+\] ", "", line)[:_LONGEST_LINE]
