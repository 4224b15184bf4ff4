"""Name those of Kubespray's variables for containerd whose value the node lacks."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, Mapping

from ..host import units
from ..host.errors import some
from ..host.root import Root
from ..host.times import parse_duration
from ..runtime import dumped, tables
from ..runtime.dumped import Dump, Key
from ..runtime.settings import Runtime
from .containerd_table import COMPARED, Compared, ValueKind
from .unapplied import lacks

_NAMES_OF_DOCKER_HUB = ("index.docker.io", "registry-1.docker.io")


def warnings(values: Mapping[str, Any], root: Root, containerd: Runtime) -> Iterator[str]:
    """Compare `values` with containerd. A variable has its registries there, or else pairs of a key and a text."""
    for row in COMPARED:
        if row.name not in values or (row.is_only_before_2_1 and _is_2_1_or_later(containerd.values)):
            continue
        if row.kind is ValueKind.LOGINS:
            present = _registries_with_a_login(row, containerd.values)
            lacking = [registry for registry in values[row.name] if registry not in present]
            advice = f"It has no login for {some(lacking)}. {row.advice}"
        else:
            lacking = list(_lacking_keys(row, values[row.name], root, containerd))
            advice = row.advice or f"Set {some(lacking)} in node_runtime_config."
        if lacking:
            yield lacks(row.name, advice)


def is_same(kind: ValueKind, wanted: str, found: str) -> bool:
    """Return whether a setting with the text `found` has what a variable asks for."""
    if kind is ValueKind.DURATION:
        return (parse_duration(wanted) or 0) == (parse_duration(found) or 0)
    if kind is ValueKind.IMAGE_REPOSITORY:
        return found.startswith(f"{wanted}:")
    if kind is ValueKind.IMAGE_TAG:
        return found.endswith(f":{wanted}")
    if wanted.lower() in ("true", "false"):
        return wanted.lower() == (found.lower() or "false")
    return wanted == found


def registry_of(name: str) -> str:
    """Return the host in a registry's name or URL, without any login before it. Docker Hub is always docker.io."""
    host = re.sub(r"^https?://", "", name.strip().rpartition("@")[2]).partition("/")[0]
    return "docker.io" if host in _NAMES_OF_DOCKER_HUB else host


def _is_2_1_or_later(values: Dump) -> bool:
    return tables.is_split(values) and not tables.is_of_release_2_0(values)


def _registries_with_a_login(row: Compared, values: Dump) -> set[str]:
    configs = dumped.below(values, tables.placed(values, row.key))
    return {registry_of(key[0]) for key, value in configs.items() if key[1:2] == ("auth",) and dumped.unquoted(value)}


def _lacking_keys(row: Compared, settings: list[Any], root: Root, containerd: Runtime) -> Iterator[str]:
    for names, wanted in settings:
        key = tables.placed(containerd.values, tuple(names))
        found = _found(row.kind, key, root, containerd)
        if found is not None and not is_same(row.kind, wanted, found):
            yield dumped.dotted(key)


def _found(kind: ValueKind, key: Key, root: Root, containerd: Runtime) -> str | None:
    """Return the text that the node has for a key, or None if this containerd has no such setting."""
    text = dumped.text_at(containerd.values, *key)
    if kind is ValueKind.LIMIT_OF_THE_UNIT:
        return ["", *units.values_of(units.texts_of(root, containerd.unit), key[0])][-1]
    if kind is ValueKind.OPEN_FILES_OF_CONTAINERS:
        return _open_files_in(root, text) if text else None
    # A dump has every key that its release knows, but only the handlers that are configured.
    return text if key in containerd.values or kind is ValueKind.HANDLERS else None


def _open_files_in(root: Root, base_spec: str) -> str | None:
    """Return the hard limit on open files in this OCI spec, or None if the file cannot be read as one."""
    try:
        limits = json.loads(root.read(base_spec))["process"].get("rlimits") or []
        return next((str(limit["hard"]) for limit in limits if limit["type"] == "RLIMIT_NOFILE"), "")
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
