"""Reading YAML and JSON documents."""

from __future__ import annotations

import json
from typing import Any

from .errors import ProvisionError


def parse_mapping(text: str, origin: str) -> dict[str, Any]:
    """Parse a document that holds a mapping. Errors never quote it, since it may hold secrets."""
    text = text.lstrip("\ufeff")
    try:
        document = json.loads(text)
    except ValueError:
        document = _parse_yaml(text, origin)
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise ProvisionError(f"{origin} must hold keys and values, not a {type(document).__name__}.")
    return document


def _parse_yaml(text: str, origin: str) -> object:
    import yaml  # The zipapp carries it, and modules get it from their action plugin.

    try:
        document = next(yaml.safe_load_all(text), None)
        return json.loads(json.dumps(document, default=str))
    except (yaml.YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise ProvisionError(
            f"{origin} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}. Mend it."
        ) from None
