"""Cordoning and draining this node, with its own credentials."""

from __future__ import annotations

from typing import Any

from ..api.client import ApiError
from ..api.node import NodeApi
from ..host.errors import ProvisionError, some
from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.waiting import until_no_fault
from ..kubelet.workloads import full_name, is_evictable

NOTE = f"{STATE_DIR}/cordoned"
_NOTE_TEXT = b"A run has cordoned this node. The next run uncordons it, unless someone else has cordoned it since.\n"
_INTERVAL = 2


def cordon(root: Root, api: NodeApi) -> None:
    """Cordon the node, unless it is. The note comes first, so that a later run can uncordon it in any case."""
    if not api.whole()["spec"].get("unschedulable"):
        put(root.path(NOTE), _NOTE_TEXT)
        api.claim_cordon(True)


def uncordon(root: Root, api: NodeApi) -> None:
    if root.exists(NOTE):
        api.claim_cordon(False)
        put(root.path(NOTE), None)
        remove_empty_folders(root.path(STATE_DIR))


def evict_all(api: NodeApi, timeout: float) -> None:
    """Evict the node's pods, and wait until they have gone. Disruption budgets are the API server's to enforce."""
    first = list(filter(is_evictable, api.pods(fresh=True)))
    leaving = {pod["metadata"]["uid"] for pod in first}

    def evict_the_rest() -> list[str]:
        """Ask for each pod that is still there to go, and say why it has not gone yet."""
        try:
            pods = [pod for pod in api.pods() if pod["metadata"]["uid"] in leaving and is_evictable(pod)]
        except ApiError as error:
            return [f"unknown ({str(error).rstrip('.')})"]
        return sorted(f"{full_name(pod)} ({_evict(api, pod)})" for pod in pods)

    # The server's cache may not have a new pod yet, so the first round goes by the fresh list.
    for pod in first:
        _evict(api, pod)
    blocking = until_no_fault(evict_the_rest, timeout, _INTERVAL) if first else []
    if blocking:
        raise ProvisionError(
            f"The drain did not finish within {timeout:.0f} s. Still on the node: {some(blocking, '; ')}. "
            "Let those go, or raise kubenode_drain_timeout. If they have no other node to go to, set "
            "kubenode_drain: never."
        )


def _evict(api: NodeApi, pod: dict[str, Any]) -> str:
    """Ask for a pod to be evicted, and say why it is still there."""
    try:
        if not pod["metadata"].get("deletionTimestamp"):
            api.evict(pod["metadata"])
    except ApiError as error:
        return str(error).rstrip(".")
    return "it is still terminating"
