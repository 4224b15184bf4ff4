"""What a Node has of labels, annotations and extended resources, and whose each is. `kinds` says how they are named."""

from __future__ import annotations

import copy
from typing import Any, Collection, Mapping

from ..host.quantities import canonical
from . import kinds
from .kinds import ANNOTATION, LABEL, RESOURCE

FIELD_MANAGER = "kubenode-nfd-worker"
# A stock nfd-master lists what is its own in these annotations. One that runs with -instance puts its name in front.
_MASTERS_LISTS = {
    "nfd.node.kubernetes.io/feature-labels": LABEL,
    "nfd.node.kubernetes.io/feature-annotations": ANNOTATION,
    "nfd.node.kubernetes.io/extended-resources": RESOURCE,
}
_MASTER = {"manager": "nfd-master", "operation": "Update", "apiVersion": "v1"}
_PLACES = {
    LABEL: ("f:metadata", "f:labels"),
    ANNOTATION: ("f:metadata", "f:annotations"),
    RESOURCE: ("f:status", "f:capacity"),
}
_ALLOCATABLE = ("f:status", "f:allocatable")


class NodeMetadata:
    def __init__(self, metadata: dict[str, Any], capacity: Mapping[str, str] | None = None) -> None:
        """Work out who holds each of the Node's labels, annotations and extended resources.

        `capacity` is None unless the whole Node was read. Without it, `labels` lacks the resources.
        """
        self.uid: str = metadata["uid"]
        self.version: str = metadata["resourceVersion"]
        self.capacity = capacity
        annotations = metadata.get("annotations") or {}
        self.labels: dict[str, str] = {
            **(metadata.get("labels") or {}),
            **{f"{ANNOTATION}:{name}": value for name, value in annotations.items()},
            **{f"{RESOURCE}:{name}": canonical(value) for name, value in (capacity or {}).items() if "/" in name},
        }
        self._managers: list[dict[str, Any]] = metadata.get("managedFields") or []
        self._masters_lists = {
            key: {kinds.marked(kind, name): name for name in listed.split(",")}
            for key, listed in annotations.items()
            for ending, kind in _MASTERS_LISTS.items()
            if key.endswith(ending) and listed
        }
        self.masters = {name for listed in self._masters_lists.values() for name in listed}
        """What a stock nfd-master counts as its own."""
        self.ours: set[str] = set()
        """What our field manager holds."""
        self.others: dict[str, str] = {}
        """For each that another field manager holds, that manager."""
        self._resource_holders = []
        for entry in self._managers:
            resources = _held(entry, RESOURCE)
            names = _held(entry, LABEL) + _held(entry, ANNOTATION) + resources
            self._resource_holders += [(name, entry.get("manager")) for name in resources]
            if entry.get("manager") == FIELD_MANAGER and entry.get("operation") == "Apply":
                self.ours.update(names)
            else:
                self.others.update(dict.fromkeys(names, entry.get("manager", "unknown")))
        self._not_ours = self.labels.keys() - self.ours
        self.foreign = {*self._not_ours, *self.others, *self.masters}
        """What anyone else has a claim to."""

    @property
    def has_resources_of_nfd(self) -> bool:
        return kinds.has(RESOURCE, self.ours | self.masters)

    def our_labels(self) -> dict[str, str]:
        labels = self.labels.copy()
        for name in self._not_ours:
            del labels[name]
        return labels

    def has_same_labels(self, other: NodeMetadata) -> bool:
        return all(getattr(self, part) == getattr(other, part) for part in ("uid", "labels", "ours", "masters"))

    def after(self, metadata: dict[str, Any]) -> NodeMetadata | None:
        """Return newer metadata with the capacity that we know, or None if the Node has to be read anew.

        Whoever changes a resource becomes its manager, so a change of those managers shows that the capacity is stale.
        """
        newer = NodeMetadata(metadata, self.capacity)
        return (
            newer
            if self.capacity is None or sorted(newer._resource_holders) == sorted(self._resource_holders)
            else None
        )

    def disowning(self, names: Collection[str], unlist: bool) -> dict[str, object]:
        """Return the metadata of a patch for `NodeApi.disown`."""
        managers = copy.deepcopy(self._managers)
        for entry in managers:
            for kind, name in map(kinds.split, names):
                for place in (_PLACES[kind], *([_ALLOCATABLE] if kind == RESOURCE else [])):
                    _let_go(entry, place, name)
        managers = [entry for entry in managers if entry.get("fieldsV1")]
        # With no manager at all, they would go along with the last that has one.
        for kind, name in map(kinds.split, [] if unlist else sorted(self.masters.intersection(names))):
            section, field = _PLACES[kind]
            fields = _masters_entry(managers, "status" if kind == RESOURCE else None)["fieldsV1"]
            fields.setdefault(section, {}).setdefault(field, {})[f"f:{name}"] = {}
        metadata: dict[str, object] = {"resourceVersion": self.version, "managedFields": managers or [{}]}
        if unlist and self._masters_lists:
            metadata["annotations"] = {
                key: ",".join(spelling for name, spelling in listed.items() if name not in names) or None
                for key, listed in self._masters_lists.items()
            }
        return metadata


def _held(entry: dict[str, Any], kind: str) -> list[str]:
    section, field = _PLACES[kind]
    mark = "" if kind == LABEL else f"{kind}:"
    return [mark + name[2:] for name in entry.get("fieldsV1", {}).get(section, {}).get(field, {}) if name != "."]


def _let_go(entry: dict[str, Any], place: tuple[str, str], name: str) -> None:
    """Remove a name from one entry of `managedFields`, along with each set that this leaves empty.

    An empty set would claim the whole field that it stands for.
    """
    section, field = place
    sections = entry.get("fieldsV1", {})
    if field in sections.get(section, {}):
        sections[section][field].pop(f"f:{name}", None)
        if not sections[section][field]:
            del sections[section][field]
        if not sections[section]:
            del sections[section]


def _masters_entry(managers: list[dict[str, Any]], subresource: str | None) -> dict[str, Any]:
    for entry in managers:
        if entry.items() >= _MASTER.items() and entry.get("subresource") == subresource:
            return entry
    managers.append({**_MASTER, "subresource": subresource, "fieldsType": "FieldsV1", "fieldsV1": {}})
    return managers[-1]
