"""The calls that a node makes about itself."""

from __future__ import annotations

from typing import Any, Mapping
from urllib.parse import quote

from ..host.errors import ProvisionError
from ..host.times import parse_time
from .client import Client
from .kubeconfig import NODE_USER, Kubeconfig

FIELD_MANAGER = "kubenode-nfd-worker"
# A whole Node, with its list of images, can be a hundred times the size of its metadata.
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class NodeMetadata:
    def __init__(self, metadata: dict[str, Any]) -> None:
        self.uid: str = metadata["uid"]
        self.version: str = metadata["resourceVersion"]
        self.labels: dict[str, str] = metadata.get("labels") or {}
        self.annotations: dict[str, str] = metadata.get("annotations") or {}
        self.ours: set[str] = set()
        """The labels that our field manager holds."""
        self.others: dict[str, str] = {}
        """For each label that another field manager holds, that manager."""
        for entry in metadata.get("managedFields") or []:
            fields = entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
            names = [field[2:] for field in fields if field.startswith("f:")]
            if entry.get("manager") == FIELD_MANAGER and entry.get("operation") == "Apply":
                self.ours.update(names)
            else:
                self.others.update(dict.fromkeys(names, entry.get("manager", "unknown")))


class NodeApi:
    def __init__(self, kubeconfig: Kubeconfig, name: str | None = None) -> None:
        self._client = Client(kubeconfig)
        self.name = name or kubeconfig.node_name() or self._ask_name(kubeconfig)
        self._segment = quote(self.name, safe="")
        self._path = f"/api/v1/nodes/{self._segment}"

    def metadata(self) -> NodeMetadata:
        return NodeMetadata(self._client.request("GET", self._path, accept=_METADATA_ONLY)["metadata"])

    def apply_labels(self, seen: NodeMetadata, labels: Mapping[str, str], force: bool = False) -> NodeMetadata:
        """Make `labels` the whole set that our field manager holds."""
        # Without the uid, applying to a deleted Node would create it.
        metadata: dict[str, object] = {"name": self.name, "uid": seen.uid}
        if labels:
            metadata["labels"] = dict(labels)
        if force:
            # Force covers every label sent, so the Node must still be as the caller saw it.
            metadata["resourceVersion"] = seen.version
        answer = self._client.request(
            "PATCH",
            f"{self._path}?fieldManager={FIELD_MANAGER}&force={str(force).lower()}",
            {"apiVersion": "v1", "kind": "Node", "metadata": metadata},
            content_type="application/apply-patch+yaml",
            accept=_METADATA_ONLY,
        )
        return NodeMetadata(answer["metadata"])

    def is_ready(self) -> bool:
        conditions = self._client.request("GET", self._path).get("status", {}).get("conditions") or []
        return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)

    def lease_renewed(self) -> float:
        """Return when the kubelet last renewed its Lease, by the node's own clock."""
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{self._segment}"
        return parse_time(self._client.request("GET", path)["spec"].get("renewTime", "")) or 0

    def close(self) -> None:
        self._client.close()

    def _ask_name(self, kubeconfig: Kubeconfig) -> str:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        try:
            answer = self._client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        finally:
            self.close()
        user = str(answer["status"]["userInfo"]["username"])
        if not user.startswith(NODE_USER):
            raise ProvisionError(
                f"{kubeconfig.path} is for {user}, not for a node. Use the kubelet's, or give --node-name."
            )
        return user[len(NODE_USER) :]
