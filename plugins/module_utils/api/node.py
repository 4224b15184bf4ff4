"""The calls that a node makes about itself."""

from __future__ import annotations

import copy
from typing import Any, Collection, Mapping
from urllib.parse import quote

from ..host.errors import ProvisionError
from ..host.times import parse_time
from .client import METADATA_ONLY, Client
from .kubeconfig import NODE_USER, Kubeconfig
from .prefix import full_name

FIELD_MANAGER = "kubenode-nfd-worker"
_DRAIN_MANAGER = "kubenode-drain"
NODES = "/api/v1/nodes"
# A stock nfd-master lists its labels here. One that runs with -instance puts its name in front.
_MASTER_ANNOTATION = "nfd.node.kubernetes.io/feature-labels"
_MASTER = {"manager": "nfd-master", "operation": "Update", "apiVersion": "v1"}


def is_ready(node: dict[str, Any]) -> bool:
    conditions = node.get("status", {}).get("conditions") or []
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def pressures(node: dict[str, Any]) -> set[str]:
    true = (each["type"] for each in node.get("status", {}).get("conditions") or [] if each["status"] == "True")
    return {"MemoryPressure", "DiskPressure", "PIDPressure"}.intersection(true)


def internal_addresses(node: dict[str, Any]) -> list[str]:
    return [each["address"] for each in node.get("status", {}).get("addresses") or [] if each["type"] == "InternalIP"]


class NodeMetadata:
    def __init__(self, metadata: dict[str, Any]) -> None:
        self.uid: str = metadata["uid"]
        self.version: str = metadata["resourceVersion"]
        self.labels: dict[str, str] = metadata.get("labels") or {}
        self.managers: list[dict[str, Any]] = metadata.get("managedFields") or []
        self.master_lists: dict[str, list[str]] = {
            key: listed.split(",")
            for key, listed in (metadata.get("annotations") or {}).items()
            if key.endswith(_MASTER_ANNOTATION) and listed
        }
        self.masters = {full_name(name) for listed in self.master_lists.values() for name in listed}
        """The labels that a stock nfd-master counts as its own."""
        self.ours: set[str] = set()
        """The labels that our field manager holds."""
        self.others: dict[str, str] = {}
        """For each label that another field manager holds, that manager."""
        for entry in self.managers:
            names = [field[2:] for field in _label_fields(entry) if field.startswith("f:")]
            if entry.get("manager") == FIELD_MANAGER and entry.get("operation") == "Apply":
                self.ours.update(names)
            else:
                self.others.update(dict.fromkeys(names, entry.get("manager", "unknown")))

    def our_labels(self) -> dict[str, str]:
        return {name: value for name, value in self.labels.items() if name in self.ours}

    def has_same_labels(self, other: NodeMetadata) -> bool:
        return all(getattr(self, part) == getattr(other, part) for part in ("uid", "labels", "ours", "masters"))


def _label_fields(entry: dict[str, Any]) -> dict[str, object]:
    fields: dict[str, object] = entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
    return fields


def _masters_fields(managers: list[dict[str, Any]]) -> Any:
    entry = next((each for each in managers if each.items() >= _MASTER.items() and not each.get("subresource")), None)
    if entry is None:
        entry = {**_MASTER, "fieldsType": "FieldsV1", "fieldsV1": {}}
        managers.append(entry)
    return entry["fieldsV1"].setdefault("f:metadata", {}).setdefault("f:labels", {})


class NodeApi:
    def __init__(self, kubeconfig: Kubeconfig, name: str | None = None) -> None:
        self.client = Client(kubeconfig)
        self.name = name or kubeconfig.node_name() or self._ask_name(kubeconfig)
        self.segment = quote(self.name, safe="")
        self._path = f"{NODES}/{self.segment}"

    def metadata(self) -> NodeMetadata:
        return NodeMetadata(self.client.request("GET", self._path, accept=METADATA_ONLY)["metadata"])

    def apply_labels(
        self, seen: NodeMetadata, labels: Mapping[str, str], force: bool = False, dry_run: bool = False
    ) -> NodeMetadata:
        """Make `labels` the whole set that our field manager holds."""
        # Without the uid, applying to a deleted Node would create it.
        metadata: dict[str, object] = {"name": self.name, "uid": seen.uid}
        if labels:
            metadata["labels"] = dict(labels)
        if force and not dry_run:
            # Force covers every label sent, so the Node must still be as the caller saw it.
            metadata["resourceVersion"] = seen.version
        query = f"&force={str(force).lower()}{'&dryRun=All' if dry_run else ''}"
        return self._patch({"apiVersion": "v1", "kind": "Node", "metadata": metadata}, "apply-patch+yaml", query)

    def disown(self, seen: NodeMetadata, names: Collection[str], unlist: bool = False) -> NodeMetadata:
        """Leave labels in place with no field manager, so that they can change hands with no gap.

        Those that a stock nfd-master lists become its own. With `unlist`, it no longer lists them instead.
        """
        managers = copy.deepcopy(seen.managers)
        for entry in managers:
            for name in names:
                _label_fields(entry).pop(f"f:{name}", None)
            if not _label_fields(entry):
                # An empty set would stand for the labels as a whole.
                entry.get("fieldsV1", {}).get("f:metadata", {}).pop("f:labels", None)
        managers = [entry for entry in managers if entry.get("fieldsV1") != {"f:metadata": {}}]
        inherited = [] if unlist else sorted(seen.masters.intersection(names))
        if inherited:
            # With no manager at all, they would go along with the last label that has one.
            _masters_fields(managers).update({f"f:{name}": {} for name in inherited})
        metadata: dict[str, object] = {"resourceVersion": seen.version, "managedFields": managers or [{}]}
        if unlist and seen.master_lists:
            metadata["annotations"] = {
                key: ",".join(name for name in listed if full_name(name) not in names) or None
                for key, listed in seen.master_lists.items()
            }
        return self._patch({"metadata": metadata}, "merge-patch+json")

    def whole(self) -> Any:
        return self.client.request("GET", self._path)

    def pods(self, fresh: bool = False) -> list[Any]:
        """Unless `fresh`, the API server answers from its cache, which costs it far less."""
        path = f"/api/v1/pods?fieldSelector=spec.nodeName%3D{self.segment}{'' if fresh else '&resourceVersion=0'}"
        return list(self.client.request("GET", path)["items"])

    def claim_cordon(self, claim: bool) -> None:
        """The API server records whose cordon it is, so giving up ours leaves one that someone else has set since."""
        body = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "uid": self.metadata().uid},
            **({"spec": {"unschedulable": True}} if claim else {}),
        }
        path = f"{self._path}?fieldManager={_DRAIN_MANAGER}"
        self.client.request("PATCH", path, body, "application/apply-patch+yaml", METADATA_ONLY)

    def evict(self, pod_metadata: dict[str, Any]) -> None:
        name = pod_metadata["name"]
        namespace = pod_metadata["namespace"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            # A StatefulSet gives the pod's successor the same name.
            "deleteOptions": {"preconditions": {"uid": pod_metadata["uid"]}},
        }
        self.client.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)

    def lease_renewed(self) -> float:
        """Return when the kubelet last renewed its Lease, by the node's own clock."""
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{self.segment}"
        return parse_time(self.client.request("GET", path)["spec"].get("renewTime", "")) or 0

    def close(self) -> None:
        self.client.close()

    def _patch(self, body: object, kind: str, query: str = "") -> NodeMetadata:
        path = f"{self._path}?fieldManager={FIELD_MANAGER}{query}"
        return NodeMetadata(self.client.request("PATCH", path, body, f"application/{kind}", METADATA_ONLY)["metadata"])

    def _ask_name(self, kubeconfig: Kubeconfig) -> str:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        try:
            answer = self.client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        finally:
            self.close()
        user = str(answer["status"]["userInfo"]["username"])
        if not user.startswith(NODE_USER):
            raise ProvisionError(
                f"{kubeconfig.path} is for {user}, not for a node. Use the kubelet's, or give --node-name."
            )
        return user[len(NODE_USER) :]
