"""Join a node to the lab's control plane, with the files and paths of kubeadm."""

from __future__ import annotations

import base64
import json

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
    node.write(CNI_CONFIG, json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [{**bridge, "ipam": addresses}]}))
    node.run("systemctl start containerd && ctr --namespace k8s.io images import /opt/busybox.tar")


def join(node: Node, authority: Authority) -> None:
    """Write the files that `kubeadm join` would, and start the kubelet and kube-proxy."""
    ca = authority.certificate.read_text()
    cluster = {
        "server": f"https://{GATEWAY}:6443",
        "certificate-authority-data": base64.b64encode(ca.encode()).decode(),
    }
    user = {"client-certificate": CLIENT_CERTIFICATE, "client-key": CLIENT_CERTIFICATE}
    # Every guest's host name is "lab", so code that mistakes it for the node's name fails here.
    flags = f"--hostname-override={node.name} --node-ip={node.address}"
    proxy = {"client-certificate": _PROXY_CERTIFICATE, "client-key": _PROXY_CERTIFICATE}
    files = {
        "/var/lib/kube-proxy/kubeconfig.conf": yaml.safe_dump(kubeconfig(cluster, proxy)),
        "/var/lib/kube-proxy/flags.env": f"FLAGS=--hostname-override={node.name} --cluster-cidr={PODS}\n",
        _PROXY_CERTIFICATE: authority.issue("system:kube-proxy").decode(),
        "/etc/kubernetes/pki/ca.crt": ca,
        "/etc/kubernetes/kubelet.conf": yaml.safe_dump(kubeconfig(cluster, user)),
        "/var/lib/kubelet/config.yaml": yaml.safe_dump(KUBELET_CONFIG),
        "/var/lib/kubelet/kubeadm-flags.env": f'KUBELET_KUBEADM_ARGS="{flags}"\n',
        "/var/lib/kubelet/pki/kubelet-client-1.pem": authority.issue(
            f"system:node:{node.name}", "system:nodes"
        ).decode(),
        SERVING_CERTIFICATE: authority.issue(node.name, addresses=("127.0.0.1",)).decode(),
    }
    script = [
        "set -e; umask 077; mkdir -p /etc/kubernetes/pki /var/lib/kubelet/pki /var/lib/kube-proxy",
        *(f"cat > {path} <<'END'\n{text}END" for path, text in files.items()),
        f"ln -s /var/lib/kubelet/pki/kubelet-client-1.pem {CLIENT_CERTIFICATE}",
        "sync; systemctl restart kubelet kube-proxy",
    ]
    node.run("sh", "\n".join(script))
