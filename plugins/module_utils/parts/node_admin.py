"""The part `node_admin`: labels and taints that a node may not set itself.

The node only says what the controller needs to know, and the controller sets them once the node's change is kept.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..api.client import ApiError
from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import layout
from ..labelling.preview import cluster_specs
from ..nfd.labels.collector import collect
from ..nfd.worker import state
from ..nfd.worker.config import config_file
from ..resources.node import Node
from ..resources.wants import Part, Wants

DIGEST_LABEL = "node-restriction.kubernetes.io/kubenode-admin"
"""A Node has this label while the role has set anything on it."""


class Spec(NamedTuple):
    labels: Mapping[str, str] = {}
    taints: Sequence[str] = ()
    """Each is written as key=value:Effect."""
    rule_taints: bool = False
    is_absent: bool = False


class Claims(NamedTuple):
    node_name: str | None = None
    """None if the node has not joined."""
    has_digest_label: bool = False
    rule_taints: Sequence[str] = ()
    knows_taints: bool = True
    """False if a rule with taints rests on something that cannot be read."""
    node_uid: str = ""
    """The one that the node sees, or else the last that its worker has stored."""
    fault: str = ""
    """Why the node cannot see its Node, and so cannot know whether that has our label."""


def claims(future: Root, wants_rule_taints: bool) -> Claims:
    found = _of_node(future)
    if not wants_rule_taints:
        return found
    config = config_file.installed(future)
    report = collect(future, config.labels, cluster_specs=cluster_specs(future, config)[0])
    return found._replace(
        rule_taints=[taint.text() for taint in report.taints.values()], knows_taints=report.knows_taints
    )


def _of_node(root: Root) -> Claims:
    try:
        api = NodeApi(layout.kubeconfig(root))
    except ProvisionError as error:
        # A node with a token has to ask for its name.
        return Claims(fault=str(error) if isinstance(error, ApiError) else "")
    try:
        node = api.metadata()
    except ProvisionError as error:
        if isinstance(error, ApiError) and error.status == 404:
            return Claims()
        return Claims(api.name, node_uid=state.load(root.path(STATE_DIR)).node_uid, fault=str(error))
    return Claims(api.name, DIGEST_LABEL in node.labels, node_uid=node.uid)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    return Wants()


def for_controller(spec: Spec, future: Root) -> dict[str, Any]:
    return claims(future, spec.rule_taints)._asdict()


PART = Part(Spec, wants, for_controller=for_controller, is_only_labels=True)
