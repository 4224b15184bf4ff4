"""Rules from the cluster's NodeFeatureRule objects.

The worker keeps what it last saw in a file. That serves it while the cluster cannot be read, and serves the facts.
"""

from __future__ import annotations

import json
import os
from typing import Any, Dict, NamedTuple

from ..host.errors import ProvisionError
from ..host.files import put
from ..rules import rule
from ..rules.rule import Rule
from ..rules.shapes import mapping, sequence

CLUSTER = "cluster"
FILE = "cluster-rules.json"
_FORMAT = 1
Specs = Dict[str, Any]
"""The `spec` of each object, by its name."""


class RuleObject(NamedTuple):
    rules: list[Rule]
    faults: dict[str, str]
    """Why each origin cannot be used. It keeps its last results."""


def parse(name: str, spec: object) -> RuleObject:
    """As with a stock master, a bad rule costs only itself."""
    found = RuleObject([], {})
    try:
        listed = sequence(mapping(spec, "spec").get("rules"), "spec.rules")
    except ProvisionError as error:
        return RuleObject([], {f"{CLUSTER}:{name}": f"NodeFeatureRule {name}: {error}"})
    for number, given in enumerate(listed, 1):
        try:
            found.rules.append(rule.parse_one(given, number))
        except ProvisionError as error:
            found.faults[f"{CLUSTER}:{name}:{rule.name_of(given, number)}"] = f"NodeFeatureRule {name}: {error}"
    return found


def load(state_dir: str) -> Specs | None:
    try:
        with open(os.path.join(state_dir, FILE), encoding="utf-8") as stream:
            return dict(json.load(stream)["specs"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def save(state_dir: str, specs: Specs | None) -> None:
    content = None if specs is None else json.dumps({"format": _FORMAT, "specs": specs}).encode()
    put(os.path.join(state_dir, FILE), content, durable=False)
