"""Refuse manifests that nest too deep, or that a few aliases blow up, before anything copies them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import yaml

from ...module_utils.host.errors import ProvisionError

TOO_DEEP = "The manifests nest over 100 deep, or hold themselves through an alias. Make them flatter."
_MAX_DEPTH = 100
_MAX_VALUES = 1_000_000


def check_tree(tree: yaml.Node | None, text: str) -> None:
    _check([tree], _below_node, min(10 * len(text) + 1000, _MAX_VALUES))


def check_values(values: list[Any]) -> None:
    _check(values, _below_value, _MAX_VALUES)


def _check(level: list[Any], below: Callable[[Any], Iterable[Any]], maximum: int) -> None:
    room = maximum
    for dummy in range(_MAX_DEPTH):
        level = list(islice((item for each in level for item in below(each)), room + 1))
        room -= len(level)
        if room < 0:
            raise ProvisionError(f"With their aliases filled in, the manifests hold over {maximum} values. Use fewer.")
    if level:
        raise ProvisionError(TOO_DEEP)


def _below_node(node: yaml.Node | None) -> Iterable[Any]:
    if isinstance(node, yaml.MappingNode):
        return (each for pair in node.value for each in pair)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _below_value(value: object) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
