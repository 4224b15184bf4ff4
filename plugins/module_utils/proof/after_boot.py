"""Whether a node that has rebooted is back in its cluster as it was."""

from __future__ import annotations

from typing import Any, Mapping

from ..api import devices
from ..api.node import is_ready
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.waiting import until_no_fault
from ..kubelet.view import Kubelet
from ..kubelet.workloads import missing_devices

READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
"""What to compare with when nothing was remembered."""
_INTERVAL = 3


def to_remember(kubelet: Kubelet, keeps_devices: bool) -> dict[str, Any]:
    """Return what `fault_within` compares with. It is empty for a node that is not in a cluster now."""
    if not (kubelet.running and kubelet.workloads):
        return {}
    status = devices.counted_in(kubelet.workloads.node, kubelet.workloads.api)["status"]
    allocatable = status.get("allocatable") if keeps_devices else {}
    return {"status": {"conditions": status.get("conditions") or [], "allocatable": allocatable}}


def fault_within(root: Root, run: Runner, before: Mapping[str, Any], seconds: float) -> str:
    """Wait for the node to be as it was `before`, and return what is still wrong when the seconds are up."""

    def look() -> str:
        try:
            return _fault(Kubelet(root, run), dict(before))
        except ProvisionError as error:
            return str(error)

    return until_no_fault(look, seconds, _INTERVAL) if before else ""


def _fault(kubelet: Kubelet, before: dict[str, Any]) -> str:
    if not kubelet.running:
        return f"The kubelet is not running. {kubelet.last_words}"
    if not kubelet.workloads:
        return kubelet.api_fault
    now = kubelet.workloads.node
    # Until then, the Node still shows the boot before.
    if now["status"].get("nodeInfo", {}).get("bootID") != proc.boot_id(kubelet.root):
        return "The kubelet has not reported this boot."
    if is_ready(before) and not is_ready(now):
        return "The Node is not Ready."
    missing = missing_devices(before, devices.counted_in(now, kubelet.workloads.api))
    return missing and f"The node got back only {missing}. If that is meant, set kubelet_allow_pod_loss to true."
