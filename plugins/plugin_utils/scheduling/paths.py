"""Places in a manifest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils.nfd.rules.shapes import mapping

Path = tuple[Any, ...]
"""Keys of mappings and indexes of lists."""
EACH = "*"


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def children(value: object) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)


def at(value: Any, path: Path | str) -> Any:
    for key in path.split(".") if isinstance(path, str) else path:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key] if key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def expand(manifest: dict[str, Any], pattern: str) -> list[Path]:
    """Return the paths in the manifest that a dotted pattern stands for.

    A * stands for each item that is there, and a number for one item of a list.
    """
    paths: list[Path] = [()]
    for step in pattern.split("."):
        longer = []
        for path in paths:
            value = at(manifest, path)
            if step == EACH or (step.isdecimal() and not isinstance(value, dict)):
                longer += [(*path, key) for key, dummy in children(value) if step in (EACH, str(key))]
            else:
                longer.append((*path, step))
        paths = longer
    return paths


def make(manifest: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return the mapping at `path`, and create what is missing on the way."""
    value: Any = manifest
    for depth, key in enumerate(path):
        if not (isinstance(value, list) and isinstance(key, int)):
            mapping(value, dotted(path[:depth]))
        if at(value, (key,)) in (None, [], ""):
            value[key] = {}
        value = value[key]
    mapping(value, dotted(path))
    return value  # type: ignore[no-any-return]


def unshared(value: Any) -> Any:
    """Return a deep copy in which no part is shared.

    A part that two manifests share through a YAML alias can then change in one alone.
    """
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    return list(map(unshared, value)) if isinstance(value, list) else value
