"""Rules from the cluster's NodeFeatureRule objects.

The worker keeps what it last saw in a file. That serves it while the cluster cannot be read, and serves the facts.
"""

from __future__ import annotations

from typing import Any, Dict, NamedTuple

from ...host.errors import ProvisionError
from ...host.store import Store
from ..rules import rule
from ..rules.rule import Rule
from ..rules.shapes import mapping, sequence

CLUSTER = "cluster"
STORE = Store("cluster-rules.json", format=1)
Specs = Dict[str, Any]
"""The `spec` of each object, by its name, or the reason why it is past a limit."""


class RuleObject(NamedTuple):
    rules: list[Rule]
    faults: dict[str, str]
    """Why each origin cannot be used. It keeps its last results."""


def parse(name: str, spec: object) -> RuleObject:
    """Return the rules of one NodeFeatureRule, and its faults. As with a stock master, a bad rule costs only itself."""
    found = RuleObject([], {})
    try:
        if isinstance(spec, str):
            raise ProvisionError(spec)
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
    return STORE.load(state_dir, lambda stored: dict(stored["specs"]))


def save(state_dir: str, specs: Specs | None) -> None:
    STORE.save(state_dir, None if specs is None else {"specs": specs}, durable=False)
