"""What the controller needs to know for the role `node_admin`. A node may not make those changes itself."""

from __future__ import annotations

import contextlib
from typing import NamedTuple, Sequence

from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet import layout
from ..labels.collector import collect
from ..worker.config import config_file
from .label_preview import cluster_specs

SEAL = "node-restriction.kubernetes.io/kubenode-admin"
"""A Node has this label while the role has set anything on it."""


class Claims(NamedTuple):
    node_name: str | None = None
    """None if the node has not joined."""
    is_sealed: bool = False
    rule_taints: Sequence[str] = ()
    knows_taints: bool = True
    """False if a rule with taints rests on something that cannot be read."""


def claims(future: Root, wants_rule_taints: bool) -> Claims:
    found = Claims(layout.node_name(future))
    with contextlib.suppress(ProvisionError):
        api = NodeApi(layout.kubeconfig(future))
        found = found._replace(node_name=api.name)
        found = found._replace(is_sealed=SEAL in api.metadata().labels)
    if not wants_rule_taints:
        return found
    config = config_file.installed(future)
    report = collect(future, config.labels, cluster_specs=cluster_specs(future, config)[0])
    return found._replace(
        rule_taints=[taint.text() for taint in report.taints.values()], knows_taints=report.knows_taints
    )
