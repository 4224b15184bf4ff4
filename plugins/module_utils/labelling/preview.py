"""The labels that the Node will gain and lose, from the worker's own code on the machine as a plan leaves it."""

from __future__ import annotations

from typing import Any, Mapping

from ..api import kinds, rule_objects
from ..api.node import NodeApi
from ..api.node_metadata import NodeMetadata
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import layout
from ..kubelet.started import Start
from ..nfd.label_files import withdrawal
from ..nfd.label_files.folder import FEATURES_DIR
from ..nfd.labels.cluster_rules import Specs
from ..nfd.labels.collector import collect
from ..nfd.labels.report import Label
from ..nfd.worker import state
from ..nfd.worker.config import config_file
from ..nfd.worker.config.config_file import Config
from ..nfd.worker.publish.node_publisher import belonging_to_others
from .changes import LabelChanges


def of_change(future: Root, kubelet_config: Mapping[str, Any] | None) -> tuple[LabelChanges, list[str]]:
    """Return what the installed worker will do to the labels, and warnings. The config is that of a new kubelet."""
    try:
        config = config_file.installed(future)
    except ProvisionError as error:
        return LabelChanges(), [f"What becomes of the Node's labels cannot be told. {error}"]
    restarted = None if kubelet_config is None else Start("", dict(kubelet_config), None, certain=True)
    specs, warnings = cluster_specs(future, config)
    return label_changes(future, config, restarted, specs), warnings


def cluster_specs(root: Root, config: Config) -> tuple[Specs | None, list[str]]:
    """Return the cluster's rules if the worker is to follow them, or else a warning."""
    if not config.service.cluster_rules:
        return None, []
    try:
        return rule_objects.listed(NodeApi(layout.kubeconfig(root))), []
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
    """Collect the labels. One in the default grace counts as gone, and one that is held for longer stays."""
    past = last.past(future, {**config.service.removal_grace, "*": 0})
    past.grace.withdraw([withdrawal.token(name) for name in future.planned_in(FEATURES_DIR)])
    found = collect(future, config.labels, past, kubelet=kubelet, cluster_specs=specs).labels
    is_direct = config.service.publish == "node"
    return {name: label for name, label in found.items() if is_direct or kinds.split(name)[0] == kinds.LABEL}


def _node(root: Root, with_resources: bool) -> NodeMetadata | None:
    """Return the Node's metadata, or None for a node that has not joined, or cannot reach its cluster now."""
    try:
        return NodeApi(layout.kubeconfig(root)).metadata(with_resources)
    except ProvisionError:
        return None
