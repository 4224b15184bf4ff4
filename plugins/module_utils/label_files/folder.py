"""Reading a folder of files that others write, without ever taking in a half-written one."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import stat
import time
from typing import Callable, Collection, Generic, TypeVar

from ..host.errors import ProvisionError
from .file_format import is_ignored

FEATURES_DIR = "/etc/kubernetes/node-feature-discovery/features.d"
MAX_FILES = 5000
MAX_BYTES = 4 << 20
# File times move in steps. A file this new could change again with nothing in its stat to show it.
_RACY_SECONDS = 2

T = TypeVar("T")


class _BusyError(Exception):
    """A writer has the file open."""


class Folder(Generic[T]):
    """After `read`, the attributes say what the folder holds, by each file's path below it."""

    def __init__(self, path: str, parse: Callable[[bytes], T], max_size: int, subfolders: bool = False) -> None:
        self.path = path
        self._parse = parse
        self._max_size = max_size
        self._subfolders = subfolders
        self._signatures: dict[str, object] = {}
        self.files: dict[str, T] = {}
        """In name order. A file that is busy or failed has what it last held, if we ever read it."""
        self.busy: set[str] = set()
        self.failed: dict[str, str] = {}
        self.is_steady = True
        """False if files kept being replaced while we read, so that `files` may mix two moments."""
        self.folders: list[str] = [path]
        self.links: list[str] = []

    def read(self, being_written: Collection[str] = ()) -> None:
        """Read what has changed. `being_written` is heeded where the file system cannot tell us itself."""
        listing = self._list()
        # A label that moves between files while we read them would seem gone.
        for dummy in range(3):
            self._read_files(list(listing), being_written)
            before = listing
            listing = self._list()
            self.is_steady = listing == before
            if self.is_steady:
                break

    def unknown(self) -> set[str]:
        """Name the files whose content we have never seen."""
        return {*self.busy, *self.failed} - set(self.files)

    def _list(self) -> dict[str, object]:
        """Return the files in order, each with something that differs once it has been replaced."""
        found: dict[str, object] = {}
        self.folders = []
        self.links = []
        pending = [""]
        while pending:
            below = pending.pop()
            self.folders.append(os.path.join(self.path, below) if below else self.path)
            with contextlib.suppress(FileNotFoundError), os.scandir(self.folders[-1]) as entries:
                for entry in (entry for entry in entries if not is_ignored(entry.name)):
                    if entry.is_symlink():
                        self.links.append(entry.path)
                        found[below + entry.name] = _target_identity(entry.path)
                    elif self._subfolders and not below and entry.is_dir():
                        pending.append(f"{entry.name}/")
                    else:
                        found[below + entry.name] = entry.inode()
                    if len(found) > MAX_FILES:
                        self.links = []
                        raise ProvisionError(
                            f"It holds over {MAX_FILES} files, which is the limit. Merge or remove some."
                        )
        return {name: found[name] for name in sorted(found, key=lambda name: name.split("/"))}

    def _read_files(self, names: list[str], being_written: Collection[str]) -> None:
        found = {}
        failed = {}
        for name in names:
            try:
                found[name] = os.stat(f"{self.path}/{name}")
            except (FileNotFoundError, NotADirectoryError):
                continue  # A dangling link, or removed just now.
            except OSError as error:
                failed[name] = f"{error.strerror}."
        if sum(status.st_size for status in found.values() if status.st_size <= self._max_size) > MAX_BYTES:
            raise ProvisionError(f"Its files hold over {MAX_BYTES} bytes, which is the limit. Remove some.")
        files = {}
        signatures = {}
        busy = set()
        for name in names:
            try:
                if name in found and stat.S_ISREG(found[name].st_mode):
                    signatures[name], files[name] = self._read_file(name, found[name], being_written)
            except FileNotFoundError:
                continue
            except _BusyError:
                busy.add(name)
            except OSError as error:
                failed[name] = f"{error.strerror}."
            except ProvisionError as error:
                failed[name] = str(error)
            if (name in busy or name in failed) and name in self.files:
                files[name] = self.files[name]
        self.files = files
        self._signatures = signatures
        self.busy = busy
        self.failed = failed

    def _read_file(self, name: str, status: os.stat_result, being_written: Collection[str]) -> tuple[object, T]:
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if self._signatures.get(name) == signature:
            return signature, self.files[name]
        trusted = time.time() - status.st_ctime > _RACY_SECONDS
        path = f"{self.path}/{name}"
        content = _read_if_closed(path, self._max_size + 1, path in being_written)
        return signature if trusted else None, self._parse(content)


def _target_identity(link: str) -> object:
    try:
        status = os.stat(link)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _read_if_closed(path: str, size: int, seen_writing: bool) -> bytes:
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
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)
