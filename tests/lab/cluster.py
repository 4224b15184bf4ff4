"""The whole lab: a control plane and its nodes, described by the files in one folder."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import yaml

from . import machine, systems
from .admin import Admin
from .control_plane import GUEST_API_ADDRESS, ControlPlane
from .image import POD_IMAGE, node_image
from .node import Node
from .processes import Process, free_port
from .support import LabError, run, step, wait_for
from .systems import System

DESCRIPTION = "lab.json"
# The last three let kubeadm join a node.
NODE_CONTROLLERS = ("nodelifecycle", "replicaset", "disruption", "csrapproving", "csrsigning", "bootstrapsigner")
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
def running(
    folder: Path, names: Sequence[str], system: System | None = None, snapshot: Path | None = None
) -> Iterator[Cluster]:
    """Run a lab with one Ready node for each name. With a snapshot, it goes on from there and does not boot."""
    system = system or systems.chosen()
    image = node_image(system)
    folder.chmod(0o700)
    shutil.copy(image / "id_ed25519", folder)
    if snapshot:
        run("cp", "--archive", "--sparse=always", *(snapshot / name for name in _SAVED), folder)
    (folder / "notes").mkdir(exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        control_plane = ControlPlane(folder, system.has_intermediate_ca)
        cleanup.callback(control_plane.stop)
        nodes = [Node(name, str(folder), free_port(), free_port(), system.login) for name in names]

        def start(node: Node) -> Process:
            port = control_plane.port
            process = machine.resume(node, image, port, snapshot) if snapshot else machine.boot(node, image, port)
            cleanup.callback(process.kill)
            return process

        machines = [start(node) for node in nodes]
        with step("Starting etcd, the API server and the scheduler"):
            control_plane.start()
            control_plane.start_scheduling(*NODE_CONTROLLERS)
        with step(f"{'Resuming' if snapshot else 'Booting and joining'} {', '.join(names)} ({machine.accelerator()})"):
            for node, process in zip(nodes, machines, strict=True):
                machine.wait_for_login(node, process)
                # Under emulation that happens, rarely. No test could then rely on the snapshot's state.
                if snapshot and machine.has_been_reset(node, snapshot):
                    print(f"{node.name} crashed, and is resumed again:\n{process.last_lines(80)}", file=sys.stderr)
                    process.kill()
                    machine.wait_for_login(node, start(node))
                    if machine.has_been_reset(node, snapshot):
                        raise LabError(f"{node.name} crashes whenever it is resumed. Delete {snapshot}.")
                if snapshot:
                    # Its clock has stood still, and its connections lead to an API server that has ended.
                    node.run(f"date --set=@{time.time()}; ss --kill dst {GUEST_API_ADDRESS}")
                else:
                    machine.join(node, control_plane)
            for name in names:
                wait_for(f"{name} to be Ready", partial(control_plane.admin.is_schedulable, name), 300, 0.5)
        description = {"api_port": control_plane.port, "nodes": [dataclasses.asdict(node) for node in nodes]}
        draft = folder / f"{DESCRIPTION}.new"
        draft.write_text(json.dumps(description))
        draft.rename(folder / DESCRIPTION)
        yield Cluster(folder)
