"""The crontabs and scripts of others that turn swap on or off."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator, Mapping

from ..host import conf_folders
from ..host.root import Root

ALL_OFF = re.compile(r"\bswapoff\s[^;\n]*(-\w*a|--all)\b")
# With no argument, or with these, swapon only lists.
_TURNS_ON = re.compile(r"\bswapon\s+(?!-s\b|--show|--summary|[|>;&])\S")
_CRONTAB_FOLDERS = ("/etc/cron.d", "/var/spool/cron/crontabs", "/var/spool/cron")
_RC_LOCAL = ("/etc/rc.local", "/etc/rc.d/rc.local")
_LONGEST_SCRIPT = 2**16


def turning_all_off(root: Root) -> list[str]:
    """Name each crontab and rc.local that runs `swapoff --all` at boot."""
    at_boot = ((file, line) for file, line in _lines(root) if file in _RC_LOCAL or line.startswith("@reboot"))
    return list(dict.fromkeys(file for file, line in at_boot if ALL_OFF.search(line)))


def turning_on(root: Root, commands: Mapping[str, str]) -> list[str]:
    """Name each crontab and rc.local that ever runs swapon, and each script that does and is called by one of those.

    `commands` are those of the units whose scripts count too.
    """
    lines = list(_lines(root))
    callers = [*(line for file, line in lines), *commands.values()]
    for path in dict.fromkeys(path for line in callers for path in re.findall(r"(?<![\w/])/[\w./+-]+", line)):
        lines += [(path, line) for line in _commands_in(root, path)] if _is_script(root, path) else []
    return list(dict.fromkeys(file for file, line in lines if _TURNS_ON.search(line)))


def _lines(root: Root) -> Iterator[tuple[str, str]]:
    # cron passes over a name with a dot in it.
    crontabs = [f"{folder}/{name}" for folder in _CRONTAB_FOLDERS for name in root.names(folder) if "." not in name]
    files = [*crontabs, "/etc/crontab", *(file for file in _RC_LOCAL if os.access(root.path(file), os.X_OK))]
    return ((file, line) for file in files if os.path.isfile(root.path(file)) for line in _commands_in(root, file))


def _commands_in(root: Root, file: str) -> list[str]:
    return [re.sub(r"\s#.*", "", line) for line in conf_folders.lines(root, file)]


def _is_script(root: Root, path: str) -> bool:
    place = root.path(path)
    if os.path.isfile(place) and 0 < os.path.getsize(place) < _LONGEST_SCRIPT and not path.startswith("/sys/"):
        with contextlib.suppress(OSError), open(place, "rb") as stream:
            return stream.read(2) == b"#!" or path.endswith(".sh")
    return False
