"""The real kubeadm, on a lab node. The control plane is the lab's own, so only kubeadm's records are added to it."""

from __future__ import annotations

import base64
from functools import partial

import yaml

from .addresses import GATEWAY
from .binaries import KUBERNETES
from .cluster import Cluster
from .control_plane import kubeconfig
from .joining import KUBELET_CONFIG, SERVING_CERTIFICATE
from .node import Node
from .pki import Authority
from .support import wait_for

_API = f"{GATEWAY}:6443"
_TOKEN = "lab000.0123456789abcdef"
_VERSION = {"apiVersion": "kubeadm.k8s.io/v1beta4"}


class Kubeadm:
    def __init__(self, lab: Cluster, node: Node) -> None:
        self._lab = lab
        self._node = node
        self._authority = Authority(lab.folder)
        self._registration = {
            "name": node.name,
            "kubeletExtraArgs": [{"name": "node-ip", "value": node.address}],
            # A lab node has no iptables and no route, and keeps its kernel's config where kubeadm does not look.
            "ignorePreflightErrors": ["all"],
        }
        ca = base64.b64encode(self._authority.certificate.read_bytes()).decode()
        user = {"client-certificate": "admin.pem", "client-key": "admin.pem"}
        cluster = {"server": f"https://{_API}", "certificate-authority-data": ca}
        node.write("/opt/kubeadm/admin.pem", (lab.folder / "admin.pem").read_text())
        node.write("/opt/kubeadm/admin.conf", yaml.safe_dump(kubeconfig(cluster, user)))
        self._init_phases({}, "upload-config all", "bootstrap-token")

    def join(self) -> None:
        # The lab asks the kubelet with a verified connection, so it has a certificate that the lab's CA has signed.
        self._node.write(SERVING_CERTIFICATE, self._authority.issue(self._node.name, addresses=("127.0.0.1",)).decode())
        token = {"apiServerEndpoint": _API, "token": _TOKEN, "unsafeSkipCAVerification": True}
        joining = {"discovery": {"bootstrapToken": token}, "nodeRegistration": self._registration}
        self._node.write("/opt/kubeadm/join.yaml", yaml.safe_dump({**_VERSION, "kind": "JoinConfiguration", **joining}))
        self._node.run("kubeadm join --config /opt/kubeadm/join.yaml")
        self._node.wait_for_kubelet()
        wait_for("a Ready Node", partial(self._lab.admin.is_schedulable, self._node.name), interval=1)

    def upgrade(self, fields: dict[str, object]) -> None:
        """Give the cluster's kubelet config these fields, and let kubeadm write the node's anew."""
        self._init_phases(fields, "upload-config kubelet")
        self._node.run(
            "kubeadm upgrade node --ignore-preflight-errors=all && systemctl daemon-reload && systemctl restart kubelet"
        )
        self._node.wait_for_kubelet()

    def reset(self) -> None:
        self._node.run("kubeadm reset --force")
        self._lab.admin.call("DELETE", f"/api/v1/nodes/{self._node.name}")

    def _init_phases(self, fields: dict[str, object], *phases: str) -> None:
        start = {
            "bootstrapTokens": [{"token": _TOKEN}],
            "localAPIEndpoint": {"advertiseAddress": GATEWAY},
            "nodeRegistration": self._registration,
        }
        documents = [
            {**_VERSION, "kind": "InitConfiguration", **start},
            {**_VERSION, "kind": "ClusterConfiguration", "kubernetesVersion": KUBERNETES, "controlPlaneEndpoint": _API},
            {**KUBELET_CONFIG, **fields},
        ]
        self._node.write("/opt/kubeadm/init.yaml", yaml.safe_dump_all(documents))
        for phase in phases:
            command = f"kubeadm init phase {phase} --config init.yaml --kubeconfig admin.conf"
            # A CA with no key would make kubeadm look for a control plane's certificates, so it is shown no CA.
            hidden = "mount -t tmpfs none /etc/kubernetes"
            self._node.run(f"cd /opt/kubeadm; unshare --mount sh -ec '{hidden}; {command}'")
