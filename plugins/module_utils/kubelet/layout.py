"""How the kubelet was installed, and where its credentials are."""

from __future__ import annotations

from ..api.kubeconfig import Kubeconfig
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import read_service
from . import flags
from .process import Process, find_kubelet

UNIT = "kubelet.service"
_KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
_KUBEADM_KUBECONFIG = "/etc/kubernetes/kubelet.conf"


def detect(root: Root) -> str | None:
    """Return the layout's name, or None on a machine with no sign of a kubelet."""
    for name in ("k3s", "rke2"):
        if root.exists(f"/var/lib/rancher/{name}/agent"):
            return name
    service = read_service(root, UNIT)
    if service and "$KUBELET_KUBEADM_ARGS" in service.words:
        return "kubeadm"
    if root.exists("/etc/kubernetes/kubelet.env"):
        return "kubespray"
    if service:
        return "systemd"
    if root.exists(_KUBEADM_CONFIG):
        return "kubeadm"
    return "unknown" if find_kubelet(root) else None


def is_control_plane(root: Root) -> bool:
    return any(root.exists(f"/etc/kubernetes/manifests/{name}.yaml") for name in ("kube-apiserver", "etcd"))


def command(root: Root, process: Process | None) -> list[str]:
    """Return the command line of `process`, or else the one that the next kubelet will get."""
    if process:
        return process.command
    service = read_service(root, UNIT)
    if service and service.words:
        return service.command()
    if root.exists(_KUBEADM_CONFIG):
        return ["/usr/bin/kubelet", f"--config={_KUBEADM_CONFIG}", f"--kubeconfig={_KUBEADM_KUBECONFIG}"]
    return []


def kubeconfig(root: Root, explicit: str | None = None) -> Kubeconfig:
    """Load the kubelet's credentials. An explicit path is on this machine, not below `root`."""
    if explicit:
        return Kubeconfig(Root(), explicit)
    path = flags.parse(command(root, find_kubelet(root))).get("kubeconfig") or _KUBEADM_KUBECONFIG
    service = read_service(root, UNIT)
    return Kubeconfig(root, path, service.environment if service else None)


def node_name(root: Root, explicit: str | None = None) -> str | None:
    """Return the name in the credentials, or None while the node has none."""
    try:
        return kubeconfig(root, explicit).node_name()
    except ProvisionError:
        return None
