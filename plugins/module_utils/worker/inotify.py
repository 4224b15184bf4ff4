"""Learn from the kernel when features.d has something new to read."""

from __future__ import annotations

import ctypes
import os
import struct

from ..labels.file_format import is_ignored

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _OVERFLOW, _ONLYDIR = 0x400, 0x800, 0x4000, 0x1000000
_FINISHED = _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _DELETE
_MASK = _FINISHED | _MODIFY | _ATTRIB | _CREATE | _DELETE_SELF | _MOVE_SELF | _ONLYDIR
_EVENT = struct.Struct("iIII")


class FolderWatch:
    def __init__(self, path: str) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._path = path
        self._watch: int = -1
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.being_written: set[str] = set()

    @property
    def is_watching(self) -> bool:
        return self._watch >= 0

    def attach(self) -> bool:
        """Watch the folder that the path names now. Return whether that is another one than before."""
        previous = self._watch
        self._watch = int(self._libc.inotify_add_watch(self.descriptor, os.fsencode(self._path), _MASK))
        if self._watch != previous:
            self._libc.inotify_rm_watch(self.descriptor, previous)
            self.being_written.clear()
        return self._watch != previous

    def drain(self) -> bool:
        """Take the waiting events, and return whether the folder is worth reading again."""
        try:
            data = os.read(self.descriptor, 1 << 18)
        except BlockingIOError:
            return False
        worth_reading, at = False, 0
        while at < len(data):
            dummy, mask, dummy, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
            # A ConfigMap volume changes all its files at once by renaming `..data`.
            if is_ignored(name) and name != "..data":
                continue
            if mask & _MODIFY:
                self.being_written.add(name)
                continue
            worth_reading = True
            if mask & _FINISHED:
                self.being_written.discard(name)
            elif mask & _OVERFLOW:
                self.being_written.clear()
            elif mask & (_DELETE_SELF | _MOVE_SELF):
                self.attach()
        return worth_reading
