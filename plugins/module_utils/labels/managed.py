"""The label files that the collection writes."""

from __future__ import annotations

import datetime
import math
import os
import re
from typing import NamedTuple

from ..host.errors import ProvisionError, suggestion
from ..host.files import FileChange
from ..host.times import format_time, parse_duration, parse_time
from ..host.units import HEADER
from ..rules.shapes import within
from . import file_format, names

NODE_LABELS_FILE = "kubespray-node-labels"
_LASTS = "# Lasts "
_KEYS = ("labels", "expires", "state")
_LAST_TIME = 253402300799


class LabelFile(NamedTuple):
    name: str
    labels: dict[str, str] | None
    """None means that the file must not exist."""
    expires: str | None


def check(key: object, given: object) -> LabelFile:
    """Check one file's entry in `feature_files`. This needs no node."""
    name = names.name_from_yaml(key, "label file's name")
    with within(f"Label file {name!r}"):
        return _check(name, given)


def from_node_labels(given: object) -> tuple[LabelFile, list[str]]:
    """Return the file for Kubespray's `node_labels`, and a warning if some of them cannot be in it."""
    if not isinstance(given, (dict, type(None))):
        raise ProvisionError(f"node_labels is {given!r}. Make it a mapping.")
    # A file would give a prefix to a name that has none.
    theirs = sorted(str(name) for name in given or {} if "/" not in str(name) or names.is_reserved(str(name)))
    # Kubespray writes YAML's true as True, and the two tools must agree.
    ours = {name: str(value) if isinstance(value, bool) else value for name, value in (given or {}).items()}
    ours = {name: value for name, value in ours.items() if str(name) not in theirs}
    with within("node_labels"):
        file = _check(NODE_LABELS_FILE, {"labels": ours} if ours else {"state": "absent"})
    warning = (
        f"These node_labels have no prefix, or one that a kubelet may not set, so they are left to Kubespray, "
        f"which never removes them: {', '.join(theirs)}"
    )
    return file, [warning] if theirs else []


def plan(folder: str, wanted: list[LabelFile], purge: bool, now: float, boot: str) -> list[FileChange]:
    changes = []
    for file in wanted:
        change = FileChange.plan(os.path.join(folder, file.name), None)
        if file.labels is not None:
            change = change._replace(after=_render(file, change.before or b"", now, boot))
        changes.append(change)
    if purge and os.path.isdir(folder):
        for name in sorted(set(os.listdir(folder)) - {file.name for file in wanted}):
            path = os.path.join(folder, name)
            if not file_format.is_ignored(name) and os.path.isfile(path) and _is_ours(path):
                changes.append(FileChange.plan(path, None))
    return changes


def _check(name: str, given: object) -> LabelFile:
    if not re.fullmatch(r"[^/\x00-\x1f]+", name) or len(name.encode()) > 255:
        raise ProvisionError("Use a plain file name of up to 255 bytes, with no '/'.")
    if not isinstance(given, dict):
        raise ProvisionError(f"The entry is {given!r}. Make it a mapping with the key labels.")
    for key in given:
        if key not in _KEYS:
            raise ProvisionError(
                f"The key {key} is unknown. {suggestion(str(key), _KEYS)} Labels go below the key labels."
            )
    state = given.get("state") or "present"
    if state == "absent" and name not in (".", ".."):
        return LabelFile(name, None, None)
    if file_format.is_ignored(name):
        raise ProvisionError("Hidden files and names like an editor's backup are never read. Choose another name.")
    if state != "present":
        raise ProvisionError(f"state is {state!r}. Use present or absent.")
    if given.get("labels") is None:
        raise ProvisionError("labels is missing. Give some, or set state to absent.")
    file = LabelFile(name, names.from_yaml(given["labels"]), _expiry(given.get("expires")))
    size = len(_render(file, b"", 0, "0" * 36))
    if size > file_format.MAX_SIZE:
        raise ProvisionError(f"It would hold {size} bytes, and NFD reads at most {file_format.MAX_SIZE}. Split it.")
    return file


def _expiry(value: object) -> str | None:
    if value is None:
        return None
    if value == "reboot":
        return "reboot"
    if isinstance(value, datetime.datetime):
        # YAML reads a time without a zone as UTC.
        value = value.replace(tzinfo=value.tzinfo or datetime.timezone.utc).isoformat()
    moment = parse_time(str(value))
    if moment is not None and 0 <= moment <= _LAST_TIME:
        return format_time(moment)
    if 0 < (parse_duration(str(value)) or 0) < _LAST_TIME / 2:
        return str(value)
    raise ProvisionError(
        f"expires is '{value}'. Use a time such as 2030-01-31T12:00:00Z, a duration such as 2h, or reboot."
    )


def _render(file: LabelFile, existing: bytes, now: float, boot: str) -> bytes:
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
