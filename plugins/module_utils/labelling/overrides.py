"""What would keep a label of our label files from the Node."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Mapping

from ..api.node import NodeApi
from ..api.prefix import short_name
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.units import WORKER_UNIT, is_enabled
from ..kubelet import layout
from ..nfd.label_files import managed
from ..nfd.labels.collector import collect
from ..nfd.labels.options import LOCAL
from ..nfd.labels.report import Label
from ..nfd.worker import state
from ..nfd.worker.config import config_file
from ..nfd.worker.publish.node_publisher import belonging_to_others

ADMINS_MANAGER = "kubenode-node-admin"
_LEFT_OUT = (
    "the worker's settings leave it out. See labelSources and labelWhiteList in nfd_worker_config, and "
    "nfd_worker_label_policy. If the file is only for rules to match, write it with a task of your own."
)


def problems(future: Root, folder: str, files: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """Name each label that would have another value on the Node. `files` has the labels of each file, by its name."""
    config = config_file.installed(future)
    winners = collect(future, config.labels).labels
    is_direct = config.service.publish == "node" and is_enabled(future, WORKER_UNIT)
    held = _held_by_others(future, winners) if is_direct else {}
    for file, labels in files.items():
        for name, value in labels.items():
            lost = f"{short_name(name)}={value} of the label file {file} would not reach the Node, because"
            winner = winners.get(name)
            if winner and winner.value != value:
                yield f"{lost} {_overrider(future, folder, winner, files)}"
            # Kubespray sets these labels too, and its value is meant to win.
            elif file == managed.NODE_LABELS_FILE:
                continue
            elif not winner and is_enabled(future, WORKER_UNIT):
                yield f"{lost} {_LEFT_OUT}"
            elif name in held:
                yield f"{lost} {held[name]}. Remove it there, or move it to node_admin_labels and set kubenode_adopt."


def _overrider(future: Root, folder: str, winner: Label, wanted: Mapping[str, object]) -> str:
    source, dummy, file = winner.origin.partition(":")
    path = os.path.join(folder, file)
    if source != LOCAL:
        return f"{winner.origin} sets it to {winner.value}. Remove it from one of the two."
    is_left_over = file not in wanted and path in managed.ours_in(future, folder)
    fix = (
        f"Give {file} `state: absent`, or set feature_files_purge."
        if is_left_over
        else "Remove it from one of the two."
    )
    return f"{path} comes later and sets it to {winner.value}. {fix}"


def _held_by_others(root: Root, wanted: dict[str, Label]) -> dict[str, str]:
    """Return why the worker would leave each label to someone else.

    That leaves out the labels of a stock nfd-master, which `take_over` is for, and those of node_admin, which the
    same run may remove. A node that cannot reach its cluster now gives none.
    """
    with contextlib.suppress(ProvisionError):
        node = NodeApi(layout.kubeconfig(root)).metadata()
        reasons = belonging_to_others(node, wanted, state.load(root.path(STATE_DIR)).own)
        return {
            name: why
            for name, why in reasons.items()
            if name not in node.masters and node.others.get(name) != ADMINS_MANAGER
        }
    return {}
