"""Ask each member of a control plane's etcd whether it is healthy, with the certificate that its API server uses."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import re
from typing import Any, NamedTuple, Sequence
from urllib.parse import urlsplit

from ..api.connection import tls_context
from ..api.kubeconfig import Credentials
from ..host.errors import ProvisionError, some
from ..host.root import Root
from ..kubelet.layout import Layout

_SECONDS = 5
_BROKEN = (OSError, ValueError, http.client.HTTPException, ProvisionError)
_FLAGS = {
    "kube-apiserver": ("etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile"),
    "etcd": ("advertise-client-urls", "trusted-ca-file", "peer-cert-file", "peer-key-file"),
}


class _Access(NamedTuple):
    servers: Sequence[str]
    ca: str
    certificate: str
    key: str


def fault(root: Root, layout: Layout) -> str:
    """Name the members that are not healthy. A node that knows of no etcd has none."""
    access = _of_rancher(root, layout) if layout.is_rancher else _of_static_pods(root)
    members = _members(root, access) if access else {}
    faults = [f"{name} ({said})" for name, url in members.items() if access and (said := _sickness(root, access, url))]
    return f"These members of etcd are not healthy: {some(faults)}." if faults else ""


def _of_static_pods(root: Root) -> _Access | None:
    for pod, flags in _FLAGS.items():
        text = re.sub(r"(?m)^\s*#.*", "", root.read_optional(f"/etc/kubernetes/manifests/{pod}.yaml") or "")
        given = dict(re.findall(r"""--([\w-]+)=([^\s"']+)""", text))
        servers, *files = (given.get(flag, "") for flag in flags)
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
            listed = _ask(root, access, server, "/v3/cluster/member/list", b"{}")["members"]
            voters = [member for member in listed if not member.get("isLearner")]
            return {
                each.get("name") or each["peerURLs"][0]: next(iter(each.get("clientURLs", [])), "") for each in voters
            }
    return {server: server for server in access.servers}


def _sickness(root: Root, access: _Access, url: str) -> str:
    if not url:
        return "it has not started"
    try:
        answer = _ask(root, access, url, "/health")
    except _BROKEN as error:
        return str(error)
    return "" if answer.get("health") == "true" else str(answer.get("reason") or "it says so")


def _ask(root: Root, access: _Access, url: str, path: str, body: bytes | None = None) -> Any:
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=_SECONDS)
    if address.scheme == "https":
        ca, certificate, key = (
            root.read(file) if file else None for file in (access.ca, access.certificate, access.key)
        )
        context = tls_context(ca, Credentials(certificate, key, None))
        connection = http.client.HTTPSConnection(address.netloc, timeout=_SECONDS, context=context)
    with contextlib.closing(connection):
        connection.request("POST" if body else "GET", path, body)
        return json.loads(connection.getresponse().read())
