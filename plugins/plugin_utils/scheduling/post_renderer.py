"""apply_scheduling between two streams of YAML.

Go and Python read some plain words differently, such as y, 1e3 and 0o14. So a document that does not change
passes as text, and one that does keeps its other values as they were written.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.host.documents import parse_mapping
from ...module_utils.host.errors import ProvisionError
from . import placement

_BLOCK = "kubenode_scheduling"
_OVERRIDES = "kubenode_scheduling_overrides"


class _Loader(yaml.SafeLoader):
    pass


for _tag in ("value", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda dummy, node: node.value)


def main(arguments: Sequence[str]) -> int:
    try:
        if len(arguments) != 1:
            raise ProvisionError(f"Give one argument: a YAML file with {_BLOCK}, and optionally {_OVERRIDES}.")
        settings = parse_mapping(Path(arguments[0]).read_text("utf-8-sig", "replace"), arguments[0])
        if _BLOCK not in settings:
            raise ProvisionError(f"{arguments[0]} has no {_BLOCK}. Put nodeSelector, tolerations or affinity below it.")
        rendered = render(
            sys.stdin.buffer.read().decode("utf-8-sig", "replace"), settings[_BLOCK], settings.get(_OVERRIDES)
        )
    except (ProvisionError, OSError) as error:
        sys.stderr.write(f"{error}\n")
        return 1
    sys.stdout.buffer.write(rendered.encode())
    return 0


def render(stream: str, block: object, overrides: object) -> str:
    texts = re.split(r"(?m)^(?=---(?:\s|$))", stream)
    try:
        nodes = [yaml.compose(text, _Loader) for text in texts]
        before = [node and _Loader("").construct_document(node) for node in nodes]
    except yaml.YAMLError as error:
        # The whole message would quote the text, which may be a Secret.
        raise ProvisionError(f"The manifests are not valid YAML: {getattr(error, 'problem', '')}.") from None
    after = placement.apply(before, block, overrides)
    return "".join(
        text
        if old == new
        else yaml.serialize(_edited(node, old, new), explicit_start=True, allow_unicode=True, width=1 << 30)
        for text, node, old, new in zip(texts, nodes, before, after, strict=True)
    )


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
    """JSON is YAML in which every text has quotes."""
    return yaml.compose(json.dumps(value, ensure_ascii=False), _Loader)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
