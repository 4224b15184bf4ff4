"""Whether the node can run pods now. Each function is one check, and yields its findings."""

from __future__ import annotations

import os
from typing import Any, Iterator

from ..api.client import ApiError
from ..host.errors import ProvisionError
from ..kubelet import config
from ..resources import containerd
from ..resources.kernels import Kernels
from ..resources.node import Node
from ..run import maintenance_note, reboot
from ..runtime import cri
from ..runtime.settings import DEFAULT_ENDPOINT, socket_of
from .findings import RUN_SITE, Finding

_SECONDS = 15
_PRESSURES = {
    "DiskPressure": "Free some space or inodes on the disks of the kubelet and the runtime.",
    "MemoryPressure": "Move pods away, or lower what they use.",
    "PIDPressure": "Find the pod that has the processes, and set `kubelet_pod_pids_limit`.",
}


def of_node_object(node: Node) -> Iterator[Finding]:
    if not node.kubelet.has_api_server:
        return
    try:
        api = node.kubelet.connect()
        listed = api.whole().get("status", {}).get("conditions") or []
    except ProvisionError as error:
        if isinstance(error, ApiError) and error.status == 404:
            yield Finding(
                "not_ready", "The cluster has no Node for this host.", "Restart the kubelet, which registers it."
            )
        else:
            fix = "Check its network, its certificate and the API server."
            yield Finding("not_ready", f"The node cannot report to its cluster. {error}", fix)
        return
    conditions = {each["type"]: each for each in listed}
    holding = {kind for kind, each in conditions.items() if each["status"] == "True"}
    if "Ready" not in holding:
        problem = f"The Node is not Ready. {_said(conditions.get('Ready', {}))}"
        yield Finding("not_ready", problem.strip(), f"See `journalctl -u {node.kubelet.layout.unit}`.")
    if "NetworkUnavailable" in holding:
        problem = f"The Node has no network for pods. {_said(conditions['NetworkUnavailable'])}"
        yield Finding("not_ready", problem.strip(), "See the log of the network plugin's pod on this node.")
    for kind in sorted(holding.intersection(_PRESSURES)):
        yield Finding("pressure", f"The Node has {kind}, so its kubelet evicts pods.", _PRESSURES[kind])


def of_runtime(node: Node) -> Iterator[Finding]:
    """Ask the runtime as the kubelet does, so that one which hangs counts as down too."""
    if not node.kubelet.has_joined:
        return
    endpoint = node.kubelet.config.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
    complaint = cri.ask_version(node.root.path(socket_of(endpoint)), _SECONDS)
    if complaint:
        problem = f"The container runtime does not answer at `{endpoint}`: {complaint}"
        yield Finding("runtime", problem, "See its log, such as `journalctl -u containerd`, and start or restart it.")


def of_runtime_settings(node: Node) -> Iterator[Finding]:
    running = node.runtime
    if running and running.is_containerd and containerd.lacks_our_settings(node.root, running):
        fix = f"`journalctl -b -u {running.unit}` says why. Fix that. {RUN_SITE}"
        yield Finding("runtime", "containerd runs without the settings of kubenode.provision.", fix)


def of_disk(node: Node) -> Iterator[Finding]:
    running = node.kubelet.running
    folder = config.root_dir(running.flags) if running else ""
    if folder and node.root.exists(folder) and os.statvfs(node.root.path(folder)).f_flag & os.ST_RDONLY:
        fix = "See `dmesg` for errors of the disk, and repair its file system."
        yield Finding("disk", f"`{folder}` is read-only, so no pod can start.", fix)


def of_pending_reboot(node: Node) -> Iterator[Finding]:
    reasons = [reason.value for reason in reboot.reasons(node, "needed")]
    if reasons:
        problem = f"The node needs a reboot, because {' and '.join(reasons)}."
        yield Finding("pending_reboot", problem, "Run the playbook `kubenode.provision.reboot`.")


def of_maintenance(node: Node) -> Iterator[Finding]:
    if maintenance_note.is_open(node.root):
        problem = "The tasks of `maintain` have begun on the node, and it has not passed the proof since."
        yield Finding("maintenance", problem, "Mend what has failed, and run `kubenode.provision.maintain` again.")


def of_kernel(node: Node) -> Iterator[Finding]:
    kernels = Kernels(node)
    if kernels.held_back:
        fix = "Install a newer kernel, or run the playbook `reboot` with `kubenode_reboot_retry: true`."
        yield Finding("kernel", kernels.why_held_back(), fix)


def _said(condition: dict[str, Any]) -> str:
    message = str(condition.get("message") or "").rstrip(".")
    return f"It says: {message}." if message else ""
