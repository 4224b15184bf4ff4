"""For each part: what to set, what is harmful, and how its effect shows on a lab node.

tests/nodes/test_every_part.py takes each through a change, a harmful value, a power cut, a reboot and removal.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from .cluster import Cluster
from .node import Node
from .registry import COLLECTOR, LOGIN, PLAIN, SlowRegistry, new_images
from .support import wait_for

Variables = dict[str, Any]
_FIELDS = {"protectKernelDefaults": True, "shutdownGracePeriod": "45s", "shutdownGracePeriodCriticalPods": "10s"}
_SYSCTLS = {"net.bridge.bridge-nf-call-arptables": "0", "net.ipv4.tcp_rmem": "4096 87380 1048576"}
_HASHSIZE = "/sys/module/nf_conntrack/parameters/hashsize"
_TRANSPARENT = "/sys/kernel/mm/transparent_hugepage/enabled"
_PRELOADED = f"{PLAIN}/preloaded-1:1"
_OTHER_IMAGE = f"{PLAIN}/other-1:1"
_TAINT = {"key": "example.com/pool", "value": "a", "effect": "PreferNoSchedule"}
_CHANGE_BY_THEMSELVES = ("kubelet-started.json", "worker.json", "metrics.prom", "lab-registry.pem")
_OF_HUGE_PAGES = ("node_tuning_hugepages", "node_tuning_transparent_hugepages")
HANDLER = {"runtime_type": "io.containerd.runc.v2", "options": {"Root": "/run/other-runc", "SystemdCgroup": True}}
KERNEL_KEYS = (
    *_SYSCTLS,
    *("vm.nr_hugepages", "vm.min_free_kbytes", "vm.watermark_scale_factor", "vm.max_map_count"),
    "fs.inotify.max_user_instances",
)


class Case(NamedTuple):
    change: Variables
    assert_effect: Callable[[Cluster, Node], None]
    """Fails unless `change` is in effect, and `cut_short` is not."""
    harmful: Variables
    says: str
    """Words of the error that `harmful` gets."""
    cut_short: Variables
    """A second change, during which the power fails."""
    removal: Variables


def _kubelet(lab: Cluster, node: Node) -> None:
    config = node.configz()
    assert config["maxParallelImagePulls"] == 8
    assert config["registryBurst"] == 16
    assert config["kubeReserved"] == {"cpu": "60m" if node.is_uml else "70m", "memory": "384Mi"}
    assert config["protectKernelDefaults"]
    wait_for("the kubelet to hold a shutdown back", lambda: "kubelet" in node.run("systemd-inhibit --list"), 60, 1)


def _swap(lab: Cluster, node: Node) -> None:
    assert node.run("swapon --show=NAME --noheadings").split() == ["/var/lib/kubenode/swapfile.64M"]
    assert node.sysctls("vm.min_free_kbytes") == {"vm.min_free_kbytes": "65536"}
    assert node.configz()["evictionHard"]["memory.available"] == "48Mi"
    assert lab.swap_limit_of_a_new_pod(node) > 0


def _node_tuning(lab: Cluster, node: Node) -> None:
    wanted = {**_SYSCTLS, "fs.inotify.max_user_instances": "8192"}
    assert node.sysctls(*wanted) == wanted
    assert "dummy" not in node.run("cat /proc/modules")
    assert node.run("modprobe algif_aead; test -e /sys/module/algif_aead; echo $?") == "1\n"
    assert node.run(f"cat {_HASHSIZE}") == "32768\n"
    assert node.run("modprobe ip_vs; cat /sys/module/ip_vs/parameters/conn_tab_bits") == "13\n"
    if not node.is_uml:
        _huge_pages(lab, node)


def _huge_pages(lab: Cluster, node: Node) -> None:
    assert node.sysctls("vm.nr_hugepages") == {"vm.nr_hugepages": "16"}
    assert "[madvise]" in node.run(f"cat {_TRANSPARENT}")
    wait_for("the pages", lambda: lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "32Mi", 60)


def run_with_the_handler(lab: Cluster, node: Node) -> None:
    """Run a pod through the handler `other`, whose runc keeps its state in a folder of its own."""
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    if not lab.admin.call("GET", f"{classes}/other"):
        lab.admin.call("POST", classes, {"metadata": {"name": "other"}, "handler": "other"})
    name = f"handled-{uuid.uuid4().hex[:8]}"
    lab.admin.start_pod(name, runtimeClassName="other", nodeName=node.name)
    container = lab.admin.pod(name)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    assert container in node.run("ls /run/other-runc/k8s.io")
    lab.admin.delete_pod(name)


def _of_containerd(**more: object) -> Variables:
    settings = {"containerd": {"runtimes": {"other": HANDLER}}, **more}
    return {"node_runtime_config": {"plugins": {"io.containerd.cri.v1.runtime": settings}}}


def _image_pulls(lab: Cluster, node: Node) -> None:
    assert _PRELOADED in node.images(only_pinned=True)
    # After a power cut, an image goes once containerd runs.
    wait_for("the image of a change that was undone to go", lambda: _OTHER_IMAGE not in node.images(), 60, 1)
    registry = SlowRegistry(lab.admin, node)
    registry.create_pods(new_images(1, registry="far.invalid", kind="private"))
    registry.wait_until_running()
    registry.delete_pods()


def _nfd_worker(lab: Cluster, node: Node) -> None:
    lab.admin.set_labels(node.name, {"example.com/by-rule": None})
    lab.wait_for_labels(node, {"example.com/by-rule": "1"})


def _feature_files(lab: Cluster, node: Node) -> None:
    lab.wait_for_labels(node, {"example.com/rack": "r12"})


def _node_admin(lab: Cluster, node: Node) -> None:
    assert lab.admin.labels(node.name)["node-role.kubernetes.io/gpu"] == "a"
    assert _TAINT in lab.admin.node(node.name)["spec"]["taints"]


CASES = {
    "kubelet": Case(
        change={
            "kubelet_max_parallel_image_pulls": 8,
            "kubelet_fail_swap_on": False,
            "kubelet_swap_behavior": "LimitedSwap",
            "kubelet_reservation": "auto",
            "kubelet_config_extra_args": _FIELDS,
        },
        assert_effect=_kubelet,
        harmful={"kubelet_config_extra_args": {**_FIELDS, "clusterDNS": ["10.96.0.99"]}},
        says="A new pod cannot use the cluster's DNS",
        cut_short={"kubelet_max_parallel_image_pulls": 6},
        removal={"kubelet_state": "absent"},
    ),
    "swap": Case(
        change={"swap_size": "64M", "swap_tune": True},
        assert_effect=_swap,
        harmful={"swap_size": "7G"},
        says="where the kubelet starts to evict pods",
        cut_short={"swap_size": "32M"},
        removal={"swap_state": "absent", "swap_others": "keep"},
    ),
    "node_tuning": Case(
        change={
            "node_tuning_limits": True,
            "node_tuning_modules": ["br_netfilter"],
            "node_tuning_sysctls": _SYSCTLS,
            "node_tuning_hugepages": {"2Mi": 16},
            "node_tuning_blocked_modules": ["algif_aead"],
            "node_tuning_module_options": {"nf_conntrack": {"hashsize": 32768}, "ip_vs": "conn_tab_bits=13"},
            "node_tuning_transparent_hugepages": "madvise",
        },
        assert_effect=_node_tuning,
        harmful={"node_tuning_sysctls": {**_SYSCTLS, "user.max_net_namespaces": 0}},
        says="cannot start a new pod with its own network",
        cut_short={
            "node_tuning_modules": ["br_netfilter", "dummy"],
            "node_tuning_sysctls": {**_SYSCTLS, "net.ipv4.tcp_rmem": "4096 87380 2097152"},
            "node_tuning_hugepages": {"2Mi": 8},
            "node_tuning_blocked_modules": [],
            "node_tuning_module_options": {"nf_conntrack": {"hashsize": 65536}},
            "node_tuning_transparent_hugepages": "never",
        },
        removal={"node_tuning_state": "absent"},
    ),
    "node_runtime": Case(
        change=_of_containerd(),
        assert_effect=run_with_the_handler,
        harmful=_of_containerd(cni={"bin_dirs": ["/srv"]}),
        says="cannot start a new pod with its own network",
        cut_short=_of_containerd(containerd={"runtimes": {"renamed": HANDLER}}),
        removal={"node_runtime_state": "absent"},
    ),
    "image_pulls": Case(
        change={
            "image_pulls_mirrors": {"far.invalid": [f"http://{PLAIN}"]},
            "image_pulls_logins": LOGIN,
            "image_pulls_preload": [_PRELOADED],
        },
        assert_effect=_image_pulls,
        harmful={"image_pulls_preload": [_PRELOADED, _OTHER_IMAGE, f"{PLAIN}/missing-1:1"]},
        says="missing-1:1 cannot be pulled",
        cut_short={
            "image_pulls_mirrors": {"far.invalid": [COLLECTOR]},
            "image_pulls_preload": [_OTHER_IMAGE],
        },
        removal={"image_pulls_state": "absent"},
    ),
    "nfd_worker": Case(
        change={"nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "1"}}]},
        assert_effect=_nfd_worker,
        # At the next boot the worker would take this port before the kubelet does.
        harmful={"nfd_worker_metrics_port": 10250},
        says="which the kubelet listens on",
        cut_short={"nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "2"}}]},
        removal={"nfd_worker_state": "absent"},
    ),
    "feature_files": Case(
        change={"feature_files": {"rack": {"labels": {"example.com/rack": "r12"}}}},
        assert_effect=_feature_files,
        harmful={"feature_files": {"rack": {"labels": {"kubernetes.io/hostname": "other"}}}},
        says="kubernetes.io/hostname",
        cut_short={"feature_files": {"rack": {"labels": {"example.com/rack": "r13"}}}},
        removal={"feature_files": {}, "feature_files_purge": True},
    ),
    "node_admin": Case(
        change={
            "node_admin_labels": {"node-role.kubernetes.io/gpu": "a"},
            "node_admin_taints": ["example.com/pool=a:PreferNoSchedule"],
        },
        assert_effect=_node_admin,
        harmful={"node_admin_labels": {"kubernetes.io/hostname": "other"}},
        says="someone else has set it",
        cut_short={"node_admin_labels": {"node-role.kubernetes.io/gpu": "b"}},
        removal={"node_admin_state": "absent"},
    ),
}


def _node_boot(lab: Cluster, node: Node) -> None:
    assert node.run("cat /sys/devices/system/cpu/isolated") == "\n"
    assert "[never]" in node.run(f"cat {_TRANSPARENT}")
    wait_for("the pages", lambda: lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "16Mi", 60)


REBOOTING_CASES = {
    "node_boot": Case(
        change={"node_boot_kernel_args": ["transparent_hugepage=never", "hugepagesz=2M", "hugepages=8"]},
        assert_effect=_node_boot,
        # With no initramfs, the kernel finds no disk and panics.
        harmful={"node_boot_kernel_args": ["initcall_blacklist=populate_rootfs"]},
        says="No run confirmed the trial boot",
        cut_short={"node_boot_kernel_args": ["isolcpus=1"]},
        removal={"node_boot_state": "absent"},
    ),
}
"""No pod lives through these, so they are not in `everything`. tests/nodes/test_boot.py takes them."""


def everything(lab: Cluster, *kinds: str) -> Variables:
    """Return the change of every part, with their variables of these other kinds on top, such as `removal`.

    Huge pages are left out under User-Mode Linux, which has none.
    """
    variables = {"kubenode_kubeconfig": lab.kubeconfig}
    for kind in ("change", *kinds):
        for case in CASES.values():
            variables.update(getattr(case, kind))
    lacking = _OF_HUGE_PAGES if lab.nodes[0].is_uml else ()
    return {name: value for name, value in variables.items() if name not in lacking}


def assert_every_effect(lab: Cluster, node: Node) -> None:
    for case in CASES.values():
        case.assert_effect(lab, node)
    lab.assert_serves(node)


def state_of(lab: Cluster, node: Node) -> dict[str, Any]:
    """Describe all that a part may change."""
    found = lab.admin.node(node.name)
    return {
        "files": [line for line in node.files() if not any(name in line for name in _CHANGE_BY_THEMSELVES)],
        "kernel": node.sysctls(*KERNEL_KEYS),
        "sysfs": node.run(f"cat {_HASHSIZE} {'' if node.is_uml else _TRANSPARENT}"),
        "kubelet": node.configz(),
        "containerd": node.run("pgrep --list-full --exact containerd").split()[1:],
        "pinned": sorted(image for image in node.images(only_pinned=True) if image.startswith(PLAIN)),
        "labels": found["metadata"]["labels"],
        "taints": found["spec"].get("taints"),
    }
