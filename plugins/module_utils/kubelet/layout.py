"""How the kubelet was installed, and where its credentials are."""

from __future__ import annotations

from typing import NamedTuple

from ..api.kubeconfig import Kubeconfig
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import is_enabled, read_service
from . import flags, rancher
from .process import Process, find_kubelet

NAMES = ("kubeadm", "kubespray", "k3s", "rke2", "systemd")
OR_LEAVE_OUT = "or leave the host out with kubenode_hosts."
_UNIT = "kubelet.service"
UNITS = (_UNIT, *rancher.UNITS["k3s"], *rancher.UNITS["rke2"])
_KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
_KUBEADM_KUBECONFIG = "/etc/kubernetes/kubelet.conf"


class Layout(NamedTuple):
    name: str
    """One of NAMES, or `unknown`."""
    unit: str
    process: Process | None
    """The kubelet that ran when we looked."""

    @property
    def is_rancher(self) -> bool:
        return self.name in rancher.UNITS

    def command(self, root: Root) -> list[str]:
        """Return the command line that the next kubelet will get. Its first word prints the version."""
        service = read_service(root, self.unit) if self.unit else None
        words = service.command() if service else []
        if self.is_rancher:
            # RKE2 adds flags of its own, which only its kubelet's process shows.
            theirs = self.process.command[1:] if self.process and self.name == "rke2" else []
            made = [flag for flag in rancher.kubelet_flags(root, self.name, self.unit) if flag not in theirs]
            return [words[0] if words else f"/usr/local/bin/{self.name}", *theirs, *made]
        if words or self.name != "kubeadm":
            return words or (self.process.command if self.process else [])
        return ["/usr/bin/kubelet", f"--config={_KUBEADM_CONFIG}", f"--kubeconfig={_KUBEADM_KUBECONFIG}"]

    def next_flags(self, root: Root) -> dict[str, str]:
        return flags.parse(self.command(root))

    def present_flags(self, root: Root) -> dict[str, str]:
        """Return the flags of the running kubelet, or else of the next."""
        return flags.parse(self.process.command) if self.process else self.next_flags(root)

    def kubeconfig(self, root: Root) -> Kubeconfig:
        service = read_service(root, self.unit) if self.unit else None
        path = self.present_flags(root).get("kubeconfig") or _KUBEADM_KUBECONFIG
        return Kubeconfig(root, path, service.environment if service else None)

    def has_joined(self, root: Root) -> bool:
        """Return whether the node has joined a cluster, which its kubeconfig shows by being there.

        A kubelet that is given no credentials at all has nothing to join, and counts once it runs.
        """
        path = self.present_flags(root).get("kubeconfig")
        return root.exists(path) if path else self.process is not None

    def is_control_plane(self, root: Root) -> bool:
        service = read_service(root, self.unit) if self.is_rancher else None
        pods = (f"/etc/kubernetes/manifests/{name}.yaml" for name in ("kube-apiserver", "etcd"))
        return "server" in service.words[1:2] if service else any(map(root.exists, pods))


def find(root: Root) -> Layout | None:
    """Return the kubelet's layout, or None if there is no sign of a kubelet.

    The running kubelet and its unit decide, or else the units that are there.
    """
    process = find_kubelet(root)
    installed = [unit for unit in UNITS if read_service(root, unit)] if not (process and process.unit) else []
    installed.sort(key=lambda unit: not is_enabled(root, unit))
    unit = process.unit if process and process.unit else next(iter(installed), "")
    service = read_service(root, unit) if unit else None
    if service and service.words:
        program = service.words[0].rpartition("/")[2]
        if program in rancher.UNITS:
            return Layout(program, unit, process)
        if "$KUBELET_KUBEADM_ARGS" in service.words:
            return Layout("kubeadm", unit, process)
        if "$KUBELET_ARGS" in service.words and root.exists("/etc/kubernetes/kubelet.env"):
            return Layout("kubespray", unit, process)
        return Layout("systemd" if program == "kubelet" else "unknown", unit, process)
    # A copy of a machine may lack its units.
    signs = {f"/var/lib/rancher/{name}/agent": name for name in rancher.UNITS}
    signs.update({"/etc/kubernetes/kubelet.env": "kubespray", _KUBEADM_CONFIG: "kubeadm"})
    name = next((name for path, name in signs.items() if root.exists(path)), "unknown" if process else None)
    return Layout(name, "", process) if name else None


def checked(found: Layout | None, expected: str) -> Layout:
    """Refuse a kubelet that we cannot configure or restart, or whose layout is not the expected one."""
    if found is None:
        raise ProvisionError(f"This host has no kubelet. Install it first, {OR_LEAVE_OUT}")
    if found.name == "unknown" or not found.unit:
        seen = f"runs as process {found.process.pid}" if found.process else "has left files"
        how = f"{found.unit} does not start it directly" if found.unit else "no systemd unit for it was found"
        raise ProvisionError(
            f"The kubelet's layout is unknown: it {seen}, but {how}. "
            f"Start it from a unit whose ExecStart is kubelet, k3s or rke2, {OR_LEAVE_OUT}"
        )
    if expected not in ("auto", found.name):
        raise ProvisionError(
            f"kubelet_layout is {expected}, but {found.unit} has the layout {found.name}. Set it to that, or to auto."
        )
    return found


def kubeconfig(root: Root, explicit: str | None = None) -> Kubeconfig:
    """Load the kubelet's credentials. An explicit path is on this machine, not below `root`."""
    if explicit:
        return Kubeconfig(Root(), explicit)
    found = find(root)
    return found.kubeconfig(root) if found else Kubeconfig(root, _KUBEADM_KUBECONFIG)


def node_name(root: Root, explicit: str | None = None) -> str | None:
    """Return the name in the credentials, or None while the node has none."""
    try:
        return kubeconfig(root, explicit).node_name()
    except ProvisionError:
        return None
