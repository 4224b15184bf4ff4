"""Every file in which we keep state on a node, so that one from a newer release is refused before any change."""

from __future__ import annotations

import contextlib

from ..boot import kept_kernel, record
from ..engine import history
from ..host import rollout_lock, secrets
from ..host.root import STATE_DIR, Root
from ..kubelet import give_way, started, version
from ..nfd.labels import cluster_rules
from ..nfd.worker import state
from ..parts import image_pulls
from ..resources import kernel_arguments
from ..resources.node import Node
from ..runtime import fragments
from ..swap import area, others
from ..tuning import hugepages
from . import maintenance_note, run_record, verdict

STORES = {
    STATE_DIR: (
        *(history.STORE, secrets.STORE, started.STORE, state.STORE, cluster_rules.STORE, fragments.STORE),
        *(image_pulls.STORE, kernel_arguments.STORE, others.STORE, run_record.STORE, verdict.STORE),
        *(rollout_lock.STORE, rollout_lock.UNFINISHED_STORE, kept_kernel.STORE, maintenance_note.STORE),
    ),
    record.FOLDER: (record.STORE,),
    "/run": (hugepages.STORE, version.STORE),
}
"""The stores of each folder. `give_way.STORE` has a file beside each of the kubelet's drop-ins."""


def refuse_newer(node: Node, has_kubelet: bool) -> None:
    root = node.root
    for folder, stores in STORES.items():
        for store in stores:
            store.load(root.path(folder), dict)
    if has_kubelet:
        _check_beside_drop_ins(root, node)
        # Check mode may run as a user who cannot read every unit.
        with contextlib.suppress(OSError):
            area.with_units(root)


def _check_beside_drop_ins(root: Root, node: Node) -> None:
    for folder in node.drop_in_folders:
        for name in root.names(folder):
            if name.endswith(give_way.ENDING):
                give_way.STORE._replace(name=name).load(root.path(folder), dict)
