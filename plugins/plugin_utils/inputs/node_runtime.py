"""The checks on the variables of the role node_runtime that need no node."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ...module_utils.host.secrets import HIDDEN
from ...module_utils.kubelet.config import leaves
from ...module_utils.runtime import tables
from ...module_utils.runtime.dumped import Key, dotted, toml
from .variables import Variables

_CONFIG = "node_runtime_config"
_THE_INSTALLERS = "It is the installer's to choose, and running containers would be lost with it. Remove it."
_REFUSED = {
    "version": "Remove it. The tables of any version are understood.",
    "imports": "Remove it, and put those settings here.",
    **dict.fromkeys(("root", "state", "grpc.address", "ttrpc.address"), _THE_INSTALLERS),
    **{".".join((*table, "address")): _THE_INSTALLERS for table in (tables.GRPC, tables.TTRPC)},
}
_OF_IMAGE_PULLS = {"mirrors": "mirrors", "configs": "logins", "auths": "logins"}


def spec(variables: Variables) -> dict[str, Any]:
    if variables["node_runtime_state"] == "absent":
        return {}
    try:
        config = json.loads(json.dumps(variables[_CONFIG] or {}, allow_nan=False))
    except (TypeError, ValueError):
        variables.problems.append(f"{_CONFIG} holds a date or a number that TOML cannot take as it is. Quote it.")
        return {}
    given = {key: toml(value) for key, value in leaves(config) if value not in (None, {})}
    for key, value in leaves(config):
        name = ".".join(key)
        if name in _REFUSED:
            variables.problems.append(f"{_CONFIG} has {name}. {_REFUSED[name]}")
        elif key[2:3] == ("registry",) and key[3:4] and key[3] in _OF_IMAGE_PULLS:
            variables.problems.append(f"{_CONFIG} has registry.{key[3]}. Use image_pulls_{_OF_IMAGE_PULLS[key[3]]}.")
        elif isinstance(value, list) and None in value:
            variables.problems.append(f"{_CONFIG} has a null in the list {name}. Remove it.")
        elif key in given:
            variables.problems.extend(_contradictions(key, given))
    return {"config": config}


def _contradictions(old: Key, given: dict[Key, str]) -> Iterator[str]:
    """Name each new table that gives this setting another value. containerd would get only one of the two."""
    for new in tables.successors(old):
        if new in given and given[new] != given[old]:
            first, second = (f"{dotted(key)} = {HIDDEN if 'headers' in key else given[key]}" for key in (old, new))
            yield f"{_CONFIG} has {first} and {second}, the old and the new form of one setting. Remove one of them."
