"""From `feature_files` to label files. They are checked here, where YAML's types still show what the user wrote."""

from __future__ import annotations

import datetime
import re
from typing import Any

from ...module_utils.api.prefix import full_name
from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from ...module_utils.host.times import format_time, parse_duration, parse_time
from ...module_utils.nfd.label_files import file_format, managed
from ...module_utils.nfd.label_files.managed import LabelFile
from ...module_utils.nfd.labels import names
from .variables import Variables

_KEYS = ("labels", "expires", "state")
_LAST_TIME = 253402300799
_BOOT_ID = "0" * 36


def spec(variables: Variables) -> dict[str, Any]:
    files = [label_file(variables, name, entry) for name, entry in (variables["feature_files"] or {}).items()]
    if variables["feature_files_node_labels"]:
        files.append(_from_node_labels(variables))
    timeout = variables.number("feature_files_wait_timeout", 1, 999999)
    return {
        "files": [file._asdict() for file in files],
        "purge": variables["feature_files_purge"],
        "wait_timeout": timeout if variables["feature_files_wait"] else None,
    }


def label_file(variables: Variables, key: object, entry: object, place: str = "") -> LabelFile:
    """Return one file. What is wrong with it goes to `variables`, and then it is of no use."""
    name = str(key)
    place = place or f"Label file {name!r}"
    with variables.checking():
        _name_from_yaml(key, "label file's name")
    with variables.checking(place):
        _check_entry(name, entry)
    if not isinstance(entry, dict) or entry.get("state") == "absent" or entry.get("labels") is None:
        return LabelFile(name, None, None)
    file = LabelFile(name, _labels(variables, entry["labels"], place), None)
    with variables.checking(place):
        file = file._replace(expires=_expiry(entry.get("expires")))
        size = len(managed.render(file, b"", 0, _BOOT_ID))
        if size > file_format.MAX_SIZE:
            raise ProvisionError(f"It would hold {size} bytes, and NFD reads at most {file_format.MAX_SIZE}. Split it.")
    return file


def _from_node_labels(variables: Variables) -> LabelFile:
    """Return the file for Kubespray's `node_labels`, and warn if some of them cannot be in it."""
    given = variables.raw("node_labels") or {}
    if not isinstance(given, dict):
        variables.problems.append(f"node_labels is {quoted(given)}. Make it a mapping.")
        given = {}
    # A file would give a prefix to a name that has none.
    theirs = sorted(str(name) for name in given if "/" not in str(name) or names.is_reserved(str(name)))
    if theirs:
        variables.warnings.append(
            "These node_labels have no prefix, or one that a kubelet may not set, so they are left to Kubespray, "
            f"which never removes them: {', '.join(theirs)}"
        )
    # Kubespray writes YAML's true as True, and the two tools must agree.
    ours = {name: str(value) if isinstance(value, bool) else value for name, value in given.items()}
    ours = {name: value for name, value in ours.items() if str(name) not in theirs}
    entry = {"labels": ours} if ours else {"state": "absent"}
    return label_file(variables, managed.NODE_LABELS_FILE, entry, "node_labels")


def _check_entry(name: str, entry: object) -> None:
    if not re.fullmatch(r"[^/\x00-\x1f]+", name) or len(name.encode()) > 255:
        raise ProvisionError("Use a plain file name of up to 255 bytes, with no '/'.")
    if not isinstance(entry, dict):
        raise ProvisionError(f"The entry is {quoted(entry)}. Make it a mapping with the key labels.")
    for key in entry:
        if key not in _KEYS:
            raise ProvisionError(
                f"The key {key} is unknown. {suggestion(str(key), _KEYS)} Labels go below the key labels."
            )
    state = entry.get("state") or "present"
    if state == "absent" and name not in (".", ".."):
        return
    if file_format.is_ignored(name):
        raise ProvisionError("Hidden files and names like an editor's backup are never read. Choose another name.")
    if state != "present":
        raise ProvisionError(f"state is {quoted(state)}. Use present or absent.")
    if entry.get("labels") is None:
        raise ProvisionError("labels is missing. Give some, or set state to absent.")


def _labels(variables: Variables, given: object, place: str) -> dict[str, str]:
    """Return the good labels, with their names as given."""
    if not isinstance(given, dict):
        variables.problems.append(
            f"{place}: labels is {quoted(given)}. Make it a mapping, such as {{example.com/rack: r12}}."
        )
        return {}
    labels = {}
    spellings: dict[str, str] = {}
    for key, from_yaml in given.items():
        with variables.checking(place):
            name = _name_from_yaml(key, "label name")
            value = _value_from_yaml(name, from_yaml)
            fault = names.problem(name, value)
            if fault:
                raise ProvisionError(fault)
            if spellings.setdefault(full_name(name), name) != name:
                raise ProvisionError(f"{spellings[full_name(name)]} and {name} are the same label. Remove one.")
            labels[name] = value
    return labels


def _name_from_yaml(key: object, what: str) -> str:
    if isinstance(key, bool) or not isinstance(key, (str, int)):
        raise ProvisionError(f"YAML read a {what} as the {type(key).__name__} {key}. Quote it.")
    return str(key)


def _value_from_yaml(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int, datetime.date)):
        return str(value)
    if isinstance(value, float):
        raise ProvisionError(
            f"YAML read the value of the label {name} as the number {value}, which may not be what you wrote: "
            '1.10 becomes 1.1. Quote it, as in "1.10".'
        )
    if value is None:
        raise ProvisionError(f'The label {name} has no value. Write true, or quote the text, as in "" or "null".')
    raise ProvisionError(f"The value of the label {name} is {quoted(value)}. Give one word or number, and quote it.")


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
    shown = quoted(value if isinstance(value, (dict, list)) else str(value))
    raise ProvisionError(
        f"expires is {shown}. Use a time such as 2030-01-31T12:00:00Z, a duration such as 2h, or reboot."
    )
