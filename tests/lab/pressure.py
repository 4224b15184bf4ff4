"""Pods that want more memory than their node has."""

from __future__ import annotations

from .cluster import Cluster
from .container_images import POD_IMAGE
from .node import Node
from .support import wait_for

# From Linux 6.12, the kernel drops huge pages that hold only zeros, and swaps none of them.
_NOISE = "/busybox dd if=/dev/urandom of=/noise bs=1M count=50"
_HOLD = "/busybox dd if=/noise bs=50M count=1 | /busybox sleep 9999 &"


def outgrow_memory(lab: Cluster, node: Node) -> str:
    """Hold 1500 MiB on a node of 1536 MiB, and stay through four of the kubelet's rounds."""
    script = f"for step in $(/busybox seq 30); do {_HOLD} /busybox sleep 1; done; /busybox sleep 45; echo held; wait"
    _create(lab, "hog", script, "800Mi")

    def verdict() -> str | None:
        status = lab.admin.pod("hog")["status"]
        if status["phase"] == "Failed":
            return f"It failed: {status.get('message') or status['containerStatuses'][0]['state']}"
        if status["phase"] == "Running" and "held" in node.log_of("hog"):
            swapped = int(node.run("cat /sys/fs/cgroup/kubepods.slice/memory.swap.current"))
            return "It swapped and lives." if swapped > 200 * 2**20 else f"It swapped only {swapped} bytes."
        return None

    return wait_for("the pod to fill memory", verdict, 600, 2)


def exhaust_memory(lab: Cluster, name: str) -> None:
    """Take memory as fast as can be while writing to the disk, and return once the pod has been killed for it."""
    writing = "while true; do /busybox cat /noise /noise /noise /noise > /written; done &"
    _create(lab, name, f"{writing} for step in $(/busybox seq 80); do {_HOLD} /busybox sleep 0.1; done; wait", "1200Mi")
    wait_for(f"{name} to be killed", lambda: lab.admin.pod(name)["status"]["phase"] == "Failed", 600, 2)


def _create(lab: Cluster, name: str, script: str, request: str) -> None:
    container = {
        "name": "main",
        "image": POD_IMAGE,
        "imagePullPolicy": "Never",
        "command": ["/busybox", "sh", "-c", f"{_NOISE}; {script}"],
        "resources": {"requests": {"memory": request}},
    }
    lab.admin.create_pod(name, containers=[container], restartPolicy="Never")
