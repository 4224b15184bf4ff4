"""Cordoning and draining this node, with its own credentials."""

from __future__ import annotations

import time
from typing import Any

from ..api.client import ApiError
from ..api.node import NodeApi
from ..host.errors import ProvisionError, some
from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root
from .workloads import full_name, is_evictable

NOTE = f"{STATE_DIR}/cordoned"
_NOTE_TEXT = b"A run has cordoned this node. The next run uncordons it, unless someone else has cordoned it since.\n"
_INTERVAL = 2


def cordon(root: Root, api: NodeApi) -> None:
    """The note comes first, so that a later run finishes whatever happens to this one."""
    if not api.whole()["spec"].get("unschedulable"):
        put(root.path(NOTE), _NOTE_TEXT)
        api.claim_cordon(True)


def uncordon(root: Root, api: NodeApi) -> None:
    if root.exists(NOTE):
        api.claim_cordon(False)
        put(root.path(NOTE), None)
        remove_empty_folders(root.path(STATE_DIR))


def evict_all(api: NodeApi, timeout: float) -> None:
    """Return once the pods that were on the node have gone. Disruption budgets are the API server's to enforce."""
    deadline = time.monotonic() + timeout
    waiting = {pod["metadata"]["uid"]: pod for pod in api.pods(fresh=True) if is_evictable(pod)}
    while waiting:
        reasons = [f"{full_name(pod)} ({_evict(api, pod)})" for pod in waiting.values()]
        time.sleep(_INTERVAL)
        try:
            pods = [pod for pod in api.pods() if pod["metadata"]["uid"] in waiting and is_evictable(pod)]
            waiting = {pod["metadata"]["uid"]: pod for pod in pods}
        except ApiError as error:
            reasons.append(str(error))
        if waiting and time.monotonic() > deadline:
            names = {full_name(pod) for pod in waiting.values()}
            blocking = sorted(reason for reason in reasons if reason.partition(" ")[0] in names)
            raise ProvisionError(
                f"The drain did not finish within {timeout:.0f} s. Still on the node: {some(blocking, '; ')}. "
                "Let those go, or raise kubenode_drain_timeout."
            )


def _evict(api: NodeApi, pod: dict[str, Any]) -> str:
    """Say why the pod is still there."""
    try:
        if not pod["metadata"].get("deletionTimestamp"):
            api.evict(pod["metadata"])
    except ApiError as error:
        return str(error).rstrip(".")
    return "it is still terminating"
