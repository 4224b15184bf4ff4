"""Reading YAML and JSON documents."""

from __future__ import annotations

import functools
import json
from typing import Any

from .errors import ProvisionError

# What an editor does not show, and YAML does not take.
_UNSEEN = {
    "\t": "It holds a tab. Use plain spaces.",
    "\xa0": "It holds a non-breaking space. Use plain spaces.",
    "\0": "It holds NUL bytes, as UTF-16 does. Save it as UTF-8.",
}
_MOST_TO_REMEMBER = 16 * 1024


def parse_mapping(text: str, origin: str) -> dict[str, Any]:
    """Parse a file whose first document holds a mapping."""
    document = next(iter(parse_all(text, origin)), None)
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise ProvisionError(f"{origin} must hold keys and values, not a {type(document).__name__}.")
    return document


def parse_all(text: str, origin: str) -> list[object]:
    """Parse every document into JSON's types. Errors never quote the text, since it may hold secrets."""
    if not text.strip():
        return []
    try:
        return [json.loads(text)]
    except (ValueError, RecursionError):
        return _parse_yaml(text, origin)


def _as_json(text: str, origin: str) -> str:
    """Return the YAML documents as the text of a JSON list. Refuse YAML whose aliases blow it up."""
    import yaml  # The zipapp carries it, and modules get it from their action plugin.

    pieces = []
    size = 0
    for piece in json.JSONEncoder(default=str).iterencode(list(yaml.safe_load_all(text))):
        pieces.append(piece)
        size += len(piece)
        if size > 100 * len(text) + 1000:
            raise ProvisionError(f"{origin} grows a hundredfold through its aliases. Use fewer.")
    return "".join(pieces)


# One plan reads the kubelet's few files dozens of times, and PyYAML is slow without its C extension.
_remembered_as_json = functools.lru_cache(maxsize=8)(_as_json)


def _parse_yaml(text: str, origin: str) -> list[object]:
    convert = _remembered_as_json if len(text) <= _MOST_TO_REMEMBER else _as_json
    try:
        return list(json.loads(convert(text, origin)))
    except (ProvisionError, ImportError):
        raise
    except Exception as error:
        # PyYAML lets any of Python's errors out, as for a value that does not fit its tag or an escape past Unicode.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        fix = (
            " ".join(advice for character, advice in _UNSEEN.items() if character in text)
            or "Check its indentation and quotes."
        )
        raise ProvisionError(f"{origin} is not valid YAML{place}. {fix}") from None
