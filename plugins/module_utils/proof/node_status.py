"""A node's status in its cluster. A rollout asks before a change, after it, and before each later batch."""

from __future__ import annotations

import contextlib
from typing import Any, Collection, Mapping, NamedTuple, Sequence

from ..api.node import NodeApi, is_ready
from ..host.errors import ProvisionError, some
from ..kubelet.view import Kubelet
from ..kubelet.workloads import full_name, is_test_pod


class NodeStatus(NamedTuple):
    has_joined: bool = False
    fault: str = ""
    """Why a node that has joined is not well."""
    ready_pods: Sequence[str] = ()
    """Their uids."""
    name: str = ""
    uid: str = ""
    labels: Mapping[str, str] = {}

    @property
    def is_well(self) -> bool:
        return self.has_joined and not self.fault


def of_kubelet(kubelet: Kubelet, were_ready: Collection[str] = ()) -> NodeStatus:
    try:
        if not kubelet.has_api_server:
            return NodeStatus()
        if not kubelet.running:
            return NodeStatus(True, "Its kubelet is not running.")
        with contextlib.closing(kubelet.connect()) as api:
            return of_node(api, were_ready)
    except ProvisionError as error:
        return NodeStatus(True, str(error))


def of_node(api: NodeApi, were_ready: Collection[str] = ()) -> NodeStatus:
    """Return a node's status.

    It is well if it is Ready, and so are its parts of the control plane and what is left of `were_ready`.
    """
    try:
        node, listed = api.whole(), api.pods()
    except ProvisionError as error:
        return NodeStatus(True, str(error))
    pods = {pod["metadata"]["uid"]: pod for pod in listed if _is_staying(pod)}
    ready = [uid for uid, pod in pods.items() if is_ready(pod)]
    needed = {*were_ready, *(uid for uid, pod in pods.items() if _is_of_the_control_plane(pod))}.difference(ready)
    lagging = sorted(full_name(pod) for uid, pod in pods.items() if uid in needed)
    conditions = {each["type"]: each["status"] for each in node.get("status", {}).get("conditions") or []}
    faults = {
        "Its Node is not Ready.": not is_ready(node),
        # A k3s server is Ready before that.
        "It does not vote in etcd.": conditions.get("EtcdIsVoter") == "False",
        f"These pods are not ready: {some(lagging)}.": bool(lagging),
    }
    fault = next((text for text, is_so in faults.items() if is_so), "")
    return NodeStatus(True, fault, ready, api.name, node["metadata"]["uid"], node["metadata"].get("labels") or {})


def _is_staying(pod: dict[str, Any]) -> bool:
    is_ending = pod["metadata"].get("deletionTimestamp") or pod["status"].get("phase") in ("Succeeded", "Failed")
    return not (is_ending or is_test_pod(pod))


def _is_of_the_control_plane(pod: dict[str, Any]) -> bool:
    metadata = pod["metadata"]
    return metadata["namespace"] == "kube-system" and (metadata.get("labels") or {}).get("tier") == "control-plane"
