"""The kinds of thing that rules put on a Node.

An annotation or an extended resource travels as a label whose name begins with its kind, as in
`resource:example.com/slots`. So it is held, healed, planned and pruned by the code that does that for labels.
No label's own name can hold a colon.
"""

from __future__ import annotations

import json
from typing import Iterable, Mapping

from .prefix import full_name

LABEL = "label"
ANNOTATION = "annotation"
RESOURCE = "resource"
_MARKS = (f"{ANNOTATION}:", f"{RESOURCE}:")


def marked(kind: str, name: str) -> str:
    return full_name(name) if kind == LABEL else f"{kind}:{full_name(name)}"


def split(name: str) -> tuple[str, str]:
    """Return the kind, and the name that the Node knows."""
    kind, dummy, rest = name.partition(":")
    return (kind, rest) if name.startswith(_MARKS) else (LABEL, name)


def has(kind: str, names: Iterable[str]) -> bool:
    """Return whether one of the names is an annotation, or a resource. One search is quick with thousands too."""
    return f"{kind}:" in " ".join(names)


def only(kind: str, values: Mapping[str, str]) -> dict[str, str]:
    """Return the values of one kind, by the names that the Node knows."""
    if kind == LABEL:
        return {name: value for name, value in values.items() if ":" not in name}
    mark = f"{kind}:"
    names = values if has(kind, values) else ()
    return {name[len(mark) :]: values[name] for name in names if name.startswith(mark)}


def pair(name: str, value: str) -> str:
    """Return `name=value` on one line. An annotation may hold any text, so an unprintable value is written as JSON."""
    return f"{name}={value if value.isprintable() else json.dumps(value)}"
