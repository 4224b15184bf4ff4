"""The lab's network: a bridge in a network namespace of its own, with no route out.

A user namespace owns it, so it needs no root. The only ways in and out are relays for single ports of loopback.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import addresses
from .addresses import GATEWAY
from .node import Node
from .processes import Process
from .support import program, run, wait_for


class Gateway:
    def __init__(self, folder: Path, pid: int, cleanup: contextlib.ExitStack) -> None:
        """Use the namespace of that process. `cleanup` ends all that is started in it."""
        self.pid = pid
        self._folder = folder
        self._cleanup = cleanup
        self._enter = [program("nsenter"), f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    @classmethod
    def create(cls, folder: Path, nodes: Sequence[Node], cleanup: contextlib.ExitStack) -> Gateway:
        """Make the namespace, with a tap device for each node."""
        holder = Process(folder / "gateway.log", "unshare", "--user", "--map-root-user", "--net", "sleep", "infinity")
        cleanup.callback(holder.kill)

        def has_unshared() -> bool:
            holder.check()
            return Path(f"/proc/{holder.child.pid}/comm").read_text() == "sleep\n"

        wait_for("the lab's network namespace", has_unshared, 30, 0.01)
        gateway = cls(folder, holder.child.pid, cleanup)
        gateway._connect(nodes)
        return gateway

    def run(self, name: str | Path, *arguments: object, **options: Any) -> str:
        return run(*self._enter, program(str(name)), *arguments, **options)

    def start(self, log_name: str, name: str | Path, *arguments: object, **options: Any) -> Process:
        process = Process(self._folder / f"{log_name}.log", *self._enter, program(str(name)), *arguments, **options)
        self._cleanup.callback(process.kill)
        return process

    def relay_in(self, loopback_port: int, address: str, port: int) -> None:
        """Let this machine reach a port inside the lab."""
        socket = f"{loopback_port}.socket"
        # A node that is down answers nothing, and TCP would ask again only after ever longer pauses.
        self._relay(f"UNIX-LISTEN:{socket},fork", f"TCP:{address}:{port},nodelay,connect-timeout=4", is_inside=True)
        self._relay(_listening("127.0.0.1", loopback_port), f"UNIX-CONNECT:{socket}", is_inside=False)

    def relay_out(self, port: int, loopback_port: int) -> None:
        """Let the nodes reach a port of this machine's loopback, as a port of the gateway."""
        socket = f"{loopback_port}.socket"
        self._relay(f"UNIX-LISTEN:{socket},fork", f"TCP:127.0.0.1:{loopback_port},nodelay", is_inside=False)
        self._relay(_listening(GATEWAY, port), f"UNIX-CONNECT:{socket}", is_inside=True)

    def _relay(self, source: str, target: str, is_inside: bool) -> None:
        command = [*(self._enter if is_inside else ()), program("socat"), "-b65536", f"{source},backlog=128", target]
        self._cleanup.callback(Process(self._folder / "relays.log", *command, cwd=self._folder).kill)

    def _connect(self, nodes: Sequence[Node]) -> None:
        commands = [
            "link set lo up",
            # A node that is resumed remembers this hardware address.
            f"link add name br0 address {addresses.mac(100)} type bridge",
            f"address add {GATEWAY}/24 dev br0",
            "link set dev br0 up",
        ]
        for node in nodes:
            commands += [
                f"tuntap add {tap_of(node)} mode tap",
                f"link set {tap_of(node)} master br0 up",
                # Tests must still reach a node whose sysctls keep it from answering ARP.
                f"neighbour add {node.address} lladdr {node.mac} dev br0",
                f"route add {node.pod_subnet} via {node.address}",
            ]
        self.run("ip", "-batch", "-", input="\n".join(commands))
        no_redirects = (f"net.ipv4.conf.{name}.send_redirects=0" for name in ("all", "br0"))
        # Otherwise the bridge would drop what kube-proxy sends back to the node that it came from.
        only_routed = "net.bridge.bridge-nf-call-iptables=0"
        self.run("sysctl", "--ignore", "net.ipv4.ip_forward=1", only_routed, *no_redirects)


def tap_of(node: Node) -> str:
    return f"tap{node.number}"


def _listening(address: str, port: int) -> str:
    return f"TCP-LISTEN:{port},bind={address},fork,reuseaddr,nodelay"
