"""The labels that the Node will gain and lose, from the worker's own code on the machine as a plan leaves it."""

from __future__ import annotations

from ..api import kinds, rule_objects
from ..api.node import NodeApi
from ..api.node_metadata import NodeMetadata
from ..engine.changes import LabelChanges
from ..engine.plan import Disruption, Draft, Plan
from ..host.errors import ProvisionError, some
from ..host.root import STATE_DIR, Root
from ..host.units import WORKER_UNIT, is_enabled
from ..kubelet import layout
from ..kubelet.outlook import Next
from ..kubelet.started import Start
from ..label_files import withdrawal
from ..label_files.folder import FEATURES_DIR
from ..labels.cluster_rules import Specs
from ..labels.collector import collect
from ..labels.report import Label
from ..worker import state
from ..worker.config import config_file
from ..worker.config.config_file import Config
from ..worker.publish.node_publisher import belonging_to_others
from . import kubelet_restart
from .node import Node


def plan(node: Node, draft: Draft) -> Plan:
    future = draft.future
    if not (draft.actions() and is_enabled(future, WORKER_UNIT)):
        return Plan()
    try:
        config = config_file.installed(future)
    except ProvisionError as error:
        return Plan(warnings=[f"What becomes of the Node's labels cannot be told. {error}"])
    restarted = None
    if kubelet_restart.SERVICE in draft.plans:
        restarted = Start("", Next(future, node.kubelet.layout).config, None, certain=True)
    specs, warnings = cluster_specs(future, config)
    labels = label_changes(future, config, restarted, specs)
    if labels.lost and draft.acts("nfd_worker"):
        lost = some(kinds.pair(name, value) for name, value in labels.lost.items())
        warnings.append(f"The Node loses labels that pods or operators may select: {lost}")
    return Plan(disruption=Disruption.LABELS if labels.lost else Disruption.NONE, labels=labels, warnings=warnings)


def cluster_specs(root: Root, config: Config) -> tuple[Specs | None, list[str]]:
    """Return the cluster's rules if the worker is to follow them, or else a warning."""
    if not config.service.cluster_rules:
        return None, []
    try:
        return rule_objects.listed(NodeApi(layout.kubeconfig(root)))[0], []
    except ProvisionError as error:
        return None, [f"The cluster's rules cannot be read. {error} Run the playbook kubenode.provision.nfd_cluster."]


def label_changes(
    future: Root, config: Config, kubelet: Start | None = None, specs: Specs | None = None
) -> LabelChanges:
    last = state.load(future.path(STATE_DIR))
    wanted = {} if config.service.publish == "none" else _wanted(future, config, last, kubelet, specs)
    is_direct = config.service.publish == "node" and not last.namespace
    published = _node(future, kinds.has(kinds.RESOURCE, wanted)) if is_direct else None
    left_out = belonging_to_others(published, wanted, last.own) if published else last.left_out
    after = {name: label.value for name, label in wanted.items() if name not in left_out}
    if not published:
        return LabelChanges.between(last.values(), after)
    # A label that another manager also holds stays when the worker lets go of it.
    theirs = {
        name: value for name, value in published.labels.items() if name not in published.ours - {*published.others}
    }
    return LabelChanges.between(published.labels, {**theirs, **after})


def _wanted(
    future: Root, config: Config, last: state.State, kubelet: Start | None, specs: Specs | None
) -> dict[str, Label]:
    """A label in the default grace counts as gone. One that is held for longer, as a GPU's is, stays."""
    past = last.past(future, {**config.service.removal_grace, "*": 0})
    past.grace.withdraw([withdrawal.token(name) for name in future.planned_in(FEATURES_DIR)])
    found = collect(future, config.labels, past, kubelet=kubelet, cluster_specs=specs).labels
    is_direct = config.service.publish == "node"
    return {name: label for name, label in found.items() if is_direct or kinds.split(name)[0] == kinds.LABEL}


def _node(root: Root, with_resources: bool) -> NodeMetadata | None:
    """Return None for a node that has not joined, or cannot reach its cluster now."""
    try:
        return NodeApi(layout.kubeconfig(root)).metadata(with_resources)
    except ProvisionError:
        return None
