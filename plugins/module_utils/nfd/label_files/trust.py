"""Who may write label files. Whoever can, can attract pods to the node."""

from __future__ import annotations

import contextlib
import os
import stat

from .file_format import is_ignored

_SHOWN = 5


def warnings(folder: str) -> list[str]:
    paths = []
    with contextlib.suppress(OSError):
        paths = [folder, *(os.path.join(folder, name) for name in sorted(os.listdir(folder)) if not is_ignored(name))]
    return [
        f"Others than root can write {path}, and so label this Node. Give it to root, and run chmod go-w on it."
        for path in filter(_is_open, paths)
    ][:_SHOWN]


def _is_open(path: str) -> bool:
    try:
        found = os.stat(path)
    except OSError:
        return False
    writable = found.st_mode & stat.S_IWOTH or (found.st_mode & stat.S_IWGRP and found.st_gid not in (0, os.getegid()))
    return bool(writable) or found.st_uid not in (0, os.geteuid())
