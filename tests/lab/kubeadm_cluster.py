"""A cluster of one node, made by the real `kubeadm init`, with its static pods, etcd and CoreDNS."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from . import binaries, cluster, container_images, debian, joining, services
from .addresses import PODS, SERVICES
from .admin import Admin
from .cluster import Cluster
from .control_plane import write_kubeconfig
from .image import packages_of
from .machines import Machines
from .node import Node
from .pki import Authority
from .processes import free_port
from .support import cached, step, wait_for
from .systems import System

STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_REPOSITORY = "lab.invalid"
# kubeadm's probes need a newer etcd than conda-forge has, so it is Debian 13's.
_ETCD_TAG = "3.5.16-0"
_VERSION = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
# kubeadm's Corefile forwards to the node's name servers, and a lab has none.
_COREFILE = ".:53 {\n  errors\n  health\n  ready\n  kubernetes cluster.local\n}\n"


@contextlib.contextmanager
def running(folder: Path, system: System) -> Iterator[Cluster]:
    """Run the cluster, once all of its pods are ready. Its node takes ordinary pods too."""
    authority, port = Authority(folder), free_port()
    write_kubeconfig(folder / "admin.kubeconfig", authority, port, "admin", "system:masters")
    admin = Admin(folder, port)
    with contextlib.ExitStack() as cleanup:
        machines = Machines(folder, ["node1"], system, cleanup, mebibytes=2560)
        (node,) = machines.nodes
        machines.gateway.relay_in(port, node.address, 6443)
        with step(f"Booting {node.name}, and running kubeadm init ({system.accelerator})"):
            machines.start()
            machines.wait_until_up()
            joining.prepare(node)
            _import_images(node, system)
            _init(node, folder, authority, admin)
            cluster.wait_until_ready(admin, node)
            if system.is_uml:
                services.start_kube_proxy(folder, machines.gateway, system, node, node.address)
            else:
                joining.start_kube_proxy(node, authority, node.address)
            wait_for("the cluster's pods", lambda: len(ready_containers(admin)) == len(STATIC_PODS) + 1, 300, 1)
        yield cluster.describe(folder, port, machines)


def ready_containers(admin: Admin) -> dict[str, str]:
    """Return the id of each ready container in kube-system, by its name."""
    pods = admin.call("GET", "/api/v1/namespaces/kube-system/pods")["items"]
    statuses = [status for pod in pods for status in pod["status"].get("containerStatuses", [])]
    return {status["name"]: status["containerID"] for status in statuses if status["ready"]}


def _init(node: Node, folder: Path, authority: Authority, admin: Admin) -> None:
    """Run kubeadm with the lab's CA, so that the lab's own credentials work."""
    for name in ("ca.crt", "ca.key"):
        node.write(f"/etc/kubernetes/pki/{name}", (folder / name).read_text())
    node.write(joining.SERVING_CERTIFICATE, authority.issue(node.name, addresses=("127.0.0.1", node.address)).decode())
    registration = {
        "name": node.name,
        "kubeletExtraArgs": [{"name": "node-ip", "value": node.address}],
        "taints": [],
        "imagePullPolicy": "Never",
    }
    start = {
        "localAPIEndpoint": {"advertiseAddress": node.address},
        "nodeRegistration": registration,
        # A lab node has no iptables and no route. The lab runs kube-proxy itself.
        "skipPhases": ["preflight", "addon/kube-proxy"],
    }
    whole = {
        "kubernetesVersion": binaries.KUBERNETES,
        "imageRepository": _REPOSITORY,
        "apiServer": {"certSANs": ["127.0.0.1"]},
        # On a busy machine they would lose their leases, and end.
        **{
            name: {"extraArgs": [{"name": "leader-elect", "value": "false"}]}
            for name in ("scheduler", "controllerManager")
        },
        "etcd": {"local": {"imageTag": _ETCD_TAG}},
        "dns": {"imageTag": f"v{binaries.COREDNS}"},
        "networking": {"serviceSubnet": SERVICES, "podSubnet": PODS},
    }
    documents = [
        {**_VERSION, "kind": "InitConfiguration", **start},
        {**_VERSION, "kind": "ClusterConfiguration", **whole},
        joining.KUBELET_CONFIG,
    ]
    node.write("/opt/kubeadm/init.yaml", yaml.safe_dump_all(documents))
    node.run("chmod 600 /etc/kubernetes/pki/ca.key; kubeadm init --config /opt/kubeadm/init.yaml")
    admin.call("PATCH", "/api/v1/namespaces/kube-system/configmaps/coredns", {"data": {"Corefile": _COREFILE}})
    # Its pods may have read the other file already.
    anew = {"replicas": 1, "template": {"metadata": {"annotations": {"lab.invalid/corefile": json.dumps(_COREFILE)}}}}
    admin.call("PATCH", "/apis/apps/v1/namespaces/kube-system/deployments/coredns", {"spec": anew})


def _import_images(node: Node, system: System) -> None:
    programs = {f"{name}:v{binaries.KUBERNETES}": binaries.binary(name) for name in STATIC_PODS[1:]}
    programs[f"etcd:{_ETCD_TAG}"] = debian.program_of("etcd-server", "etcd", "trixie")
    programs[f"coredns:v{binaries.COREDNS}"] = binaries.coredns()
    libraries = packages_of(system) / debian.LIBRARIES

    def build(folder: Path) -> None:
        shared = {f"lib64/{debian.LOADER}": (libraries / debian.LOADER).read_bytes()}
        for name in ("libc.so.6", "libpthread.so.0", "libdl.so.2", "libresolv.so.2"):
            shared[f"{debian.LIBRARIES}/{name}"] = (libraries / name).read_bytes()
        for image, program in programs.items():
            path = f"usr/bin/{program.name}"
            files = {**shared, path: program.read_bytes()}
            packed = container_images.archive(f"{_REPOSITORY}/{image}", files, [f"/{path}"])
            (folder / f"{program.name}.tar").write_bytes(packed)

    for archive in cached("kubeadm-images", repr([programs, libraries]).encode(), build).glob("*.tar"):
        node.feed("ctr --namespace k8s.io images import -", archive)
