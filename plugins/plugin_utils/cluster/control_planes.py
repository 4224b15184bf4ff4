"""The control planes that the cluster has, whether or not the inventory knows them."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils.api.client import Client
from ...module_utils.api.node import NODES, NodeApi
from ...module_utils.proof import node_status

_ROLES = ("control-plane", "etcd")


def faults(client: Client, but: str) -> Iterator[str]:
    """Say what is wrong with each control plane that is not well, except the one named `but`."""
    lists = [client.request("GET", f"{NODES}?labelSelector=node-role.kubernetes.io%2F{role}") for role in _ROLES]
    for name in sorted({node["metadata"]["name"] for each in lists for node in each["items"]} - {but}):
        fault = node_status.of_node(NodeApi(client.kubeconfig, name)).fault
        if fault:
            yield f"{name}: {fault}"
