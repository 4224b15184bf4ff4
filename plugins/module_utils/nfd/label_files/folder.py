"""Reading a folder of files that others write, without ever taking in a half-written one."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import stat
import time
from typing import Callable, Collection, Generic, TypeVar

from ...host.errors import ProvisionError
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
        self._digests: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._changes: dict[str, T | None] = {}
        self._is_listed = False
        self.files: dict[str, T] = {}
        """A file that is busy or failed has what it last held, if we ever read it."""
        self.busy: dict[str, float] = {}
        """The files that a writer has open, and since when, on the monotonic clock."""
        self.failed: dict[str, str] = {}
        self.is_steady = True
        """False if files kept being replaced while we read, so that `files` may mix two moments."""
        self.folders: list[str] = [path]
        self.links: list[str] = []

    def read(self, being_written: Collection[str] = (), touched: Collection[str] | None = None) -> None:
        """Read what has changed. `being_written` is heeded where the file system cannot tell us itself.

        `touched` has the path of every file that may have changed, if that is known. Then no other is looked at.
        """
        names = self._plain_files(touched)
        self._is_listed = False
        if names is None:
            self._read_all(being_written)
        else:
            self._read_files(names, being_written)
        self._is_listed = self.is_steady

    def take_changes(self) -> dict[str, T | None]:
        """Return what is new since the last call, with None for a file that has gone."""
        changes = self._changes
        self._changes = {}
        return changes

    def _plain_files(self, touched: Collection[str] | None) -> list[str] | None:
        """Return the names of the files to read again, or None if the whole folder has to be listed.

        A link or a subfolder calls for a listing, since it brings more to watch.
        """
        if touched is None or not self._is_listed:
            return None
        paths = [path for path in touched if path.startswith(f"{self.path}/")]
        if any(
            path in self.links or path in self.folders or os.path.islink(path) or os.path.isdir(path) for path in paths
        ):
            return None
        names = {path[len(self.path) + 1 :] for path in paths}
        return sorted(names | set(self.busy)) if len(self._sizes) + len(names) <= MAX_FILES else None

    def _read_all(self, being_written: Collection[str]) -> None:
        listing = self._list()
        # A label that moves between files while we read them would seem gone.
        for dummy in range(3):
            self._read_files([*listing, *({*self._sizes, *self.failed} - listing.keys())], being_written)
            before = listing
            listing = self._list()
            self.is_steady = listing == before
            if self.is_steady:
                break

    def unknown(self) -> set[str]:
        """Name the files whose content we have never seen."""
        return {name for name in (*self.busy, *self.failed) if name not in self.files}

    def _list(self) -> dict[str, object]:
        """Return the files, each with something that differs once it has been replaced."""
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
        return found

    def _read_files(self, names: list[str], being_written: Collection[str]) -> None:
        found = {}
        for name in names:
            self.failed.pop(name, None)
            try:
                status = os.stat(f"{self.path}/{name}")
            except (FileNotFoundError, NotADirectoryError):
                self._forget(name)  # It has gone, or is a dangling link.
            except OSError as error:
                self.failed[name] = f"{error.strerror}."
            else:
                found[name] = status
                self._sizes[name] = status.st_size if status.st_size <= self._max_size else 0
        if names and sum(self._sizes.values()) > MAX_BYTES:
            raise ProvisionError(f"Its files hold over {MAX_BYTES} bytes, which is the limit. Remove some.")
        for name, status in found.items():
            busy_since = self.busy.pop(name, time.monotonic())
            try:
                self._read_file(name, status, being_written)
            except FileNotFoundError:
                self._forget(name)
            except _BusyError:
                self.busy[name] = busy_since
            except OSError as error:
                self.failed[name] = f"{error.strerror}."
            except ProvisionError as error:
                self.failed[name] = str(error)

    def _read_file(self, name: str, status: os.stat_result, being_written: Collection[str]) -> None:
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if not stat.S_ISREG(status.st_mode):
            self._forget(name)
        elif self._signatures.get(name) != signature:
            self._signatures.pop(name, None)
            is_trusted = time.time() - status.st_ctime > _RACY_SECONDS
            path = f"{self.path}/{name}"
            content = _read_if_closed(path, self._max_size + 1, path in being_written)
            if len(content) > self._max_size:
                raise ProvisionError(f"The file is larger than {self._max_size} bytes. Split it.")
            if self._digests.get(name) != hash(content):
                self.files[name] = self._changes[name] = self._parse(content)
                self._digests[name] = hash(content)
            self._signatures[name] = signature if is_trusted else None

    def _forget(self, name: str) -> None:
        if name in self.files:
            self._changes[name] = None
        for known in (self.files, self.busy, self._signatures, self._digests, self._sizes):
            known.pop(name, None)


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
