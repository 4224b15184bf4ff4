"""What a rollout asks of a node around its change."""

from __future__ import annotations

from typing import Collection

from ..host.commands import Runner
from ..host.files import put
from ..host.root import Root
from ..host.waiting import until, until_no_fault
from ..kubelet.view import Kubelet
from ..proof import etcd, standing
from ..proof.standing import Standing

REBOOT_OWED_FILE = "/run/kubenode-reboot-owed"
_INTERVAL = 2


def standing_within(root: Root, run: Runner, seconds: float, were_ready: Collection[str] = ()) -> Standing:
    """Return the node's standing, after giving a node that is not well `seconds` to recover."""
    return until(
        lambda: standing.of_kubelet(Kubelet(root, run), were_ready), seconds, _INTERVAL, lambda each: not each.fault
    )


def fault_of_etcd(root: Root, run: Runner, seconds: float) -> str:
    layout = Kubelet(root, run).layout
    return until_no_fault(lambda: etcd.fault(root, layout), seconds, _INTERVAL)


def set_reboot_owed(root: Root) -> None:
    """Mark a node that `kubenode_reboot_all` has yet to come to. Its reboot removes the mark."""
    put(root.path(REBOOT_OWED_FILE), b"", durable=False)
