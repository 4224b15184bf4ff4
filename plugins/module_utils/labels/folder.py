"""Reading features.d without ever taking in a half-written file."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import stat
import time
from typing import Collection, NamedTuple

from .file_format import MAX_SIZE, Parsed, is_ignored, parse

FEATURES_DIR = "/etc/kubernetes/node-feature-discovery/features.d"
# File times move in steps. A file this new could change again with nothing in its stat to show it.
_RACY_SECONDS = 2


class Contents(NamedTuple):
    files: dict[str, Parsed]
    """In name order. A file that is busy or failed has what it last held, if we ever read it."""
    busy: set[str]
    failed: dict[str, str]


class _BusyError(Exception):
    """A writer has the file open."""


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._known: dict[str, tuple[object, Parsed]] = {}

    def read(self, being_written: Collection[str] = ()) -> Contents:
        """Read what has changed. `being_written` is heeded where the file system cannot tell us itself."""
        try:
            names = sorted(name for name in os.listdir(self.path) if not is_ignored(name))
        except FileNotFoundError:
            names = []
        busy, failed, known = set(), {}, {}
        for name in names:
            try:
                known[name] = self._read(name, name in being_written)
                continue
            except FileNotFoundError:
                continue
            except _BusyError:
                busy.add(name)
            except OSError as error:
                failed[name] = error.strerror or str(error)
            if name in self._known:
                known[name] = self._known[name]
        self._known = known
        return Contents({name: parsed for name, (dummy, parsed) in known.items()}, busy, failed)

    def _read(self, name: str, seen_writing: bool) -> tuple[object, Parsed]:
        path = os.path.join(self.path, name)
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            return None, Parsed([], [])
        signature = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        if name in self._known and self._known[name][0] == signature:
            return self._known[name]
        trusted = time.time() - found.st_ctime > _RACY_SECONDS
        content = _read_if_closed(path, seen_writing)
        if len(content) > MAX_SIZE:
            parsed = Parsed([], [(1, f"The file is larger than {MAX_SIZE} bytes, so it is ignored. Split it.")])
        else:
            parsed = parse(content)
        return signature if trusted else None, parsed


def _read_if_closed(path: str, seen_writing: bool) -> bytes:
    """Read under a read lease.

    The kernel refuses one while any process has the file open for writing, and makes new writers wait
    until we let go. Events cannot promise that: the next writer may have emptied the file already.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        # A waiting writer signals the holder. The usual SIGIO would end us, while SIGURG is ignored.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            raise _BusyError from None
        except OSError:
            if seen_writing:
                raise _BusyError from None
        return os.read(descriptor, MAX_SIZE + 1)
    finally:
        os.close(descriptor)
