"""tuned, which sets sysctls after systemd has: its profile's, then those of sysctl.d, and last /etc/sysctl.conf."""

from __future__ import annotations

import re
from typing import Iterator

from ..host import conf_folders, units
from ..host.root import Root
from . import sysctl_keys
from .sysctl_keys import Setting

_SETTINGS = "/etc/tuned/tuned-main.conf"
_PROFILE_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")


def is_enabled(root: Root) -> bool:
    return units.is_enabled(root, "tuned.service") and not units.is_masked(root, "tuned.service")


def applies_files_again(root: Root) -> bool:
    is_off = re.search(r"(?mi)^\s*reapply_sysctl\s*=\s*(0|n|f)", root.read_optional(_SETTINGS) or "")
    return is_enabled(root) and not is_off


def last_word(root: Root) -> list[Setting]:
    """Return the sysctls of tuned's profiles that no file overrides."""
    return [] if applies_files_again(root) else section(root, "sysctl")


def section(root: Root, title: str) -> list[Setting]:
    """Return what tuned's active profiles set in the section with this title."""
    names = (root.read_optional("/etc/tuned/active_profile") or "").split() if is_enabled(root) else []
    return list({each.name: each for name in names for each in _of_profile(root, name, title, ())}.values())


def _of_profile(root: Root, name: str, title: str, seen: tuple[str, ...]) -> Iterator[Setting]:
    """Yield the settings in one section of a profile, and of the profiles that it includes.

    A profile may include the one of its own name that it hides, so `seen` holds paths and not names.
    """
    paths = (f"{folder}/{name.lstrip('-')}/tuned.conf" for folder in _PROFILE_FOLDERS)
    path = next((path for path in paths if path not in seen and root.exists(path)), None)
    heading = ""
    for line in conf_folders.lines(root, path) if path else ():
        heading = line if line.startswith("[") else heading
        setting = sysctl_keys.parse_line(line)
        if path and setting and heading == "[main]" and setting.name == "include":
            for included in re.split(r"[,;\s]+", setting.value):
                yield from _of_profile(root, included, title, (*seen, path))
        elif path and setting and heading == f"[{title}]":
            yield Setting(setting.name, setting.value.strip('"'), path)
