"""The text of the kubelet's config drop-in."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path

import jinja2

_TEMPLATE = Path(__file__).resolve().parents[2] / "roles/kubelet/templates/drop-in.conf.j2"


def render(fields: Mapping[str, object]) -> str:
    # Plain Jinja renders once, so braces in a user's text stay text.
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["to_json"] = _one_line
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(settings=fields)


def _one_line(value: object) -> str:
    """Return a value as one line of JSON that is also valid YAML.

    JSON is used because Go's YAML reads plain words such as y and 1e3 otherwise than Python's does.
    """
    text = json.dumps(value, sort_keys=True, ensure_ascii=False)
    # YAML takes these for line breaks, or forbids them.
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
