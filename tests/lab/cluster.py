"""The whole lab: a control plane and its nodes, described by the files in one folder."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from . import machine, systems
from .admin import Admin
from .control_plane import ControlPlane
from .image import node_image
from .node import Node
from .processes import free_port
from .support import step, wait_for

DESCRIPTION = "lab.json"
# The last three let kubeadm join a node.
NODE_CONTROLLERS = ("nodelifecycle", "replicaset", "disruption", "csrapproving", "csrsigning", "bootstrapsigner")


class Cluster:
    """A running lab, found from its folder."""

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / DESCRIPTION).read_text())
        self.folder = folder
        self.admin = Admin(folder, description["api_port"])
        self.nodes = [Node(**node) for node in description["nodes"]]


def inventory(nodes: list[Node], variables: dict[str, object] | None = None) -> str:
    hosts = {node.name: node.host_variables() for node in nodes}
    return yaml.safe_dump({"all": {"hosts": hosts, "vars": variables or {}}})


@contextlib.contextmanager
def running(folder: Path, names: list[str]) -> Iterator[Cluster]:
    """Run a lab with one Ready node for each name."""
    image = node_image()
    folder.chmod(0o700)
    shutil.copy(image / "id_ed25519", folder)
    with contextlib.ExitStack() as cleanup:
        control_plane = ControlPlane(folder)
        cleanup.callback(control_plane.stop)
        nodes = [Node(name, str(folder), free_port(), free_port(), systems.chosen().login) for name in names]
        machines = []
        for node in nodes:
            machines.append(machine.boot(node, image, control_plane.port))
            cleanup.callback(machines[-1].kill)
        with step("Starting etcd, the API server and the scheduler"):
            control_plane.start()
            control_plane.start_scheduling(*NODE_CONTROLLERS)
        with step(f"Booting and joining {', '.join(names)} ({machine.accelerator()})"):
            for node, process in zip(nodes, machines, strict=True):
                machine.join(node, process, control_plane)
            for name in names:
                wait_for(f"{name} to be Ready", partial(control_plane.admin.is_schedulable, name), 300, 0.5)
        description = {"api_port": control_plane.port, "nodes": [dataclasses.asdict(node) for node in nodes]}
        draft = folder / f"{DESCRIPTION}.new"
        draft.write_text(json.dumps(description))
        draft.rename(folder / DESCRIPTION)
        yield Cluster(folder)
