"""Which of the inventory's hosts are nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping

_KUBESPRAY_GROUPS = ("kube_control_plane", "kube_node", "k8s_cluster")


def nodes(
    patterns: Mapping[str, object], groups: Mapping[str, Collection[str]], match: Callable[[str], Collection[str]]
) -> list[str]:
    """Return the hosts that are nodes to work on.

    `patterns` has each host's `kubenode_hosts`, in the inventory's order. `match` gives a pattern's hosts.
    """
    node_groups = [name for name in _KUBESPRAY_GROUPS if name in groups]
    by_default = {host for name in node_groups for host in groups[name]} if node_groups else set(patterns)

    @functools.cache
    def hosts_of(pattern: str) -> set[str]:
        return set(match(pattern))

    return [
        host
        for host, pattern in patterns.items()
        if host in (by_default if pattern is None else hosts_of(_joined(pattern)))
    ]


def _joined(pattern: object) -> str:
    return ",".join(map(_joined, pattern)) if isinstance(pattern, list) else str(pattern)
