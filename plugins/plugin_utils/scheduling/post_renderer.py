"""apply_scheduling between two streams of YAML.

A document that does not change passes as text, and one that does keeps its other values as they were written.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.host.documents import parse_mapping
from ...module_utils.host.errors import ProvisionError
from . import helm_yaml, placement

_BLOCK = "kubenode_scheduling"
_OVERRIDES = "kubenode_scheduling_overrides"


def main(arguments: Sequence[str]) -> int:
    try:
        if len(arguments) != 1:
            raise ProvisionError(f"Give one argument: a YAML file with {_BLOCK}, and optionally {_OVERRIDES}.")
        settings = parse_mapping(Path(arguments[0]).read_text("utf-8-sig", "replace"), arguments[0])
        if _BLOCK not in settings:
            raise ProvisionError(f"{arguments[0]} has no {_BLOCK}. Put nodeSelector, tolerations or affinity below it.")
        stream = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        rendered, warnings = render(stream, settings[_BLOCK], settings.get(_OVERRIDES))
    except (ProvisionError, OSError) as error:
        sys.stderr.write(f"{error}\n")
        return 1
    # Helm hides what a post-renderer that succeeds writes to stderr, but keeps its comments.
    comments = "".join(f"# WARNING: {' '.join(warning.split())}\n" for warning in warnings)
    sys.stderr.write(comments)
    sys.stdout.buffer.write((rendered.rstrip("\n") + "\n" + comments if comments else rendered).encode())
    return 0


def render(stream: str, block: object, overrides: object) -> tuple[str, list[str]]:
    """Return the stream of manifests with the scheduling keys placed, and the warnings."""
    texts = helm_yaml.split(stream)
    nodes, before = helm_yaml.parse(texts)
    after, warnings = placement.apply(before, block, overrides)
    documents = (
        text if old == new else _serialized(_edited(node, old, new))
        for text, node, old, new in zip(texts, nodes, before, after, strict=True)
    )
    return "".join(documents), warnings


def _serialized(node: Any) -> str:
    return yaml.serialize(node, Dumper=helm_yaml.Dumper, explicit_start=True, allow_unicode=True, width=1 << 30)


def _edited(node: Any, old: object, new: object) -> Any:
    if old == new:
        return node
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, _edited(value, old.get(key.value), new.get(key.value))) for key, value in node.value]
        pairs += [(_fresh(key), _fresh(value)) for key, value in new.items() if key not in old]
        return yaml.MappingNode(node.tag, pairs)
    if isinstance(old, list) and isinstance(new, list):
        items = [_edited(*versions) for versions in zip(node.value, old, new, strict=False)]
        return yaml.SequenceNode(node.tag, items + [_fresh(item) for item in new[len(old) :]])
    return _fresh(new)


def _fresh(value: object) -> Any:
    """Return a new YAML syntax tree for a value. It is made from JSON, which is YAML in which every text has quotes."""
    return yaml.compose(json.dumps(value, ensure_ascii=False), helm_yaml.HelmLoader)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
