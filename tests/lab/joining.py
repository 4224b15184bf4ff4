"""Join a node to the lab's control plane, with the files and paths of kubeadm."""

from __future__ import annotations

import base64
import json
from pathlib import Path

import yaml

from .addresses import CLUSTER_DNS, GATEWAY, PODS
from .control_plane import kubeconfig
from .node import Node
from .pki import Authority

CNI_CONFIG = "/etc/cni/net.d/10-lab.conflist"
_PROXY_CERTIFICATE = "/var/lib/kube-proxy/client.pem"
CLIENT_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
SERVING_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-serving.pem"
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": True},
        "x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"},
    },
    "authorization": {"mode": "Webhook"},
    "cgroupDriver": "systemd",
    "clusterDNS": [CLUSTER_DNS],
    "clusterDomain": "cluster.local",
    "healthzBindAddress": "127.0.0.1",
    "healthzPort": 10248,
    "makeIPTablesUtilChains": False,
    "memorySwap": {},
    "staticPodPath": "/etc/kubernetes/manifests",
    "tlsCertFile": SERVING_CERTIFICATE,
    "tlsPrivateKeyFile": SERVING_CERTIFICATE,
}


def prepare(node: Node) -> None:
    """Give the node what comes before a join: the image of its pods, and their network."""
    bridge = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True}
    addresses = {"type": "host-local", "subnet": node.pod_subnet}
    node.write(
        CNI_CONFIG, json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [{**bridge, "ipam": addresses}]})
    )
    node.run("systemctl start containerd && ctr --namespace k8s.io images import /opt/busybox.tar")


def join(node: Node, authority: Authority) -> None:
    """Write the files that `kubeadm join` would, and start the kubelet and kube-proxy."""
    # Every guest's host name is "lab", so code that mistakes it for the node's name fails here.
    flags = f"--hostname-override={node.name} --node-ip={node.address}"
    first_certificate = "/var/lib/kubelet/pki/kubelet-client-1.pem"
    files = {
        "/etc/kubernetes/pki/ca.crt": authority.certificate.read_text(),
        "/etc/kubernetes/kubelet.conf": _kubeconfig(authority, GATEWAY, CLIENT_CERTIFICATE),
        "/var/lib/kubelet/config.yaml": yaml.safe_dump(KUBELET_CONFIG),
        "/var/lib/kubelet/kubeadm-flags.env": f'KUBELET_KUBEADM_ARGS="{flags}"\n',
        first_certificate: authority.issue(f"system:node:{node.name}", "system:nodes").decode(),
        SERVING_CERTIFICATE: authority.issue(node.name, addresses=("127.0.0.1",)).decode(),
    }
    _write_privately(node, files)
    node.run(f"ln -s {first_certificate} {CLIENT_CERTIFICATE} && systemctl restart kubelet")
    if not node.is_uml:
        start_kube_proxy(node, authority, GATEWAY)


def start_kube_proxy(node: Node, authority: Authority, api_address: str) -> None:
    files = {
        "/var/lib/kube-proxy/kubeconfig.conf": _kubeconfig(authority, api_address, _PROXY_CERTIFICATE),
        "/var/lib/kube-proxy/flags.env": f"FLAGS=--hostname-override={node.name} --cluster-cidr={PODS}\n",
        _PROXY_CERTIFICATE: authority.issue("system:kube-proxy").decode(),
    }
    _write_privately(node, files)
    node.run("systemctl start kube-proxy")


def _kubeconfig(authority: Authority, api_address: str, certificate: str) -> str:
    ca = base64.b64encode(authority.certificate.read_bytes()).decode()
    cluster = {"server": f"https://{api_address}:6443", "certificate-authority-data": ca}
    return yaml.safe_dump(kubeconfig(cluster, {"client-certificate": certificate, "client-key": certificate}))


def _write_privately(node: Node, files: dict[str, str]) -> None:
    writes = (f"mkdir -p {Path(path).parent}; cat > {path} <<'END'\n{text}END" for path, text in files.items())
    node.run("sh", "\n".join(["set -e; umask 077", *writes, "sync"]))
