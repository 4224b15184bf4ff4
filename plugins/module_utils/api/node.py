"""The calls that a node makes about itself."""

from __future__ import annotations

from typing import Any, Collection, Mapping
from urllib.parse import quote

from ..host.errors import ProvisionError
from ..host.times import parse_time
from . import kinds
from .client import METADATA_ONLY, Client
from .kubeconfig import NODE_USER, Kubeconfig
from .node_metadata import FIELD_MANAGER, NodeMetadata

_DRAIN_MANAGER = "kubenode-drain"
NODES = "/api/v1/nodes"
_APPLY = "application/apply-patch+yaml"
_MERGE = "application/merge-patch+json"


def is_ready(node: dict[str, Any]) -> bool:
    conditions = node.get("status", {}).get("conditions") or []
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def pressures(node: dict[str, Any]) -> set[str]:
    true = (each["type"] for each in node.get("status", {}).get("conditions") or [] if each["status"] == "True")
    return {"MemoryPressure", "DiskPressure", "PIDPressure"}.intersection(true)


def internal_addresses(node: dict[str, Any]) -> list[str]:
    return [each["address"] for each in node.get("status", {}).get("addresses") or [] if each["type"] == "InternalIP"]


class NodeApi:
    def __init__(self, kubeconfig: Kubeconfig, name: str | None = None) -> None:
        self.client = Client(kubeconfig)
        self.name = name or kubeconfig.node_name() or self._ask_name(kubeconfig)
        self.segment = quote(self.name, safe="")
        self._path = f"{NODES}/{self.segment}"

    def metadata(self, with_resources: bool = False) -> NodeMetadata:
        """Fetch the Node's metadata.

        Extended resources are only in the whole Node, so that is read only if they are asked for or NFD has set some.
        """
        if not with_resources:
            seen = NodeMetadata(self.client.request("GET", self._path, accept=METADATA_ONLY)["metadata"])
            if not seen.has_resources_of_nfd:
                return seen
        return _of_whole(self.whole())

    def apply_labels(
        self, seen: NodeMetadata, labels: Mapping[str, str], force: bool = False, dry_run: bool = False
    ) -> NodeMetadata:
        """Make `labels` the whole set that our field manager holds.

        Resources go first, so that a pod which a label attracts finds them.
        """
        resources = kinds.only(kinds.RESOURCE, labels)
        wanted = {"labels": kinds.only(kinds.LABEL, labels), "annotations": kinds.only(kinds.ANNOTATION, labels)}
        if seen.capacity is not None and resources != kinds.only(kinds.RESOURCE, seen.our_labels()):
            seen = self._apply_resources(seen, resources, dry_run)
            if seen.our_labels() == labels:
                return seen
        # Without the uid, applying to a deleted Node would create it.
        metadata = {"name": self.name, "uid": seen.uid, **{key: each for key, each in wanted.items() if each}}
        if force and not dry_run:
            # Force covers every label sent, so the Node must still be as the caller saw it.
            metadata["resourceVersion"] = seen.version
        body = {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
        return self._patch(seen, body, _APPLY, _query(force, dry_run))

    def disown(self, seen: NodeMetadata, names: Collection[str], unlist: bool = False) -> NodeMetadata:
        """Leave labels in place with no field manager, so that they can change hands with no gap.

        Those that a stock nfd-master lists become its own. With `unlist`, it no longer lists them instead.
        """
        return self._patch(seen, {"metadata": seen.disowning(names, unlist)}, _MERGE)

    def whole(self) -> Any:
        return self.client.request("GET", self._path)

    def pods(self, fresh: bool = False) -> list[Any]:
        """List the pods on this node.

        Unless `fresh`, the API server answers from its cache, which costs it far less.
        """
        path = f"/api/v1/pods?fieldSelector=spec.nodeName%3D{self.segment}{'' if fresh else '&resourceVersion=0'}"
        return list(self.client.request("GET", path)["items"])

    def claim_cordon(self, claim: bool) -> None:
        """Cordon the Node, or give our cordon up. The API server keeps one that someone else has set since."""
        body = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "uid": self.metadata().uid},
            # A spec that is left out would go whole, with the taints that nobody manages.
            "spec": {"unschedulable": True} if claim else {},
        }
        path = f"{self._path}?fieldManager={_DRAIN_MANAGER}"
        self.client.request("PATCH", path, body, _APPLY, METADATA_ONLY)

    def evict(self, pod_metadata: dict[str, Any], is_dry_run: bool = False) -> None:
        name = pod_metadata["name"]
        namespace = pod_metadata["namespace"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            # A StatefulSet gives the pod's successor the same name.
            "deleteOptions": {"preconditions": {"uid": pod_metadata["uid"]}, "dryRun": ["All"] * is_dry_run},
        }
        self.client.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)

    def delete_pod(self, pod_metadata: dict[str, Any]) -> None:
        """Delete the object of a pod whose containers have ended."""
        path = f"/api/v1/namespaces/{pod_metadata['namespace']}/pods/{pod_metadata['name']}"
        self.client.request("DELETE", f"{path}?gracePeriodSeconds=0")

    def lease_renewed(self) -> float:
        """Return when the kubelet last renewed its Lease, by the node's own clock."""
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{self.segment}"
        return parse_time(self.client.request("GET", path)["spec"].get("renewTime", "")) or 0

    def close(self) -> None:
        self.client.close()

    def _patch(self, seen: NodeMetadata, body: object, kind: str, query: str = "") -> NodeMetadata:
        path = f"{self._path}?fieldManager={FIELD_MANAGER}{query}"
        if seen.capacity is not None and "dryRun" not in query:
            return _of_whole(self.client.request("PATCH", path, body, kind))
        # A dry run of the resources has left no trace on the server, so their outcome is carried along.
        return NodeMetadata(self.client.request("PATCH", path, body, kind, METADATA_ONLY)["metadata"], seen.capacity)

    def _apply_resources(self, seen: NodeMetadata, resources: Mapping[str, str], dry_run: bool) -> NodeMetadata:
        """Make `resources` the whole set of extended resources that our field manager holds.

        The kubelet copies capacity to allocatable, and becomes a manager there. So this apply is always forced.
        """
        path = f"{self._path}/status?fieldManager={FIELD_MANAGER}"
        metadata = {"name": self.name, "uid": seen.uid, "resourceVersion": seen.version}
        # A map that is left out goes whole, with the CPUs and memory that the kubelet registered and nobody manages.
        status = {"capacity": resources, "allocatable": resources}
        body = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
        node = self.client.request("PATCH", path + _query(True, dry_run), body, _APPLY)
        gone = kinds.only(kinds.RESOURCE, seen.our_labels()).keys() - node["status"].get("capacity", {}).keys()
        lingering = gone & node["status"].get("allocatable", {}).keys()
        if lingering and not dry_run:
            node = self.client.request("PATCH", path, {"status": {"allocatable": dict.fromkeys(lingering)}}, _MERGE)
        return _of_whole(node)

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


def _of_whole(node: dict[str, Any]) -> NodeMetadata:
    return NodeMetadata(node["metadata"], node.get("status", {}).get("capacity", {}))


def _query(force: bool, dry_run: bool) -> str:
    # Validation parses the body a second time, only to find repeated keys. An unknown field is refused in any case.
    return f"&force={str(force).lower()}&fieldValidation=Ignore{'&dryRun=All' if dry_run else ''}"
