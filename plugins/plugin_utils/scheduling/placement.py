"""Put one nodeSelector, tolerations and affinity into every object that leads to pods. This needs no Ansible."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from ...module_utils.nfd.rules.shapes import mapping, sequence, within
from . import limits, schemas
from .blocks import Block, Override, read_block, read_overrides
from .finder import Finder, Found
from .paths import dotted, unshared
from .site import POD, place


class Placed(NamedTuple):
    objects: list[Any]
    warnings: list[str]


def apply(objects: object, scheduling: object, overrides: object = None) -> Placed:
    block = read_block(scheduling, "scheduling")
    special = read_overrides(overrides)
    given = sequence(objects, "The input of apply_scheduling")
    limits.check_values(given)
    result = list(map(unshared, given))
    manifests = list(_flattened(result))
    definitions = schemas.index(manifests)
    kinds = {str(manifest.get("kind")) for manifest in manifests}
    workloads: list[tuple[str, str]] = []
    warnings = []
    for number, manifest in enumerate(manifests, 1):
        kind = str(manifest.get("kind"))
        metadata = mapping(manifest.get("metadata") or None, f"Manifest {number}, a {kind}: metadata")
        name = str(metadata.get("name") or metadata.get("generateName") or "")
        matching = [override for override in special if override.matches(kind, name)]
        finder = Finder(manifest, name, definitions.get((str(manifest.get("apiVersion")), kind)))
        with within(f"{kind}/{name}"):
            found = _overridden(finder, finder.find(kinds), matching, kind)
            warnings += [f"{kind}/{name}: {warning}" for warning in _fill(manifest, found, block, matching)]
        if found.sites or found.warnings or finder.is_known() or _is_named(matching, kind):
            workloads.append((kind, name))
    for override in special:
        if not any(override.matches(*workload) for workload in workloads):
            fix = suggestion(override.key, [name for kind, name in workloads]) if workloads else "There is none."
            raise ProvisionError(f"The override {override.key} matches no workload. {fix}")
    return Placed(result, warnings)


def _is_named(overrides: list[Override], kind: str) -> bool:
    return any(override.key.startswith(f"{kind}/") for override in overrides)


def _overridden(finder: Finder, found: Found, overrides: list[Override], kind: str) -> Found:
    """Return the sites that the overrides choose, or else those that were found.

    Kind/name with no path says that a kind which we do not know takes the keys in its spec.
    """
    paths = [override.paths for override in overrides if override.paths]
    if paths:
        return finder.at_paths(paths[-1], found.sites)
    if _is_named(overrides, kind) and not (found.sites or finder.is_known() or _opts_out(overrides)):
        return finder.at_paths(["spec"], [])
    return found


def _opts_out(overrides: list[Override]) -> bool:
    own = _joined(overrides)
    return own.keys() == POD.keys() and not any(own.values())


def _joined(overrides: list[Override]) -> Block:
    return {key: value for override in overrides for key, value in override.block.items()}


def _fill(manifest: dict[str, Any], found: Found, block: Block, overrides: list[Override]) -> list[str]:
    """Put the block and its overrides in each site, and return the warnings.

    Where there is nothing to place, there are none.
    """
    own = _joined(overrides)
    if not any({**block, **own}.values()):
        return []
    warnings = list(found.warnings)
    for site in found.sites:
        general = {"tolerations": block.get("tolerations")} if site.runs_everywhere else block
        refused = place(manifest, site, {**general, **own})
        if refused:
            warnings.append(f"{dotted(site.path)} takes no {' or '.join(refused)}, so its pods do not get that.")
    return warnings


def _flattened(objects: list[Any]) -> Iterator[dict[str, Any]]:
    for manifest in filter(None, objects):
        if not isinstance(manifest, dict):
            raise ProvisionError(f"{quoted(manifest)} is no manifest. Give a list of mappings, or one text.")
        if str(manifest.get("kind")).endswith("List") and isinstance(manifest.get("items"), list):
            yield from _flattened(manifest["items"])
        else:
            yield manifest
