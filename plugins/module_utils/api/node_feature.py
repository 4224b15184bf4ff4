"""A node's NodeFeature object, which a stock nfd-master turns into labels."""

from __future__ import annotations

from typing import Any

from .client import ApiError
from .node import NodeApi
from .node_metadata import FIELD_MANAGER

GROUP = "nfd.k8s-sigs.io/v1alpha1"
NODE_NAME_LABEL = "nfd.node.kubernetes.io/node-name"
_MANAGED_BY = "app.kubernetes.io/managed-by"


def collection(namespace: str) -> str:
    return f"/apis/{GROUP}/namespaces/{namespace}/nodefeatures"


def build(node_name: str, owner_uid: str, labels: dict[str, str], features: dict[str, Any]) -> dict[str, Any]:
    metadata: dict[str, object] = {
        "name": node_name,
        "labels": {NODE_NAME_LABEL: node_name, _MANAGED_BY: FIELD_MANAGER},
    }
    if owner_uid:
        metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "Node", "name": node_name, "uid": owner_uid}]
    spec = {"labels": labels, "features": features}
    return {"apiVersion": GROUP, "kind": "NodeFeature", "metadata": metadata, "spec": spec}


def is_ours(found: dict[str, Any] | None) -> bool:
    return bool(found and (found["metadata"].get("labels") or {}).get(_MANAGED_BY) == FIELD_MANAGER)


def labels_of(found: dict[str, Any] | None) -> dict[str, str]:
    """Return the labels in an object of ours, and none for another's."""
    return dict(found.get("spec", {}).get("labels") or {}) if found and is_ours(found) else {}


def last_writer(found: dict[str, Any]) -> str:
    entries = [entry for entry in found["metadata"].get("managedFields") or [] if entry["manager"] != FIELD_MANAGER]
    return str(max(entries, key=lambda entry: entry.get("time", ""))["manager"]) if entries else "someone"


def matches(found: dict[str, Any] | None, wanted: dict[str, Any]) -> bool:
    return bool(
        found
        and found.get("spec") == wanted["spec"]
        and (found["metadata"].get("labels") or {}).items() >= wanted["metadata"]["labels"].items()
        and found["metadata"].get("ownerReferences") == wanted["metadata"].get("ownerReferences")
    )


class NodeFeatureApi:
    def __init__(self, node: NodeApi, namespace: str) -> None:
        self._client = node.client
        self._collection = collection(namespace)
        self._path = f"{self._collection}/{node.segment}"

    def find(self) -> Any:
        return self._client.find(self._path)

    def store(self, found: dict[str, Any] | None, wanted: dict[str, Any]) -> Any:
        """Replace the whole spec. Server-side apply would keep what a stock worker once put there."""
        query = f"?fieldManager={FIELD_MANAGER}"
        if found is None:
            return self._client.request("POST", self._collection + query, wanted)
        kept = {key: found["metadata"].get(key) for key in ("resourceVersion", "annotations", "finalizers")}
        labels = {**(found["metadata"].get("labels") or {}), **wanted["metadata"]["labels"]}
        metadata = {**wanted["metadata"], **kept, "labels": labels}
        return self._client.request("PUT", self._path + query, {**wanted, "metadata": metadata})

    def delete(self, found: dict[str, Any]) -> None:
        try:
            self._client.request("DELETE", self._path, {"preconditions": {"uid": found["metadata"]["uid"]}})
        except ApiError as error:
            if error.status != 404:
                raise
