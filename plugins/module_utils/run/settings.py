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
    return {digest(path): value for path, value in leaves}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def differing(first: Mapping[str, object], second: Mapping[str, object]) -> set[str]:
    """Return the ids of the settings of `first` that `second` lacks, or has with another value."""
    return {name for name, value in first.items() if value is not None and second.get(name) != value}


def altered(spec: NodeSpec, root: Root, parts: Collection[str]) -> dict[str, str]:
    """Map each setting that these parts last had, and that the spec changes or leaves out, to that value's digest.

    A secret gets an empty one, since a digest would let anyone test a guess.
    """
    asked = run_record.load(root).asked if parts else {}
    found = {}
    for part in parts:
        last = stored_specs.read(part, asked.get(part))
        values = of(part, last) if last else {}
        for name in differing(values, of(part, spec.parts[part])):
            found[name] = "" if root.secrets.are_in(str(values[name])) else digest(values[name])
    return found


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
