"""The units that the next boot will start."""

from __future__ import annotations

from typing import NamedTuple

from . import units
from .root import Root
from .systemd import Systemd

_PULLS_IN = ("Wants", "Requires", "BindsTo")
_COMMANDS = ("ExecStartPre", "ExecStart")


class BootUnit(NamedTuple):
    commands: str
    source: str
    """The file from which a generator made it, such as /etc/fstab."""
    what: str
    """The file or device of a swap unit."""


def find(root: Root) -> dict[str, BootUnit]:
    """Return the units that the next boot starts.

    The running systemd is asked. On a copy of a machine, the links that enable units decide.
    """
    return (_asked(Systemd(root.run)) if root.run else {}) or _read(root)


def _asked(systemd: Systemd) -> dict[str, BootUnit]:
    found = {}
    seen = {"default.target"}
    waiting = set(seen)
    while waiting:
        answers = systemd.of_each(sorted(waiting), "Id", "LoadState", "SourcePath", "What", *_PULLS_IN, *_COMMANDS)
        waiting = set()
        for answer in answers:
            if answer.get("LoadState") == ["loaded"]:
                commands = [line for key in _COMMANDS for line in answer.get(key, [])]
                source, what = ("".join(answer.get(key, [])) for key in ("SourcePath", "What"))
                found[answer["Id"][0]] = BootUnit("\n".join(commands), source, what)
                waiting.update(name for key in _PULLS_IN for line in answer.get(key, []) for name in _names(line))
        # Nothing that we look for hangs below the other kinds, and there are many of them.
        waiting = {name for name in waiting - seen if name.endswith((".target", ".service", ".swap", ".slice"))}
        seen |= waiting
    return found


def _names(line: str) -> list[str]:
    """Split a list of unit names as systemctl prints it. A name with a backslash is printed in quotes."""
    return [word.strip('"').replace("\\\\", "\\") for word in line.split()]


def _read(root: Root) -> dict[str, BootUnit]:
    found = {}
    for place in units.SEARCH_PATH:
        for folder in root.names(place):
            owner, dummy, ending = folder.rpartition(".")
            if ending in ("wants", "requires") and not units.is_masked(root, owner):
                for name in root.names(f"{place}/{folder}"):
                    if not units.is_masked(root, name):
                        found[name] = _from_files(units.texts_of(root, name))
    return found


def _from_files(texts: tuple[str, ...]) -> BootUnit:
    commands = [line for key in _COMMANDS for line in units.values_of(texts, key)]
    source, what = ("".join(units.values_of(texts, key)[-1:]) for key in ("SourcePath", "What"))
    return BootUnit("\n".join(commands), source, what)
