"""The whole lab: a control plane and its nodes, described by the files in one folder."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from . import joining, services
from .addresses import GATEWAY
from .admin import Admin
from .container_images import POD_IMAGE
from .control_plane import ControlPlane
from .machines import Machines
from .node import Node
from .support import run, step, wait_for
from .systems import System

DESCRIPTION = "lab.json"
_FOR_KUBEADM_JOIN = ("csrapproving", "csrsigning", "bootstrapsigner")
NODE_CONTROLLERS = ("nodelifecycle", "deployment", "replicaset", "disruption", "endpointslice", *_FOR_KUBEADM_JOIN)
# What a lab takes over from a snapshot, besides its machines.
_SAVED = ("ca.crt", "ca.key", "etcd", "notes")


class Cluster:
    """A running lab, found from its folder."""

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / DESCRIPTION).read_text())
        self.folder = folder
        self.notes = folder / "notes"
        """A folder for whatever the maker of a snapshot has to tell the tests that start from it."""
        self.api_port = description["api_port"]
        self.gateway_pid = description["gateway_pid"]
        self.admin = Admin(folder, self.api_port)
        self.nodes = [Node(**node) for node in description["nodes"]]
        self.kubeconfig = str(folder / "admin.kubeconfig")

    def assert_serves(self, node: Node) -> None:
        """Have an ordinary pod find the Service `kubernetes` in DNS and connect to it, and read that pod's log."""
        name = f"ordinary-{uuid.uuid4().hex[:8]}"
        probe = "/busybox nc -w 5 kubernetes.default 443 </dev/null"
        script = f"trap exit TERM; until {probe}; do /busybox sleep 1; done; echo {name}; /busybox sleep 999 & wait"
        container = {"name": "main", "image": POD_IMAGE, "command": ["/busybox", "sh", "-c", script]}
        self.admin.start_pod(name, containers=[container], nodeSelector={"kubernetes.io/hostname": node.name})
        wait_for("the pod to reach the Service by its name", lambda: name in node.log_of(name), 60, 0.5)
        self.admin.delete_pod(name)

    def swap_limit_of(self, pod: str, node: Node) -> int:
        """Return the bytes of swap that a running pod's container may use."""
        container = self.admin.pod(pod)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        return int(node.run(f"cat /sys/fs/cgroup/kubepods.slice/*/*/*{container}.scope/memory.swap.max"))

    def swap_limit_of_a_new_pod(self, node: Node) -> int:
        name = f"burstable-{uuid.uuid4().hex[:8]}"
        self.admin.start_pod(name, nodeName=node.name)
        limit = self.swap_limit_of(name, node)
        self.admin.delete_pod(name)
        return limit

    def wait_for_labels(self, node: Node, labels: Mapping[str, str | None]) -> None:
        """Wait for these values, with None for absent. The worker's rescan, after 60 s, comes too late for this."""

        def are_there() -> bool:
            found = self.admin.labels(node.name)
            return all(found.get(name) == value for name, value in labels.items())

        wait_for(f"the labels {labels}", are_there, 40)


def inventory(nodes: list[Node], variables: dict[str, object] | None = None) -> str:
    hosts = {node.name: node.host_variables() for node in nodes}
    return yaml.safe_dump({"all": {"hosts": hosts, "vars": variables or {}}})


@contextlib.contextmanager
def running(folder: Path, names: Sequence[str], system: System, snapshot: Path | None = None) -> Iterator[Cluster]:
    """Run a lab with one Ready node for each name. With a snapshot, it goes on from there."""
    if snapshot:
        run("cp", "--archive", "--sparse=always", *(snapshot / name for name in _SAVED), folder)
    (folder / "notes").mkdir(exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        machines = Machines(folder, names, system, cleanup)
        control_plane = ControlPlane(folder, system.has_intermediate_ca)
        cleanup.callback(control_plane.stop)
        machines.gateway.relay_out(6443, control_plane.port)
        machines.start(snapshot)
        with step("Starting the control plane"):
            control_plane.start()
            if not snapshot:
                services.declare(control_plane.admin)
            services.start_coredns(folder, machines.gateway)
            control_plane.start_scheduling(*NODE_CONTROLLERS)
        with step(f"{'Resuming' if snapshot else 'Booting and joining'} {', '.join(names)} ({system.accelerator})"):
            machines.wait_until_up(snapshot)
            for node in () if snapshot else machines.nodes:
                joining.prepare(node)
                joining.join(node, control_plane.authority)
            for node in machines.nodes:
                wait_until_ready(control_plane.admin, node)
            if system.is_uml:
                services.start_kube_proxy(folder, machines.gateway, system, machines.nodes[0], GATEWAY)
        yield describe(folder, control_plane.port, machines)


def wait_until_ready(admin: Admin, node: Node) -> None:
    """Wait until the Node takes pods, by a report of the boot that is running."""
    boot = node.run("cat /proc/sys/kernel/random/boot_id").strip()

    def is_ready() -> bool:
        found = admin.node(node.name)
        return bool(found) and found["status"]["nodeInfo"]["bootID"] == boot and admin.is_schedulable(node.name)

    wait_for(f"{node.name} to be Ready", is_ready, 300, 0.25)


def describe(folder: Path, api_port: int, machines: Machines) -> Cluster:
    """Write the file by which other processes find the lab, and return the lab."""
    nodes = [dataclasses.asdict(node) for node in machines.nodes]
    draft = folder / f"{DESCRIPTION}.new"
    draft.write_text(json.dumps({"api_port": api_port, "gateway_pid": machines.gateway.pid, "nodes": nodes}))
    draft.rename(folder / DESCRIPTION)
    return Cluster(folder)
