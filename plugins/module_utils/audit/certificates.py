"""The kubelet's certificates that are about to expire, because nothing renews them."""

from __future__ import annotations

from typing import Iterator

from ..api.certificate import validity
from ..host.times import format_time
from ..kubelet.setup import Setup
from ..resources.node import Node
from .findings import Finding

_DAY = 86400
_WARNING_DAYS, _CRITICAL_DAYS = 90, 30
# The kubelet renews a certificate after 70 to 90% of its life.
_SHARE_LEFT_WHEN_OVERDUE = 0.08


def findings(node: Node, now: float) -> Iterator[Finding]:
    """Yield the findings on the kubelet's client and serving certificates.

    k3s and RKE2 are passed over, since they renew theirs when they start.
    """
    running = node.kubelet.running
    if running and not node.kubelet.layout.is_rancher:
        folder = running.flags.get("cert-dir") or "/var/lib/kubelet/pki"
        yield from _of_client(node, running, folder, now)
        yield from _of_server(running, folder, now)


def _of_client(node: Node, running: Setup, folder: str, now: float) -> Iterator[Finding]:
    if not node.kubelet.has_api_server:
        return
    kubeconfig = node.kubelet.layout.kubeconfig(node.root)
    pem, rotating = kubeconfig.credentials().certificate, f"{folder}/kubelet-client-current.pem"
    rotates = bool(running.config.get("rotateCertificates"))
    if rotates and kubeconfig.certificate_file() == rotating:
        yield from _overdue("client", pem, now)
    elif pem:
        fix = f"In `{kubeconfig.path}`, set `client-certificate` and `client-key` to `{rotating}`."
        fix = fix if rotates else f"Put `rotateCertificates: true` in `kubelet_config_extra_args`. {fix}"
        yield from _expiring(f"client certificate in `{kubeconfig.path}`", pem, now, "the node leaves its cluster", fix)


def _of_server(running: Setup, folder: str, now: float) -> Iterator[Finding]:
    given = running.config.get("tlsCertFile")
    if running.config.get("serverTLSBootstrap") and not given:
        yield from _overdue("serving", running.root.read_optional(f"{folder}/kubelet-server-current.pem"), now)
        return
    path = given or f"{folder}/kubelet.crt"
    fix = "Replace the file" if given else f"Remove it and `{folder}/kubelet.key`"
    harm = "clients that verify it, such as metrics-server, fail"
    pem = running.root.read_optional(path)
    for finding in _expiring(f"serving certificate `{path}`", pem, now, harm, f"{fix}, and restart the kubelet."):
        # Few clients verify the one that the kubelet has signed itself.
        yield finding if given else finding._replace(severity="warning")


def _expiring(name: str, pem: str | None, now: float, harm: str, fix: str) -> Iterator[Finding]:
    end = validity(pem)[1] if pem else float("inf")
    if end - now < _WARNING_DAYS * _DAY:
        problem = f"The kubelet's {name} does not renew itself, and ends at {format_time(end)}. After that, {harm}."
        yield Finding("certificate", problem, fix, "critical" if end - now < _CRITICAL_DAYS * _DAY else "warning")


def _overdue(kind: str, pem: str | None, now: float) -> Iterator[Finding]:
    if pem:
        start, end = validity(pem)
        if end - now < (end - start) * _SHARE_LEFT_WHEN_OVERDUE:
            problem = f"The kubelet has failed to renew its {kind} certificate, which ends at {format_time(end)}."
            yield Finding("certificate", problem, "Approve its request, which `kubectl get csr` lists.", "critical")
