"""Learn from the kernel when a folder, or a file that it links to, has something new to read."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from typing import Iterable, Iterator

from ...label_files import withdrawal
from ...label_files.file_format import is_ignored

_MODIFY = 0x2
_ATTRIB = 0x4
_CLOSE_WRITE = 0x8
_MOVED_FROM = 0x40
_MOVED_TO = 0x80
_CREATE = 0x100
_DELETE = 0x200
_DELETE_SELF = 0x400
_MOVE_SELF = 0x800
_OVERFLOW = 0x4000
_IGNORED = 0x8000
_ONLYDIR = 0x1000000
_FINISHED = _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _DELETE
_MASK = _FINISHED | _MODIFY | _ATTRIB | _CREATE | _DELETE_SELF | _MOVE_SELF | _ONLYDIR
_EVENT = struct.Struct("iIII")
_EVERY_FILE = "/"
_USED_UP = "inotify is used up, so label files are read once a second. Raise the limits in fs.inotify."


class Watch:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._watches: dict[int, tuple[str, set[str]]] = {}
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.being_written: set[str] = set()
        self.withdrawals: set[str] = set()
        self.is_complete = False
        """False if the kernel refused a watch, so that some changes give no event."""
        self.fault = ""
        self._touched: set[str] | None = None
        self._looked_at: set[str] = set()

    def take_touched(self) -> set[str] | None:
        """Return the path of every file that may have changed since the last call, or None if any may have."""
        touched = self._touched
        self._touched = set()
        return touched if self.is_complete else None

    def lose_track(self) -> None:
        self._touched = None

    def look_at_open_files(self) -> bool:
        """Return whether a file is open for writing that has not been looked at, and count it as looked at.

        A file that stays open gives no further event.
        """
        new = self.being_written - self._looked_at
        self._looked_at = set(self.being_written)
        return bool(new)

    def cover(self, folders: Iterable[str], links: Iterable[str]) -> bool:
        """Watch exactly these folders and links.

        Return whether a watch is new, since a change before it gave no event.
        """
        wanted: list[tuple[str, str]] = []
        for folder in folders:
            wanted += [(folder, _EVERY_FILE)] if os.path.isdir(folder) else _steps(folder)
        wanted += [step for link in links for step in _steps(link)]
        self.fault = ""
        numbers = {folder: self._add(folder) for folder in dict(wanted)}
        watches: dict[int, tuple[str, set[str]]] = {}
        for folder, name in wanted:
            watches.setdefault(numbers[folder], (folder, set()))[1].add(name)
        self.is_complete = watches.pop(-1, None) is None
        for number in set(self._watches) - set(watches):
            self._libc.inotify_rm_watch(self.descriptor, number)
        previous = self._watches
        self._watches = watches
        is_new = any(
            number not in previous or not names <= previous[number][1] for number, (dummy, names) in watches.items()
        )
        if is_new or not self.is_complete:
            self.lose_track()
        return is_new

    def _add(self, folder: str) -> int:
        number: int = self._libc.inotify_add_watch(self.descriptor, os.fsencode(folder), _MASK)
        cause = ctypes.get_errno()
        if number < 0 and (self.descriptor < 0 or cause in (errno.ENOSPC, errno.ENOMEM)):
            self.fault = _USED_UP
        elif number < 0:
            self.fault = f"Cannot watch {folder}, so it is read once a second: {os.strerror(cause)}."
        return number

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)

    def drain(self) -> bool:
        """Take the waiting events, and return whether there is anything to read again."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return False
        worth_reading = False
        at = 0
        while at < len(data):
            number, mask, dummy, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
            folder, names = self._watches.get(number, ("", set()))
            if mask & _OVERFLOW:
                self.being_written.clear()
                self.lose_track()
                worth_reading = True
            elif mask & (_DELETE_SELF | _MOVE_SELF | _IGNORED):
                self.lose_track()
                worth_reading |= bool(names)
            elif name.startswith(withdrawal.PREFIX):
                self.withdrawals.add(name)
                worth_reading = True
            elif name in names or (_EVERY_FILE in names and not is_ignored(name)):
                worth_reading |= self._note(os.path.join(folder, name), mask, leads_elsewhere=name in names)
        return worth_reading

    def _note(self, path: str, mask: int, leads_elsewhere: bool) -> bool:
        """Note an event on a file, and return whether the file can be read now."""
        if leads_elsewhere:
            self.lose_track()
        elif self._touched is not None:
            self._touched.add(path)
        if mask & _MODIFY:
            self.being_written.add(path)
        elif mask & _FINISHED:
            self.being_written.discard(path)
            self._looked_at.discard(path)
        return not mask & _MODIFY


def _steps(path: str) -> Iterator[tuple[str, str]]:
    """Yield each folder and name that decides what `path` is: its links, and its end or first missing part."""
    folder = "/"
    rest = os.path.abspath(path).split("/")
    links = 0
    while rest and links < 40:
        name = rest.pop(0)
        step = os.path.normpath(os.path.join(folder, name))
        try:
            target = os.readlink(step)
        except OSError:
            if not rest or not os.path.isdir(step):
                yield folder, name
                return
            folder = step
            continue
        yield folder, name
        folder = "/" if target.startswith("/") else folder
        rest = target.split("/") + rest
        links = links + 1
