"""The part `node_admin`: labels and taints that a node may not set itself.

The node only says what the controller needs to know, and the controller sets them once the node's change is kept.
"""

from __future__ import annotations

import contextlib
from typing import Any, Mapping, NamedTuple, Sequence

from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet import layout
from ..labelling.preview import cluster_specs
from ..nfd.labels.collector import collect
from ..nfd.worker.config import config_file
from ..resources.node import Node
from ..resources.wants import Part, Wants

SEAL = "node-restriction.kubernetes.io/kubenode-admin"
"""A Node has this label while the role has set anything on it."""


class Spec(NamedTuple):
    labels: Mapping[str, str] = {}
    taints: Sequence[str] = ()
    """Each is written as key=value:Effect."""
    rule_taints: bool = False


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


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    return Wants()


def for_controller(spec: Spec, future: Root) -> dict[str, Any]:
    return claims(future, spec.rule_taints)._asdict()


PART = Part(Spec, wants, for_controller=for_controller, is_only_labels=True)
