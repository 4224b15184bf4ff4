"""Probes of the host's network and of a pod's. Each returns what went wrong, or an empty text.

The pause image has no tools, so a pod's network is probed from here, with sockets that are made in its namespace.
"""

from __future__ import annotations

import ctypes
import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from ..host.root import Root

_SECONDS = 3
_CLONE_NEWNET = 0x40000000
_DNS_PORT = 53
_RECORD_TYPES = {socket.AF_INET: 1, socket.AF_INET6: 28}


def open_connection() -> str:
    """Connect to ourselves. The runtime and the kubelet also need a free port on loopback when they start."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname(), _SECONDS):
            return ""
    except OSError as error:
        return f"{error}."


def service_address(root: Root, pid: int) -> tuple[str, str] | None:
    """Return the host and port of the Service `kubernetes`, if the kubelet has given them to this container."""
    host, port = (_variable(root, pid, f"KUBERNETES_SERVICE_{name}") for name in ("HOST", "PORT"))
    return (host, port) if host and port else None


def reach_service(root: Root, pid: int, seconds: float) -> str:
    """Connect from a container's network to the Service `kubernetes`."""
    address = service_address(root, pid)
    if not address:
        return "the pod was given no Service address."
    host, port = address
    try:
        with _socket_of(root, pid, _family(host), socket.SOCK_STREAM, seconds) as channel:
            channel.connect((host, int(port)))
    except OSError as error:
        return f"{host}, port {port}: {error}."
    return ""


def resolve_service(root: Root, pid: int, seconds: float) -> str:
    """Look the Service `kubernetes` up as a container would, with the servers and domain of its own resolv.conf."""
    text = root.read_optional(f"/proc/{pid}/root/etc/resolv.conf") or ""
    servers = re.findall(r"(?m)^nameserver\s+(\S+)", text)
    domain = re.search(r"(?m)^search\b.*?\s(svc\.\S+)", text)
    if not (servers and domain):
        return "the pod's resolv.conf names no DNS of the cluster."
    name = f"kubernetes.default.{domain[1].rstrip('.')}"
    query = _query(name, _RECORD_TYPES[_family(_variable(root, pid, "KUBERNETES_SERVICE_HOST"))])
    faults = []
    for server in servers:
        try:
            with _socket_of(root, pid, _family(server), socket.SOCK_DGRAM, seconds / len(servers)) as channel:
                channel.connect((server, _DNS_PORT))
                channel.send(query)
                if _has_address(channel.recv(4096)):
                    return ""
            faults.append(f"{server} does not know {name}.")
        except OSError as error:
            faults.append(f"{server} does not answer: {error}.")
    return " ".join(faults)


def _query(name: str, record_type: int) -> bytes:
    """Return a DNS message with one question, as in RFC 1035."""
    wants_recursion, internet = 0x0100, 1
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    header = os.urandom(2) + struct.pack(">5H", wants_recursion, 1, 0, 0, 0)
    return header + labels + struct.pack(">x2H", record_type, internet)


def _has_address(reply: bytes) -> bool:
    flags, answers = struct.unpack_from(">2xH2xH", reply.ljust(8, b"\0"))
    return bool(answers) and not flags & 0xF


def _variable(root: Root, pid: int, name: str) -> str:
    found = re.search(rf"(?:^|\0){name}=([^\0]*)", root.read_optional(f"/proc/{pid}/environ") or "")
    return found[1] if found else ""


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _socket_of(root: Root, pid: int, family: int, kind: int, seconds: float) -> socket.socket:
    """Make a socket in a process's network namespace. A thread of its own enters that, so this one stays outside."""

    def make() -> socket.socket:
        with open(f"{root.path(f'/proc/{pid}')}/ns/net", "rb") as namespace:
            # os.setns exists only from Python 3.12 on.
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(family, kind)

    with ThreadPoolExecutor(1) as thread:
        try:
            making = thread.submit(make)
        except RuntimeError as error:
            raise OSError(f"the host {error}") from None
        channel = making.result()
    channel.settimeout(seconds)
    return channel
