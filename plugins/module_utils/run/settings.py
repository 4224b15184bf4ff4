"""A part's spec as single settings, so that the controller can tell which of them a run would take away."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Collection, Iterator, Mapping

from ..host.root import Root
from . import run_record, stored_specs
from .catalog import NodeSpec

_NAMES_OF_AN_ITEM = ("name", "url", "prefix")


def of(part: str, spec: Any) -> dict[str, object]:
    """Map the id of each setting to its value. An id is a digest, since an item of a list may be a secret."""
    leaves = _leaves(stored_specs.write(part, spec), (part,))
    return {hashlib.sha256(json.dumps(path).encode()).hexdigest()[:16]: value for path, value in leaves}


def differing(first: Mapping[str, object], second: Mapping[str, object]) -> set[str]:
    """Return the ids of the settings of `first` that `second` lacks, or has with another value."""
    return {name for name, value in first.items() if value is not None and second.get(name) != value}


def altered(spec: NodeSpec, root: Root, parts: Collection[str]) -> list[str]:
    """Return the ids of the settings that these parts last had, and that the spec changes or leaves out."""
    asked = run_record.load(root).asked if parts else {}
    earlier = {part: stored_specs.read(part, asked.get(part)) for part in parts}
    found = (differing(of(part, last), of(part, spec.parts[part])) for part, last in earlier.items() if last)
    return sorted(name for names in found for name in names)


def _leaves(value: object, path: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            names = [item[key] for key in _NAMES_OF_AN_ITEM if key in item] if isinstance(item, dict) else []
            yield from _leaves(item, (*path, names[0] if names else item))
    else:
        yield path, value
