"""The label files that the collection writes."""

from __future__ import annotations

import math
import os
import re
from typing import Iterable, Mapping, NamedTuple

from ...host.errors import ProvisionError
from ...host.files import FileChange
from ...host.root import Root
from ...host.times import format_time, parse_duration, parse_time
from ...host.units import HEADER
from . import file_format
from .folder import MAX_BYTES, MAX_FILES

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


def check_limits(root: Root, folder: str, planned: Mapping[str, bytes | None]) -> None:
    """Refuse to fill the folder past what the worker reads. One that is already past it may still shrink."""
    if not any(planned.values()):
        return
    paths = (os.path.join(folder, name) for name in root.names(folder) if not file_format.is_ignored(name))
    before = {path: _size(root.path(path)) for path in paths}
    after = {path: size for path, size in before.items() if path not in planned}
    after.update({path: len(content) for path, content in planned.items() if content is not None})
    for unit, old, new, maximum in (
        ("files", len(before), len(after), MAX_FILES),
        ("bytes", sum(before.values()), sum(after.values()), MAX_BYTES),
    ):
        if new > max(old, maximum):
            raise ProvisionError(
                f"{folder} would hold {new} {unit}, and the worker reads no folder with over {maximum}. "
                "Merge label files, or use fewer labels."
            )


def _size(path: str) -> int:
    """Return the bytes that a file counts towards the folder's limit.

    That is 0 for a file that is too large or has gone, since the worker passes over it.
    """
    try:
        size = os.path.getsize(path)
    except OSError:
        return 0
    return size if size <= file_format.MAX_SIZE else 0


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


def described(path: str, content: bytes | None) -> LabelFile:
    """Return what would give a file the labels and the end that it has."""
    entries = file_format.parse(content or b"").entries
    end = min((entry.expires for entry in entries), default=math.inf)
    expires = "reboot" if any(entry.boot for entry in entries) else format_time(end) if end < math.inf else None
    labels = None if content is None else {entry.name: entry.value for entry in entries}
    return LabelFile(os.path.basename(path), labels, expires)


def _is_ours(path: str) -> bool:
    with open(path, "rb") as stream:
        return stream.read(len(HEADER)) == HEADER.encode()
