"""The real CoreDNS and kube-proxy, on the lab's gateway.

Debian's User-Mode Linux has no packet filter for IPv4, so its nodes leave Service addresses to the gateway's
kube-proxy. A node under QEMU runs its own.
"""

from __future__ import annotations

import json
import shlex
from functools import partial
from pathlib import Path

from . import binaries, debian
from .addresses import CLUSTER_DNS, GATEWAY
from .admin import Admin
from .control_plane import kubeconfig
from .gateway import Gateway
from .image import packages_of
from .node import Node
from .support import wait_for
from .systems import System

_EXIT_OF_A_PANIC = 2
_COREFILE = """.:53 {{
    errors
    kubernetes cluster.local {{
        kubeconfig {kubeconfig}
    }}
}}
"""
_DNS_PORTS = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}]


def _endpoints(namespace: str, service: str, ports: list[dict[str, object]]) -> dict[str, object]:
    labels = {"kubernetes.io/service-name": service}
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": f"{service}-gateway", "namespace": namespace, "labels": labels},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [GATEWAY], "conditions": {"ready": True}}],
        "ports": ports,
    }


DNS_ENDPOINTS = _endpoints("kube-system", "kube-dns", _DNS_PORTS)


def declare(admin: Admin) -> None:
    """Point the Services `kubernetes` and `kube-dns` at the gateway."""
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "kube-dns", "namespace": "kube-system"},
        "spec": {"clusterIP": CLUSTER_DNS, "ports": _DNS_PORTS},
    }
    admin.create(service, DNS_ENDPOINTS, _endpoints("default", "kubernetes", [{"name": "https", "port": 6443}]))


def start_coredns(folder: Path, gateway: Gateway) -> None:
    (folder / "Corefile").write_text(_COREFILE.format(kubeconfig=json.dumps(str(_write_kubeconfig(folder, GATEWAY)))))
    gateway.start("coredns", binaries.coredns(), "-conf", folder / "Corefile")


def start_kube_proxy(folder: Path, gateway: Gateway, system: System, node: Node, api_address: str) -> None:
    """Start it in the name of a node that has registered, and return once it has written its rules."""
    nft = folder / "bin/nft"
    nft.parent.mkdir()
    nft.write_text(f'#!/bin/sh\nexec {shlex.join(debian.command_from(packages_of(system), "/usr/sbin/nft"))} "$@"\n')
    nft.chmod(0o755)
    # Keep it from setting the values of conntrack, some of which are this machine's own.
    untouched = ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"]
    start = partial(
        gateway.start,
        "kube-proxy",
        binaries.binary("kube-proxy"),
        f"--kubeconfig={_write_kubeconfig(folder, api_address)}",
        f"--hostname-override={node.name}",
        *("--proxy-mode=nftables", "--masquerade-all", "--oom-score-adj=0"),
        *(f"--conntrack-{name}=0" for name in untouched),
        env={"PATH": str(nft.parent)},
    )
    proxy = start()

    def has_rules() -> bool:
        nonlocal proxy
        # Now and then kube-proxy 1.34 panics on its first Node event. In a cluster, the kubelet would start it again.
        if proxy.child.poll() == _EXIT_OF_A_PANIC:
            proxy = start()
        proxy.check()
        return CLUSTER_DNS in gateway.run(nft, "list", "ruleset")

    wait_for("kube-proxy's rules", has_rules, 120, 0.2)


def _write_kubeconfig(folder: Path, api_address: str) -> Path:
    path, pem = folder / f"admin-at-{api_address}.kubeconfig", str(folder / "admin.pem")
    cluster = {"server": f"https://{api_address}:6443", "certificate-authority": str(folder / "ca.crt")}
    path.write_text(json.dumps(kubeconfig(cluster, {"client-certificate": pem, "client-key": pem})))
    return path
