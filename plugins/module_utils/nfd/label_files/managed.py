"""The label files that the collection writes."""

from __future__ import annotations

import math
import os
import re
from typing import Iterable, NamedTuple

from ...host.files import FileChange
from ...host.root import Root
from ...host.times import format_time, parse_duration, parse_time
from ...host.units import HEADER
from . import file_format

NODE_LABELS_FILE = "kubespray-node-labels"
_LASTS = "# Lasts "


class LabelFile(NamedTuple):
    name: str
    labels: dict[str, str] | None
    """None means that the file must not exist."""
    expires: str | None


def contents(
    root: Root, folder: str, wanted: Iterable[LabelFile], purge: bool, now: float, boot: str
) -> dict[str, bytes | None]:
    """Return what each file is to hold, by its path. None is a file that must go."""
    planned: dict[str, bytes | None] = {}
    for file in wanted:
        path = os.path.join(folder, file.name)
        planned[path] = None if file.labels is None else render(file, read(root, path) or b"", now, boot)
    for path in ours_in(root, folder) if purge else []:
        planned.setdefault(path, None)
    return planned


def read(root: Root, path: str) -> bytes | None:
    return FileChange.plan(root.path(path), None).before


def ours_in(root: Root, folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in root.names(folder) if not file_format.is_ignored(name)]
    return [path for path in paths if os.path.isfile(root.path(path)) and _is_ours(root.path(path))]


def render(file: LabelFile, existing: bytes, now: float, boot: str) -> bytes:
    def text(*directives: str) -> bytes:
        labels = (f"{name}={value}" for name, value in sorted((file.labels or {}).items()))
        return "".join(f"{line}\n" for line in (HEADER, *directives, *labels)).encode()

    if file.expires is None:
        return text()
    if file.expires == "reboot":
        return text(file_format.ONLY_IN_BOOT + boot)
    seconds = parse_duration(file.expires)
    if seconds is None:
        return text(file_format.EXPIRY + file.expires)
    # A duration runs from when these labels were written, so a second run changes nothing.
    lasts = f"{_LASTS}{file.expires}."
    match = re.search(f"^{re.escape(file_format.EXPIRY)}(.*)", existing.decode("utf-8", "replace"), re.MULTILINE)
    if match and (parse_time(match[1]) or 0) > now and text(lasts, match[0]) == existing:
        return existing
    return text(lasts, file_format.EXPIRY + format_time(math.ceil(now + seconds)))


def _is_ours(path: str) -> bool:
    with open(path, "rb") as stream:
        return stream.read(len(HEADER)) == HEADER.encode()
