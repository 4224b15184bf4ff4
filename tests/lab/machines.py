"""The machines of a lab, on their network."""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from . import qemu
from .addresses import FIRST_NODE, GATEWAY
from .gateway import Gateway
from .image import node_image
from .node import Node
from .processes import Process, claimed_cpu, free_port
from .support import LabError, wait_for
from .systems import System
from .uml import Uml

MEBIBYTES = 1536


class Machines:
    def __init__(
        self,
        folder: Path,
        names: Sequence[str],
        system: System,
        cleanup: contextlib.ExitStack,
        mebibytes: int = MEBIBYTES,
    ) -> None:
        """Wait for room under QEMU and start the network, but boot no node. `cleanup` ends all that is started."""
        self._system = system
        self._image = node_image(system)
        self._mebibytes = mebibytes
        self._running: dict[str, Process] = {}
        if not system.is_uml:
            cleanup.enter_context(qemu.wait_for_room(len(names)))
        self._cpus = {name: cleanup.enter_context(claimed_cpu()) for name in names}
        folder.chmod(0o700)
        shutil.copy(self._image / "id_ed25519", folder)
        self.nodes = [
            Node(name, str(folder), free_port(), free_port(), system.login, number, system.is_uml)
            for number, name in enumerate(names, FIRST_NODE)
        ]
        self.gateway = Gateway.create(folder, self.nodes, cleanup)
        for node in self.nodes:
            self.gateway.relay_in(node.ssh_port, node.address, 22)
            self.gateway.relay_in(node.kubelet_port, node.address, 10250)

    def start(self, snapshot: Path | None = None) -> None:
        for node in self.nodes:
            self._start(node, snapshot)

    def wait_until_up(self, snapshot: Path | None = None) -> None:
        for node in self.nodes:
            self._wait_for_login(node)
            if snapshot and not node.is_uml:
                self._settle_after_resume(node, snapshot)

    def _start(self, node: Node, snapshot: Path | None) -> None:
        machine = (
            Uml(node, self._image, self.gateway, self._mebibytes, self._cpus[node.name])
            if node.is_uml
            else qemu.Qemu(node, self._image, self.gateway, self._system, self._mebibytes)
        )
        self._running[node.name] = machine.resume(snapshot) if snapshot else machine.boot()

    def _wait_for_login(self, node: Node) -> None:
        def answers() -> str | None:
            self._running[node.name].check()
            return node.boot_id()

        wait_for(f"{node.name} to answer", answers, timeout=300, interval=0.5)

    def _settle_after_resume(self, node: Node, snapshot: Path) -> None:
        # Under emulation a machine crashes as it is resumed, rarely. No test could then rely on the snapshot's state.
        if qemu.has_been_reset(node, snapshot):
            crashed = self._running[node.name]
            print(f"{node.name} crashed, and is resumed again:\n{crashed.last_lines(80)}", file=sys.stderr)
            crashed.kill()
            self._start(node, snapshot)
            self._wait_for_login(node)
            if qemu.has_been_reset(node, snapshot):
                raise LabError(f"{node.name} crashes whenever it is resumed. Delete {snapshot}.")
        # Its clock has stood still, and its connections lead to an API server that has ended.
        node.run(f"date --set=@{time.time()}; ss --kill dst {GATEWAY} dport = 6443")
