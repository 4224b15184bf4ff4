"""What a node needs to stay in service: its ports, its Lease, room for a pod, and logs that can be read."""

from __future__ import annotations

import ipaddress
import socket
from typing import Iterator

from ..api.node import internal_addresses
from ..host import proc
from ..host.quantities import is_amount
from ..kubelet import endpoints
from .paths import certificates_in
from .proposal import Proposal

_PORTS = ("port", "healthzPort", "readOnlyPort")
_CLIENT_CA = "authentication.x509.clientCAFile"
_CHOICES = {
    "configMapAndSecretChangeDetectionStrategy": ("Watch", "Cache", "Get"),
    "authorization.mode": ("Webhook", "AlwaysAllow"),
}
_NO_LOGS = "so `kubectl logs` and `kubectl exec` would stop working."
# The kubelet renews its Lease after a quarter of its duration, and by default a cluster waits 40 s for that.
_LONGEST_LEASE = 160


def bad_values(proposal: Proposal) -> Iterator[str]:
    for field in ("address", "healthzBindAddress", "clusterDNS"):
        value = proposal.new_value(field) or []
        for address in [value] if isinstance(value, str) else value:
            if not _is_address(address) and (field, address) != ("healthzBindAddress", "localhost"):
                yield f"{field} has {address}. Give an IP address, with no port."
    size = proposal.new_value("containerLogMaxSize")
    if size and not is_amount(size):
        yield f"containerLogMaxSize is {size}. Write it as 50Mi or 1G."
    for field, choices in _CHOICES.items():
        choice = proposal.new_value(field)
        if choice and choice not in choices:
            yield f"{field} is {choice}. Use one of: {', '.join(choices)}."


def ports_and_addresses(proposal: Proposal) -> Iterator[str]:
    taken = proc.listening_ports(proposal.root, 1) - {proposal.old_value(field) for field in _PORTS}
    for field in _PORTS:
        port = proposal.new_value(field)
        twins = [other for other in _PORTS if other != field and proposal.value(other) == port]
        if port and (twins or port in taken):
            yield f"{field} is {port}, which {twins[0] if twins else 'another program'} has. Choose a free port."
    for field in ("address", "healthzBindAddress"):
        address = proposal.new_value(field)
        if address and _is_address(address) and not _is_local(address):
            yield f"{field} is {address}, which is no address of this node. Use one of its own, or 0.0.0.0."


def cut_off(proposal: Proposal) -> Iterator[str]:
    """Name the settings with which the kubelet would work, and yet not serve its cluster."""
    if not proposal.flags.get("kubeconfig"):
        return
    for field in ("enableServer", "enableDebuggingHandlers"):
        if proposal.new_value(field) is False:
            yield f"{field} is false, {_NO_LOGS}"
    yield from _unreachable(proposal)
    for address in filter(_is_address, proposal.new_value("clusterDNS") or []):
        if ipaddress.ip_address(address).is_loopback:
            yield f"clusterDNS has {address}, which in a pod is the pod itself, so pods would find no name."
    yield from _distrusts_the_api_server(proposal)
    lease = proposal.new_value("nodeLeaseDurationSeconds") or 0
    if lease > _LONGEST_LEASE:
        yield (
            f"nodeLeaseDurationSeconds is {lease}, so the kubelet would report only every {lease // 4} s, and a "
            "cluster with default settings would take the node for lost in between."
        )
    yield from _no_room(proposal)


def warnings(proposal: Proposal) -> Iterator[str]:
    port = proposal.new_value("port")
    if port:
        yield f"The API server will look for this kubelet at port {port}. No check from the node sees a firewall."
    if proposal.new_value("authentication.webhook.enabled") is False:
        yield "Without authentication.webhook, clients with a token, such as metrics-server, are turned away."
    is_open = (
        proposal.value("authentication.anonymous.enabled") and proposal.value("authorization.mode") == "AlwaysAllow"
    )
    if is_open and proposal.changes("authentication", "authorization"):
        yield "With anonymous requests and AlwaysAllow, anyone who reaches the kubelet's port can run commands in pods."


def _unreachable(proposal: Proposal) -> Iterator[str]:
    address = proposal.new_value("address")
    if not (address and _is_address(address)):
        return
    known = internal_addresses(proposal.workloads.node) if proposal.workloads else []
    if known and not any(endpoints.binds({"address": address}, each) for each in known):
        yield f"address is {address}, but the API server reaches this node at {known[0]}, {_NO_LOGS}"
    elif not known and ipaddress.ip_address(address).is_loopback:
        yield f"address is {address}, which the API server cannot reach, {_NO_LOGS}"


def _distrusts_the_api_server(proposal: Proposal) -> Iterator[str]:
    old = proposal.old_value(_CLIENT_CA)
    new = proposal.value(_CLIENT_CA)
    if not (proposal.changes("authentication") and old and new != old):
        return
    if not new:
        yield f"{_CLIENT_CA} would be empty, {_NO_LOGS}"
        return
    trusted = certificates_in(_text(proposal, new))
    if trusted and not trusted & certificates_in(_text(proposal, old)):
        yield f"{_CLIENT_CA} is {new}, which has none of the certificates in {old}, {_NO_LOGS}"


def _no_room(proposal: Proposal) -> Iterator[str]:
    """Name a limit that the running pods fill. One that they exceed is the restart's own refusal."""
    running = proposal.workloads.count() if proposal.workloads else 0
    cores = len(proc.online_cpus(proposal.root))
    if running and proposal.new_value("maxPods") == running:
        yield f"maxPods is {running}, and that many pods run here, so the node would take no new one."
    each = proposal.new_value("podsPerCore")
    if each and cores and each * cores <= running:
        yield f"podsPerCore is {each}, which allows {each * cores} pods, and {running} run here."


def _text(proposal: Proposal, path: str) -> str:
    try:
        return proposal.root.read(path)
    except OSError:
        return ""


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _is_local(address: str) -> bool:
    if ipaddress.ip_address(address).is_unspecified:
        return True
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
