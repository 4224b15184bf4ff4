"""The text of one file of variables."""

from __future__ import annotations

import itertools
import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import yaml

from ...module_utils.capture.item import SECRET, Item
from ...module_utils.host.secrets import HIDDEN
from ..inputs.argument_specs import VARIABLES

_WIDTH = 118


class VaultVariables:
    """The name of a variable for each secret. The same secret has the same name in every file."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self.places: dict[str, str] = {}
        """Where the user finds the value of each."""

    def name_for(self, digest: str, item: Item) -> str:
        if digest not in self._names:
            self._names[digest] = name = unique(f"vault_{item.key}".lower(), self.places)
            self.places[name] = f"{item.key} in {item.source}"
        return self._names[digest]


def unique(wanted: str, taken: Any) -> str:
    """Return `wanted` as the name of a variable, with a number after it if that is taken."""
    name = re.sub(r"\W", "_", wanted, flags=re.ASCII)
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)


def of(items: Sequence[Item], name_of: Callable[[str], str], vault: VaultVariables) -> str:
    """Return the file. `name_of` gives a variable's name here, which may be that of an addition."""
    sections = []
    taken = [item for item in items if not item.why_not]
    for variable in dict.fromkeys(item.variable for item in taken):
        own = [item for item in taken if item.variable == variable]
        sections.append(list(_variable(name_of(variable), VARIABLES[variable]["type"], own, vault)))
    left_out = [line for item in items if item.why_not for line in _left_out(item)]
    sections += [["# Not taken over. Keep whatever sets these:", *left_out]] if left_out else []
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _variable(name: str, kind: str, items: Sequence[Item], vault: VaultVariables) -> Iterator[str]:
    if kind == "str":
        yield from _comment(f"Set by {items[0].source}")
        yield f"{name}: {_scalar(items[0].value)}"
        return
    yield f"{name}:"
    for source, neighbours in itertools.groupby(_joined(items), lambda item: item.source):
        yield from _comment(f"Set by {source}", "  ")
        for item in neighbours:
            values = item.value if kind == "list" else [item.value]
            for value in values:
                for mark in _marks_in(value):
                    yield from _comment(f"Put the secret in your vault, as {vault.name_for(mark[SECRET], item)}.", "  ")
                text = _flow(value, lambda mark, item=item: f"{{{{ {vault.name_for(mark[SECRET], item)} }}}}")  # type: ignore[misc]
                yield f"  - {text}" if kind == "list" else f"  {_scalar(item.key)}: {text}"


def _joined(items: Sequence[Item]) -> list[Item]:
    """Return the items with the options of each module as one."""
    by_key: dict[str, Item] = {}
    for item in items:
        first = by_key.setdefault(item.key, item)
        if first is not item and isinstance(item.value, dict):
            source = first.source if item.source in first.source else f"{first.source} and {item.source}"
            by_key[item.key] = first._replace(value={**first.value, **item.value}, source=source)
    return list(by_key.values())


def _left_out(item: Item) -> list[str]:
    is_list = VARIABLES.get(item.variable, {}).get("type") == "list"
    value = "" if item.value is None else _flow(item.value, lambda mark: HIDDEN)
    what = ": ".join(filter(None, [item.variable, "" if is_list else item.key, value]))
    return _comment(f"- {what}{item.source and f', set by {item.source}'}. {item.why_not}")


def _comment(text: str, indent: str = "") -> list[str]:
    """Return the lines of a comment. No character of a node's text can end it."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    lines = textwrap.wrap(
        printable, _WIDTH - len(indent), subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [f"{indent}# {line}" for line in lines]


def _marks_in(value: Any) -> Iterator[dict[str, str]]:
    if isinstance(value, dict) and SECRET in value:
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _marks_in(each)


def _flow(value: Any, for_secret: Callable[[dict[str, str]], str]) -> str:
    if isinstance(value, dict) and SECRET in value:
        return json.dumps(re.sub(r"[{}]", "", value["beginning"]) + for_secret(value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {_flow(each, for_secret)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(_flow(each, for_secret) for each in value)}]"
    return _scalar(value)


def _scalar(value: object) -> str:
    """Return a value as YAML. Text stays text, also where YAML would see a number in it, or Ansible a template."""
    if not isinstance(value, str):
        return json.dumps(value)
    quoted = yaml.safe_dump(value, default_style='"', width=math.inf).rstrip("\n")
    if re.search(r"\{[{%#]|^#jinja2", value):
        return f"!unsafe {quoted}"
    is_plain = re.fullmatch(r"[\w/][\w./=+-]*", value, re.ASCII) and yaml.safe_load(value) == value
    return value if is_plain else quoted
