"""Boot a node's virtual machine, and join it as kubeadm would."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path

import yaml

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
    disk = Path(node.folder, f"{node.name}.qcow2")
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image / "disk.img", disk)
    spare = Path(node.folder, f"{node.name}-spare.qcow2")
    run("qemu-img", "create", "-q", "-f", "qcow2", spare, "1G")
    relay = f"{program('socat')} -lf/dev/null - TCP:127.0.0.1:{api_port},,nodelay"
    # restrict=on drops every packet that these three forwards do not carry.
    network = [
        "user,id=net,restrict=on,ipv6=off",
        f"hostfwd=tcp:127.0.0.1:{node.ssh_port}-:22",
        f"hostfwd=tcp:127.0.0.1:{node.kubelet_port}-:10250",
        f"guestfwd=tcp:{GUEST_API_ADDRESS}:6443-cmd:{relay}",
    ]
    kernel_flags = "root=/dev/nvme0n1 rw console=ttyS0 net.ifnames=0 mitigations=off quiet tsc=reliable no_timer_check"
    # On a busy machine, an emulated node can take longer than systemd's 90 s to start the worker.
    kernel_flags += " systemd.default_timeout_start_sec=600"
    accel = accelerator()
    return Process(
        Path(node.folder, f"{node.name}.log"),
        "qemu-system-x86_64",
        *("-accel", accel, "-cpu", "host" if accel == "kvm" else "Nehalem", "-smp", 2, "-m", 1536),
        *("-nodefaults", "-display", "none", "-serial", "stdio"),
        *("-kernel", image / "vmlinuz", "-append", kernel_flags),
        *("-drive", f"file={disk},if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=lab"),
        *(
            "-drive",
            f"file={spare},if=none,id=spare,cache=unsafe",
            "-device",
            "virtio-blk-pci,drive=spare,serial=spare",
        ),
        *("-device", "bochs-display,romfile="),  # A PCI class that NFD labels by default.
        *("-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile="),
    )


def join(node: Node, machine: Process, control_plane: ControlPlane) -> None:
    def booted() -> str | None:
        machine.check()
        return node.boot_id()

    wait_for(f"{node.name} to boot", booted, timeout=300, interval=1)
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
