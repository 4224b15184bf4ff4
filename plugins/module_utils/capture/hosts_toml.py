"""Read a hosts.toml as people write it. Python has a TOML parser only from 3.11 on, and containerd prints none back."""

from __future__ import annotations

import re
from typing import Any

from ..runtime.dumped import unquoted

_TOKEN = re.compile(r"""\"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w-]+|#.*|\S""")


def parse(text: str) -> dict[str, Any]:
    """Return the tables, or raise ValueError. It knows texts, Booleans, lists and tables, as the file has no more."""
    tokens = [token for token in reversed(_TOKEN.findall(text)) if not token.startswith("#")]
    top: dict[str, Any] = {}
    table = top
    try:
        while tokens:
            if _takes(tokens, "["):
                table = _table_at(top, _key(tokens, "]"))
            else:
                _assign(tokens, table)
    except (IndexError, AttributeError, TypeError):
        raise ValueError("It is no TOML.") from None
    return top


def _assign(tokens: list[str], table: dict[str, Any]) -> None:
    *above, name = _key(tokens, "=")
    _table_at(table, above)[name] = _value(tokens)


def _key(tokens: list[str], end: str) -> list[str]:
    names = [unquoted(tokens.pop())]
    while _takes(tokens, "."):
        names.append(unquoted(tokens.pop()))
    if not _takes(tokens, end):
        raise ValueError(f"It lacks a {end}.")
    return names


def _value(tokens: list[str]) -> object:
    if _takes(tokens, "["):
        items = []
        while not _takes(tokens, "]"):
            items.append(_value(tokens))
            _takes(tokens, ",")
        return items
    if _takes(tokens, "{"):
        table: dict[str, Any] = {}
        while not _takes(tokens, "}"):
            _assign(tokens, table)
            _takes(tokens, ",")
        return table
    token = tokens.pop()
    if token in ("true", "false"):
        return token == "true"
    if len(token) < 2 or token[0] not in "\"'":
        raise ValueError("It has a value that is neither text nor true or false.")
    return unquoted(token)


def _table_at(table: dict[str, Any], names: list[str]) -> dict[str, Any]:
    for name in names:
        table = table.setdefault(name, {})
    return table


def _takes(tokens: list[str], token: str) -> bool:
    """Remove the next token if it is this one. The next is the last of the list."""
    return tokens[-1] == token and bool(tokens.pop())
