"""The API server stores objects that nest deeper than Python can follow. One must not spoil the list that holds it."""

from __future__ import annotations

import json
import re
from typing import Any

MAX_DEPTH = 50
# Far enough past the limit that a part of the answer still counts as too deep.
_CUT_DEPTH = 2 * MAX_DEPTH
_TOKEN = re.compile(rb'\\.|["\[\]{}]', re.DOTALL)


def loads(text: bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        return json.loads(_cut(text))


def is_too_deep(value: object) -> bool:
    level = [value]
    for dummy in range(MAX_DEPTH):
        holders = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, (dict, list))
        )
        level = [item for holder in holders for item in holder]
    return bool(level)


def _cut(text: bytes) -> bytes:
    """Put null for each mapping or list at the depth of the cut."""
    kept = []
    depth = start = 0
    is_in_string = False
    for token in _TOKEN.finditer(text):
        if token[0] == b'"':
            is_in_string = not is_in_string
        elif not is_in_string and token[0] in b"[{":
            depth += 1
            if depth == _CUT_DEPTH:
                kept += [text[start : token.start()], b"null"]
        elif not is_in_string:
            if depth == _CUT_DEPTH:
                start = token.end()
            depth -= 1
    return b"".join([*kept, text[start:]])
