"""containerd's config as `containerd config dump` prints it, with one value a line.

Python has a TOML parser only from 3.11 on. A value stays the text that containerd printed, and is written back so.
"""

from __future__ import annotations

import json
import re
from typing import Dict, Mapping, Tuple

Key = Tuple[str, ...]
Dump = Dict[Key, str]
"""The TOML text of each value. A list of tables is one value."""

_NAME = r"""\"(?:[^"\\]|\\.)*"|'[^']*'|[\w-]+"""
_ASSIGNMENT = re.compile(rf"({_NAME}) = (.*)")


def parse(text: str) -> Dump:
    values: Dump = {}
    lists: dict[Key, list[Dump]] = {}
    target = values
    table: Key = ()
    for line in map(str.strip, text.splitlines()):
        assignment = _ASSIGNMENT.fullmatch(line)
        if assignment:
            target[(*table, unquoted(assignment[1]))] = assignment[2]
        elif line.startswith("["):
            table = tuple(map(unquoted, re.findall(_NAME, line)))
            if line.startswith("[["):
                lists.setdefault(table, []).append({})
            above = next((key for key in lists if table[: len(key)] == key), None)
            target, table = (lists[above][-1], table[len(above) :]) if above else (values, table)
    return {**values, **{key: f"[{', '.join(map(_inline, items))}]" for key, items in lists.items()}}


def as_text(values: Mapping[Key, str]) -> str:
    tables: dict[Key, list[str]] = {}
    for key in sorted(values, key=lambda key: (key[:-1], key[-1])):
        tables.setdefault(key[:-1], []).append(f"{dotted(key[-1:])} = {values[key]}\n")
    return "".join(f"[{dotted(table)}]\n" * bool(table) + "".join(lines) for table, lines in tables.items())


def toml(value: object) -> str:
    """Return a value as TOML. Text, numbers, booleans and lists of these are the same in JSON."""
    if isinstance(value, dict):
        return _inline({(str(name),): toml(item) for name, item in value.items()})
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def unquoted(text: str) -> str:
    if text.startswith('"'):
        return str(json.loads(re.sub(r"\\U0000|(\\.)", lambda match: match[1] or "\\u", text), strict=False))
    return text[1:-1] if text.startswith("'") else text


def texts_in(value: str) -> list[str]:
    """Return the items of a list of texts."""
    return [unquoted(item) for item in re.findall(_NAME, value)]


def dotted(key: Key) -> str:
    return ".".join(name if re.fullmatch(r"[\w-]+", name, re.ASCII) else toml(name) for name in key)


def below(values: Mapping[Key, str], table: Key) -> Dump:
    """Return what is in a table, with keys that start from there."""
    return {key[len(table) :]: value for key, value in values.items() if key[: len(table)] == table}


def text_at(values: Mapping[Key, str], *key: str) -> str:
    return unquoted(values.get(key, ""))


def _inline(values: Mapping[Key, str]) -> str:
    return "{" + ", ".join(f"{dotted(key)} = {value}" for key, value in values.items()) + "}"
