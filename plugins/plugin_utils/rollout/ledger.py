"""Values that the tasks of one playbook share.

Ansible runs each host's task in a process of its own, so they share a folder. Reading one host's entry there costs
the same in a fleet of any size, which `hostvars` and `group_by` do not. The folder is private to this run, and only
its own processes write there, so the values are simply pickled.
"""

from __future__ import annotations

import contextlib
import os
import pickle
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote, unquote

from ...module_utils.host.files import put

T = TypeVar("T")


class Value(Generic[T]):
    """One value. A task that reads it while another writes it sees it whole."""

    def __init__(self, path: Path, default: T) -> None:
        self._path = path
        self._default = default

    def get(self) -> T:
        try:
            value: T = pickle.loads(self._path.read_bytes())
        except FileNotFoundError:
            return self._default
        return value

    def set(self, value: T) -> None:
        put(str(self._path), pickle.dumps(value), durable=False)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


class Table(Generic[T]):
    """A value for each host that has one."""

    def __init__(self, folder: Path, default: T) -> None:
        self._folder = folder
        self._default = default

    def __getitem__(self, host: str) -> T:
        return self._entry(host).get()

    def __setitem__(self, host: str, value: T) -> None:
        self._entry(host).set(value)

    def discard(self, host: str) -> None:
        self._entry(host).clear()

    def hosts(self) -> list[str]:
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        return [unquote(name[1:]) for name in sorted(names) if name.startswith("=")]

    def _entry(self, host: str) -> Value[T]:
        return Value(self._folder / f"={quote(host, safe='')}", self._default)


class WriteOnce:
    """Texts of which the first that is given for a name stays."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def claim(self, name: str, text: str) -> str:
        """Return the text that was first given for this name, which may be this one."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (self._folder / name).symlink_to(quote(text, safe=""))
        return unquote(os.readlink(self._folder / name))
