"""Make the labels, annotations and resources of a stock nfd-master our own, with none missing at any moment."""

from __future__ import annotations

import fnmatch
from typing import Sequence

from ....api import kinds
from ....api.client import ApiError
from ....api.node import NodeApi
from ....host.errors import ChangeError, ProvisionError
from ....host.files import diff
from ....host.root import STATE_DIR, Root
from ....host.waiting import until
from ....kubelet import layout
from ...labels.collector import collect
from ..config import config_file
from ..occupancy import is_occupied

_SECONDS = 60


def take_over(root: Root, dropped: Sequence[str], dry_run: bool) -> dict[str, object]:
    """Make our worker the owner of a stock master's labels, with no gap, and return the module's result.

    The master must be stopped. `dropped` are patterns of the labels that may go with it.
    """
    chosen = config_file.installed(root)
    if chosen.service.publish != "node" or not is_occupied(root.path(STATE_DIR)):
        raise ProvisionError("Our worker is not running in the mode node. Run the site playbook first.")
    api = NodeApi(layout.kubeconfig(root))
    node = api.metadata()
    ours = collect(root, chosen.labels).values()
    theirs = {name: node.labels[name] for name in sorted(node.masters) if name in node.labels}
    same = {name for name, value in theirs.items() if ours.get(name) == value}
    lost = [name for name in theirs if name not in same and not _may_go(name, dropped)]
    if lost:
        raise ProvisionError(
            f"Our worker would not give {' '.join(kinds.pair(name, theirs[name]) for name in lost)}. "
            "Copy the stock worker's config to nfd_worker_config, set nfd_worker_cluster_rules or nfd_worker_rules, "
            "and run site. Or list them in kubenode_take_over_drop, to let them go with stock NFD."
        )
    if same and not dry_run:
        _adopt(api, same)
    shown = diff(
        "labels of the stock master",
        *("".join(f"{name}\n" for name in names) for names in (theirs, sorted(set(theirs) - same))),
    )
    return {"changed": bool(same), "diff": shown, "node": {"name": api.name, "uid": node.uid}}


def _may_go(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(each, pattern) for pattern in patterns for each in (name, kinds.split(name)[1]))


def _adopt(api: NodeApi, names: set[str]) -> None:
    """Make the labels nobody's, and wait for the worker to see that and apply them."""

    def are_ours() -> bool:
        node = api.metadata()
        try:
            if names & node.masters and not names <= node.ours:
                api.disown(node, names, unlist=True)
        except ApiError as error:
            if error.status != 409:
                raise
        return names <= node.ours

    if not until(are_ours, _SECONDS, 0.1):
        raise ChangeError(
            "The labels are in place, but our worker has not taken them. See `kubenode-nfd-worker status`."
        )
