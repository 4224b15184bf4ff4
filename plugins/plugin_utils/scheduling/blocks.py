"""The user's scheduling block and overrides, checked."""

from __future__ import annotations

import fnmatch
from typing import Any, NamedTuple

from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.nfd.rules.shapes import mapping, sequence, text, texts

KEYS = ("nodeSelector", "tolerations", "affinity")
AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_OF_A_TOLERATION = ("key", "operator", "value", "effect", "tolerationSeconds")

Block = dict[str, Any]
"""Any of nodeSelector, tolerations and the three affinities, side by side. None opts out."""


class Override(NamedTuple):
    key: str
    block: Block
    paths: tuple[str, ...]

    def matches(self, kind: str, name: str) -> bool:
        return fnmatch.fnmatchcase(f"{kind}/{name}" if "/" in self.key else name, self.key)


def read_block(given: object, where: str) -> Block:
    checked = mapping(given, where, KEYS)
    for name, value in mapping(checked.get("nodeSelector") or None, f"{where}.nodeSelector").items():
        text(value, f"{where}.nodeSelector.{name}")
    for toleration in sequence(checked.get("tolerations") or None, f"{where}.tolerations"):
        mapping(toleration, f"An item of {where}.tolerations", _OF_A_TOLERATION)
        text(toleration.get("value", "") if toleration else None, f"A value in {where}.tolerations")
    block: Block = {key: checked.get(key) for key in mapping(given, where)}
    if "affinity" in block:
        block.update(_affinities(block.pop("affinity") or None, f"{where}.affinity"))
    return block


def read_overrides(given: object) -> list[Override]:
    """Return the overrides from weak to strong.

    A longer pattern wins over a shorter, and a plain name over any pattern.
    """
    overrides = [_override(text(key, "A key of overrides"), each) for key, each in mapping(given, "overrides").items()]
    return sorted(overrides, key=lambda each: (not set(each.key) & set("*?["), len(each.key), each.key))


def _override(key: str, given: object) -> Override:
    where = f"overrides.{key}"
    path = mapping(given, where, (*KEYS, "path")).get("path")
    paths = texts([path] if isinstance(path, str) else path, f"{where}.path")
    if paths and "/" not in key:
        raise ProvisionError(f"{where} has a path, which suits one kind only. Name the override Kind/{key}.")
    for each in paths:
        if not all(each.split(".")):
            raise ProvisionError(
                f"{where}.path is {quoted(each)}. Join the keys with dots, as in spec.server.placement."
            )
    keys = {name: value for name, value in mapping(given, where).items() if name != "path"}
    return Override(key, read_block(keys if keys or paths else dict.fromkeys(KEYS), where), paths)


def _affinities(given: object, where: str) -> Block:
    """Return the rules for each kind of affinity that is to be replaced, with None for a kind that gets none.

    An affinity replaces the global one whole, unless all that it does is to opt out of some of its kinds.
    """
    kinds = {
        kind: _affinity(kind, rules, f"{where}.{kind}") for kind, rules in mapping(given, where, AFFINITIES).items()
    }
    named = mapping(given, where)
    if named and not kinds:
        return dict.fromkeys(named)
    return {**dict.fromkeys(AFFINITIES), **kinds}


def _affinity(kind: str, given: object, where: str) -> dict[str, Any]:
    rules = mapping(given, where, (REQUIRED, _PREFERRED))
    for strength, wanted in rules.items():
        place = f"{where}.{strength}"
        if (kind, strength) != ("nodeAffinity", REQUIRED):
            sequence(wanted, place)
            continue
        terms = sequence(mapping(wanted, place, ["nodeSelectorTerms"]).get("nodeSelectorTerms"), place)
        if not terms or not all(
            any(mapping(term, place, ("matchExpressions", "matchFields")).values()) for term in terms
        ):
            raise ProvisionError(f"{place} is {quoted(wanted)}, which no node matches. Give each term an expression.")
    return {strength: wanted for strength, wanted in rules.items() if wanted}
