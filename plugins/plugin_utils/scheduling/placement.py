"""Put one nodeSelector, tolerations and affinity into every pod template. This needs no Ansible."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator
from typing import Any

from ...module_utils.host.errors import ProvisionError, suggestion
from ...module_utils.rules.shapes import mapping, sequence, shown, text

_KEYS = ("nodeSelector", "tolerations", "affinity")
_REQUIRED, _PREFERRED = (f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred"))
# Where built-in kinds, and the many custom ones that copy their shape, keep a pod's spec.
_TEMPLATES = (
    "spec.template.spec",
    "spec.jobTemplate.spec.template.spec",
    "spec.jobTargetRef.template.spec",
    "spec.podTemplate.spec",
    "template.spec",
)
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob")
# Operators' kinds that have the three keys right in their spec.
_OPERATORS = {
    "monitoring.coreos.com": ("Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"),
    "operator.victoriametrics.com": ("VMAgent", "VMAlert", "VMAlertmanager", "VMAuth", "VMSingle"),
    "opentelemetry.io": ("OpenTelemetryCollector", "TargetAllocator"),
}


def apply(objects: object, scheduling: object, overrides: object = None) -> list[Any]:
    block = _checked(scheduling, "scheduling")
    special = {
        text(key, "A key of overrides"): _checked(value, f"overrides.{key}") or dict.fromkeys(_KEYS)
        for key, value in mapping(overrides, "overrides").items()
    }
    # A longer pattern wins over a shorter, and a plain name over any pattern.
    order = sorted(special, key=lambda key: (not set(key) & set("*?["), len(key), key))
    result = list(map(_unshared, sequence(objects, "The input of apply_scheduling")))
    used = set()
    names = []
    for manifest in _flattened(result):
        metadata = manifest.get("metadata") or {}
        name = str(metadata.get("name") or metadata.get("generateName") or "")
        full = f"{manifest.get('kind')}/{name}"
        keys = [key for key in order if fnmatch.fnmatchcase(full if "/" in key else name, key)]
        specs = pod_specs(manifest, is_named=any(key.startswith(f"{manifest.get('kind')}/") for key in keys))
        if not specs:
            continue
        used.update(keys)
        names.append(name)
        chosen = {"tolerations": block.get("tolerations")} if _runs_everywhere(manifest) else dict(block)
        for key in keys:
            chosen.update(special[key])
        for spec in specs:
            _place(spec, _unshared(chosen))
    for key in (key for key in special if key not in used):
        fix = suggestion(key, names) if names else "There is none."
        raise ProvisionError(f"The override {key} matches no workload. {fix}")
    return result


def pod_specs(manifest: dict[str, Any], is_named: bool = False) -> list[dict[str, Any]]:
    """`is_named` means that the user says that this kind takes the keys, even if we do not know it."""
    kind = manifest.get("kind")
    group = str(manifest.get("apiVersion", "")).rpartition("/")[0]
    found = (_at(manifest, path) for path in _TEMPLATES)
    specs = [spec for spec in found if isinstance(spec, dict) and (kind in _WORKLOADS or _has_containers(spec))]
    if not specs and ((kind == "Pod" and not group) or kind in _OPERATORS.get(group, ()) or is_named):
        manifest["spec"] = manifest.get("spec") or {}
        return [manifest["spec"]]
    return specs


def _has_containers(spec: dict[str, Any]) -> bool:
    return isinstance(spec.get("containers"), list)


def _runs_everywhere(manifest: dict[str, Any]) -> bool:
    return manifest.get("kind") == "DaemonSet" or str(_at(manifest, "spec.mode")).lower() == "daemonset"


def _place(spec: dict[str, Any], block: dict[str, Any]) -> None:
    if block.get("nodeSelector"):
        spec["nodeSelector"] = {**(spec.get("nodeSelector") or {}), **block["nodeSelector"]}
    if block.get("tolerations"):
        spec["tolerations"] = _union(spec.get("tolerations"), block["tolerations"])
    for kind, rules in (block.get("affinity") or {}).items():
        for strength, wanted in ((strength, wanted) for strength, wanted in rules.items() if wanted):
            spec["affinity"] = spec.get("affinity") or {}
            present = spec["affinity"][kind] = spec["affinity"].get(kind) or {}
            combine = _both if (kind, strength) == ("nodeAffinity", _REQUIRED) else _union
            present[strength] = combine(present.get(strength), wanted)


def _union(present: Any, wanted: Any) -> Any:
    merged = list(present or [])
    for item in wanted:
        merged += [] if item in merged else [item]
    return merged


def _both(present: Any, wanted: Any) -> Any:
    """Terms are alternatives, so for two lists to hold, each term of one is joined with each of the other."""
    theirs = (present or {}).get("nodeSelectorTerms")
    ours = wanted["nodeSelectorTerms"]
    terms: list[object] = []
    for term in theirs or []:
        joined = [{**term, **{key: _union(term.get(key), other[key]) for key in other if other[key]}} for other in ours]
        # An empty term matches no node, and one that has all of one of ours needs no more.
        terms += [term] if not any(term.values()) or term in joined else joined
    return {"nodeSelectorTerms": _union([], terms or ours)}


def _checked(given: object, where: str) -> dict[str, Any]:
    """Return the keys that are given. One that is null or empty stays, to opt out with."""
    block = mapping(given, where, _KEYS)
    for name, value in mapping(block.get("nodeSelector") or None, f"{where}.nodeSelector").items():
        text(value, f"{where}.nodeSelector.{name}")
    for toleration in sequence(block.get("tolerations") or None, f"{where}.tolerations"):
        mapping(
            toleration, f"An item of {where}.tolerations", ("key", "operator", "value", "effect", "tolerationSeconds")
        )
        text(toleration.get("value", "") if toleration else None, f"A value in {where}.tolerations")
    kinds = mapping(
        block.get("affinity") or None, f"{where}.affinity", ("nodeAffinity", "podAffinity", "podAntiAffinity")
    )
    for kind, rules in kinds.items():
        for strength, wanted in mapping(rules, f"{where}.affinity.{kind}", (_REQUIRED, _PREFERRED)).items():
            place = f"{where}.affinity.{kind}.{strength}"
            if (kind, strength) != ("nodeAffinity", _REQUIRED):
                sequence(wanted, place)
                continue
            terms = sequence(mapping(wanted, place, ["nodeSelectorTerms"]).get("nodeSelectorTerms"), place)
            if not terms or not all(
                any(mapping(term, place, ("matchExpressions", "matchFields")).values()) for term in terms
            ):
                raise ProvisionError(
                    f"{place} is {shown(wanted)}, which no node matches. Give each term an expression."
                )
    return {**dict.fromkeys(mapping(given, where)), **block, **({"affinity": kinds} if kinds else {})}


def _flattened(objects: list[Any]) -> Iterator[dict[str, Any]]:
    for manifest in filter(None, objects):
        if not isinstance(manifest, dict):
            raise ProvisionError(f"{shown(manifest)} is no manifest. For YAML text, use from_yaml_all first.")
        if str(manifest.get("kind")).endswith("List") and isinstance(manifest.get("items"), list):
            yield from _flattened(manifest["items"])
        else:
            yield manifest


def _unshared(value: Any) -> Any:
    """Copy, so that a part that two manifests share through a YAML alias can change in one alone."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
