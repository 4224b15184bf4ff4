"""A place in a manifest that takes scheduling keys, and how a block is merged into what is there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils.nfd.rules.shapes import mapping, sequence
from .blocks import AFFINITIES, REQUIRED, Block
from .paths import Path, dotted, make, unshared

Fields = Mapping[str, str]
"""For each key of a block that a site takes, where it goes below the site."""
POD: Fields = {
    "nodeSelector": "nodeSelector",
    "tolerations": "tolerations",
    **{kind: f"affinity.{kind}" for kind in AFFINITIES},
}


class Site(NamedTuple):
    path: Path
    fields: Fields = POD
    runs_everywhere: bool = False
    inherited: Mapping[str, Any] = {}
    """What the pods get while the site lacks a key, and would lose if we set the key without it."""
    needs: Mapping[str, Any] = {}
    """What the schema requires beside the keys."""


def place(manifest: dict[str, Any], site: Site, block: Block) -> list[str]:
    """Merge the block into the manifest at this site, and return the keys that the site does not take."""
    wanted = {key: unshared(value) for key, value in block.items() if value}
    if "nodeSelector" in wanted and "nodeSelector" not in site.fields and "nodeAffinity" in site.fields:
        wanted["nodeAffinity"] = _merged(
            "nodeAffinity", wanted.get("nodeAffinity"), _as_affinity(wanted.pop("nodeSelector"))
        )
    for key in (key for key in wanted if key in site.fields):
        path = (*site.path, *site.fields[key].split("."))
        parent = make(manifest, path[:-1])
        for name, value in site.needs.items():
            make(manifest, site.path).setdefault(name, unshared(value))
        present = parent.get(path[-1]) or unshared(site.inherited.get(key))
        parent[path[-1]] = _merged(key, present, wanted[key], dotted(path))
    return [key for key in wanted if key not in site.fields]


def _as_affinity(selector: dict[str, str]) -> dict[str, Any]:
    expressions = [{"key": name, "operator": "In", "values": [value]} for name, value in selector.items()]
    return {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}


def _merged(key: str, present: Any, wanted: Any, where: str = "") -> Any:
    if key == "nodeSelector":
        return {**mapping(present, where), **wanted}
    if key == "tolerations":
        return _union(present, wanted, where)
    rules = mapping(present, where)
    for strength, more in wanted.items():
        combine = _both if (key, strength) == ("nodeAffinity", REQUIRED) else _union
        rules[strength] = combine(rules.get(strength) or None, more, f"{where}.{strength}")
    return rules


def _union(present: Any, wanted: Any, where: str) -> Any:
    merged = list(sequence(present or None, where))
    for item in wanted:
        if item not in merged:
            merged.append(item)
    return merged


def _both(present: Any, wanted: Any, where: str) -> Any:
    """Return a required node affinity that holds only where both of these do.

    Terms are alternatives, so each term of one is joined with each term of the other.
    """
    ours = wanted["nodeSelectorTerms"]
    terms: list[object] = []
    for given in sequence(mapping(present, where).get("nodeSelectorTerms"), f"{where}.nodeSelectorTerms"):
        term = mapping(given, f"A term of {where}")
        joined = [
            {**term, **{key: _union(term.get(key), other[key], f"{key} of {where}") for key in other if other[key]}}
            for other in ours
        ]
        # An empty term matches no node, and one that has all of one of ours needs no more.
        terms += [term] if not any(term.values()) or term in joined else joined
    return {"nodeSelectorTerms": _union([], terms or ours, where)}
