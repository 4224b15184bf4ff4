"""The lab's addresses. They exist only inside its own network namespace, so every lab has the same ones."""

from __future__ import annotations

GATEWAY = "10.0.2.100"
"""Where a node finds the API server, the cluster's DNS, and the route to the pods of other nodes."""
PODS = "10.88.0.0/16"
SERVICES = "10.96.0.0/24"
CLUSTER_DNS = "10.96.0.10"
FIRST_NODE = 15


def of_node(number: int) -> str:
    return f"10.0.2.{number}"


def of_pods(number: int) -> str:
    return f"10.88.{number}.0/24"


def mac(number: int) -> str:
    """Return a hardware address that ends in this number. A node reads its own address from that."""
    return f"52:54:00:00:02:{number:02x}"
