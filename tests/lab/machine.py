"""Boot, save and resume a node's virtual machine, and join it as kubeadm would."""

from __future__ import annotations

import base64
import os
import re
import shlex
import shutil
import socket
from pathlib import Path

import yaml

from . import debian
from .control_plane import GUEST_API_ADDRESS, ControlPlane, kubeconfig
from .node import Node
from .pki import Authority
from .processes import Process
from .support import program, run, wait_for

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
    "clusterDNS": ["10.96.0.10"],
    "clusterDomain": "cluster.local",
    "healthzBindAddress": "127.0.0.1",
    "healthzPort": 10248,
    "makeIPTablesUtilChains": False,
    "memorySwap": {},
    "staticPodPath": "/etc/kubernetes/manifests",
    "tlsCertFile": SERVING_CERTIFICATE,
    "tlsPrivateKeyFile": SERVING_CERTIFICATE,
}


def accelerator() -> str:
    """Some sandboxes offer a /dev/kvm that opens and then runs no guest, so the CPU must agree too."""
    usable = os.access("/dev/kvm", os.R_OK | os.W_OK) and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return os.environ.get("KUBENODE_LAB_ACCEL") or ("kvm" if usable else "tcg")


def boot(node: Node, image: Path, api_port: int) -> Process:
    _add_disk(node, "disk", "-F", "raw", "-b", image / "disk.img")
    _add_disk(node, "spare", "-o", "size=1G")
    return _start(node, image, api_port)


def save(node: Node) -> None:
    """Write the machine's memory beside its disks, and end it. It is stopped first, so that no write is missed."""
    Path(node.folder, f"{node.name}.boot").write_text(node.run("cat /proc/sys/kernel/random/boot_id"))
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(f"{node.folder}/{node.name}.monitor")
        target = shlex.quote(f"{node.folder}/{node.name}.memory")
        monitor.sendall(
            f'stop\nmigrate_set_parameter max-bandwidth 100G\nmigrate "exec:cat > {target}"\nquit\n'.encode()
        )
        while monitor.recv(4096):
            pass


def resume(node: Node, image: Path, api_port: int, saved: Path) -> Process:
    """Start a copy of the machine that was saved in that folder."""
    for name in ("disk", "spare"):
        _add_disk(node, name, "-F", "qcow2", "-b", saved / f"{node.name}-{name}.qcow2")
    return _start(node, image, api_port, "-incoming", f"exec:cat {shlex.quote(f'{saved}/{node.name}.memory')}")


def has_been_reset(node: Node, saved: Path) -> bool:
    """Whether a machine that was resumed has booted anew."""
    return node.run("cat /proc/sys/kernel/random/boot_id") != (saved / f"{node.name}.boot").read_text()


def restart_with_uefi(node: Node, image: Path, api_port: int) -> Process:
    """End the machine, and boot it from its spare disk through OVMF."""
    node.run("sync")
    node.tell_emulator("quit")
    firmware = shutil.copy(debian.file_of("ovmf", "usr/share/ovmf/OVMF.fd"), node.folder)
    return _start(node, image, api_port, "-drive", f"if=pflash,format=raw,file={firmware}", has_uefi=True)


def _add_disk(node: Node, name: str, *options: object) -> None:
    run("qemu-img", "create", "-q", "-f", "qcow2", *options, Path(node.folder, f"{node.name}-{name}.qcow2"))


def _start(node: Node, image: Path, api_port: int, *more: str, has_uefi: bool = False) -> Process:
    files = f"{node.folder}/{node.name}"
    relay = f"{program('socat')} -lf/dev/null - TCP:127.0.0.1:{api_port},,nodelay"
    # restrict=on drops every packet that these three forwards do not carry.
    network = [
        "user,id=net,restrict=on,ipv6=off",
        f"hostfwd=tcp:127.0.0.1:{node.ssh_port}-:22",
        f"hostfwd=tcp:127.0.0.1:{node.kubelet_port}-:10250",
        f"guestfwd=tcp:{GUEST_API_ADDRESS}:6443-cmd:{relay}",
    ]
    accel = accelerator()
    # Two guests with a thread for each CPU would spin, waiting for threads that the machine has no core for.
    threads = ",thread=single" if accel == "tcg" and len(os.sched_getaffinity(0)) < 4 else ""
    return Process(
        Path(node.folder, f"{node.name}.log"),
        "qemu-system-x86_64",
        *("-accel", accel + threads, "-cpu", "host" if accel == "kvm" else "Nehalem", "-smp", 2, "-m", 1536),
        *("-nodefaults", "-display", "none", "-serial", "stdio"),
        *("-global", "migration.store-global-state=off"),  # A machine that was saved at a standstill goes on by itself.
        *("-monitor", f"unix:{files}.monitor,server,nowait"),
        *(() if has_uefi else ("-kernel", image / "core.img")),
        *("-drive", f"file={files}-spare.qcow2,if=none,id=spare,cache=unsafe"),
        *("-device", f"virtio-blk-pci,drive=spare,serial=spare{',bootindex=0' * has_uefi}"),
        *("-drive", f"file={files}-disk.qcow2,if=none,id=disk,cache=unsafe"),
        *("-device", "virtio-blk-pci,drive=disk,bootindex=1"),
        *("-device", "bochs-display,romfile="),  # A PCI class that NFD labels by default.
        *("-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile="),
        *more,
    )


def wait_for_login(node: Node, machine: Process) -> None:
    def answers() -> str | None:
        machine.check()
        return node.boot_id()

    wait_for(f"{node.name} to answer", answers, timeout=300, interval=1)


def join(node: Node, control_plane: ControlPlane) -> None:
    node.run("systemctl start containerd && ctr --namespace k8s.io images import /opt/busybox.tar")
    enrol(node, control_plane.authority)


def enrol(node: Node, authority: Authority) -> None:
    ca = authority.certificate.read_text()
    cluster = {
        "server": f"https://{GUEST_API_ADDRESS}:6443",
        "certificate-authority-data": base64.b64encode(ca.encode()).decode(),
    }
    user = {"client-certificate": CLIENT_CERTIFICATE, "client-key": CLIENT_CERTIFICATE}
    # Every guest's host name is "lab", so code that mistakes it for the node's name fails here.
    flags = f"--hostname-override={node.name} --node-ip=10.0.2.15"
    files = {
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
        "set -e; umask 077; mkdir -p /etc/kubernetes/pki /var/lib/kubelet/pki",
        *(f"cat > {path} <<'END'\n{text}END" for path, text in files.items()),
        f"ln -s /var/lib/kubelet/pki/kubelet-client-1.pem {CLIENT_CERTIFICATE}",
        "sync; systemctl restart kubelet",
    ]
    node.run("sh", "\n".join(script))
