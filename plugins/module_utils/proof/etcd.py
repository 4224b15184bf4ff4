"""Ask each member of a control plane's etcd whether it is healthy, with the certificate that its API server uses.

This speaks gRPC, since the client port of k3s and RKE2 serves nothing else.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
from typing import Any, NamedTuple, Sequence
from urllib.parse import urlsplit

from ..api.connection import tls_context
from ..api.kubeconfig import Credentials
from ..host import proc
from ..host.errors import ProvisionError, some
from ..host.root import Root
from ..host.units import is_enabled, read_service
from ..kubelet import flags
from ..kubelet.layout import Layout
from ..runtime import grpc

_UNIT = "etcd.service"
_SECONDS = 5
_BROKEN = (OSError, ValueError, ProvisionError)
_FLAGS = {
    "kube-apiserver": ("etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile"),
    "etcd": ("advertise-client-urls", "trusted-ca-file", "peer-cert-file", "peer-key-file"),
}
# The numbers of fields in etcd's messages MemberListResponse, Member and StatusResponse.
_MEMBERS = 2
_NAME, _PEER_URLS, _CLIENT_URLS, _IS_LEARNER = 2, 3, 4, 5
_ERRORS = 8


class _Access(NamedTuple):
    servers: Sequence[str]
    ca: str
    certificate: str
    key: str


def has_unit(root: Root) -> bool:
    """Return whether the host runs a member as a service of systemd, as Kubespray does by default."""
    return is_enabled(root, _UNIT)


def is_running(root: Root) -> bool:
    return bool(proc.processes_named(root, "etcd"))


def fault(root: Root, layout: Layout | None) -> str:
    """Name the members that are not healthy. A node that knows of no etcd has none."""
    access = _of_rancher(root, layout) if layout and layout.is_rancher else _of_static_pods(root) or _of_unit(root)
    members = _members(root, access) if access else {}
    faults = [f"{name} ({said})" for name, url in members.items() if access and (said := _sickness(root, access, url))]
    return f"These members of etcd are not healthy: {some(faults)}." if faults else ""


def _of_unit(root: Root) -> _Access | None:
    """Return how to reach the etcd of a unit, which takes each setting from a flag or from its environment."""
    service = read_service(root, _UNIT) if has_unit(root) else None
    if not service:
        return None
    given = flags.parse(service.command())
    servers, *files = (
        given.get(flag) or service.environment.get(f"ETCD_{flag.upper().replace('-', '_')}", "")
        for flag in _FLAGS["etcd"]
    )
    return _Access(servers.split(","), *files) if servers else None


def _of_static_pods(root: Root) -> _Access | None:
    for pod, names in _FLAGS.items():
        text = re.sub(r"(?m)^\s*#.*", "", root.read_optional(f"/etc/kubernetes/manifests/{pod}.yaml") or "")
        given = dict(re.findall(r"""--([\w-]+)=([^\s"']+)""", text))
        servers, *files = (given.get(flag, "") for flag in names)
        if servers:
            return _Access(servers.split(","), *files)
    return None


def _of_rancher(root: Root, layout: Layout) -> _Access | None:
    """Return how to reach the etcd of k3s or RKE2, or None with SQLite or an outside database."""
    server = os.path.normpath(f"{layout.next_flags(root).get('kubeconfig', '')}/../../server")
    files = (f"{server}/tls/etcd/{name}" for name in ("server-ca.crt", "client.crt", "client.key"))
    return _Access(["https://127.0.0.1:2379"], *files) if root.exists(f"{server}/db/etcd/member") else None


def _members(root: Root, access: _Access) -> dict[str, str]:
    """Return the address of each member that votes. If no server lists them, those servers are all that we know."""
    for server in access.servers:
        with contextlib.suppress(*_BROKEN, LookupError):
            listed = map(grpc.fields_of, _ask(root, access, server, "Cluster/MemberList")[_MEMBERS])
            voters = [member for member in listed if _IS_LEARNER not in member]
            return {
                (each.get(_NAME) or each[_PEER_URLS])[0].decode(): each.get(_CLIENT_URLS, [b""])[0].decode()
                for each in voters
            }
    return {server: server for server in access.servers}


def _sickness(root: Root, access: _Access, url: str) -> str:
    """Return what is wrong with a member. Its status lists each alarm, and that it has no leader."""
    if not url:
        return "it has not started"
    try:
        errors = _ask(root, access, url, "Maintenance/Status").get(_ERRORS, [])
    except _BROKEN as error:
        return str(error)
    return "; ".join(each.decode().strip() for each in errors)


def _ask(root: Root, access: _Access, url: str, method: str) -> dict[int, list[Any]]:
    address = urlsplit(url)
    with contextlib.ExitStack() as cleanup:
        channel = cleanup.enter_context(socket.create_connection((address.hostname, address.port or 2379), _SECONDS))
        if address.scheme == "https":
            ca, certificate, key = (
                root.read(file) if file else None for file in (access.ca, access.certificate, access.key)
            )
            context = tls_context(ca, Credentials(certificate, key, None))
            context.set_alpn_protocols(["h2"])
            channel = cleanup.enter_context(context.wrap_socket(channel, server_hostname=address.hostname))
        return grpc.fields_of(grpc.call_on(channel, f"/etcdserverpb.{method}", b"", _SECONDS))
