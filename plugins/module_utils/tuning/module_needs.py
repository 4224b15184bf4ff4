"""The kernel modules that a node needs, now or later. A module that is idle, or not loaded, may be one of them."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Tuple

from ..host import conf_folders, fstab
from ..host.root import Root
from ..runtime import cni, dumped, tables
from ..runtime.settings import Runtime
from . import modules

Need = Tuple[Iterable[str], str]
"""Some modules, and what needs them."""

_OF_SNAPSHOTTERS = {
    "overlayfs": ["overlay"],
    "btrfs": ["btrfs"],
    "zfs": ["zfs"],
    "devmapper": ["dm_thin_pool"],
    "erofs": ["erofs", "overlay", "loop"],
    "blockfile": ["loop"],
    "native": [],
}
_OF_A_BRIDGE = ["veth", "bridge", "br_netfilter"]
_OF_OPEN_VSWITCH = ["veth", "openvswitch"]
_OF_PLUGINS = {
    "bridge": _OF_A_BRIDGE,
    "flannel": _OF_A_BRIDGE,
    "calico": ["veth", "xt_set", "ip_set_hash_ip", "ip_set_hash_net", "ipt_rpfilter"],
    "cilium-cni": ["veth", "sch_ingress", "cls_bpf"],
    "antrea": _OF_OPEN_VSWITCH,
    "kube-ovn": _OF_OPEN_VSWITCH,
    "ovn-k8s-cni-overlay": _OF_OPEN_VSWITCH,
    "bandwidth": ["sch_tbf", "sch_ingress", "ifb", "act_mirred", "cls_u32"],
    "macvlan": ["macvlan"],
    "ipvlan": ["ipvlan"],
    "vlan": ["8021q"],
    "tap": ["tun"],
}
_WITHOUT_VETH = {"macvlan", "ipvlan", "vlan", "host-device", "sriov", "host-local", "dhcp", "static", "loopback"}
# The kernel gives these interfaces no DEVTYPE.
_OF_INTERFACES = {
    "tunl0": ["ipip"],
    "nodelocaldns": ["dummy"],
    "kube-ipvs0": [
        *("dummy", "ip_vs", "ip_vs_rr", "ip_vs_sh", "ip_vs_wrr", "xt_set", "ip_set_bitmap_port", "ip_set_hash_ip"),
        *("ip_set_hash_ipport", "ip_set_hash_ipportip", "ip_set_hash_ipportnet"),
    ],
}
_OF_DEVICE_TYPES = {"vlan": "8021q", "bond": "bonding"}
# kube-proxy loads all its rules at once. So one missing module, as for the first Service with no pods, stops them all.
_OF_SERVICES = (
    *("nf_conntrack", "nf_conntrack_netlink", "nf_nat", "ipt_REJECT", "ip6t_REJECT", "xt_addrtype", "xt_comment"),
    *("xt_conntrack", "xt_mark", "xt_MASQUERADE", "xt_multiport", "xt_nat", "xt_nfacct", "xt_recent", "xt_statistic"),
    "xt_tcpudp",
)
_OF_NFTABLES = (
    *("nf_tables", "nft_chain_nat", "nft_compat", "nft_ct", "nft_fib_ipv4", "nft_fib_ipv6", "nft_masq", "nft_nat"),
    *("nft_numgen", "nft_reject_ipv4", "nft_reject_ipv6", "nft_reject"),
)
_OF_LEGACY_IPTABLES = tuple(
    f"{family}table_{table}" for family in ("ip", "ip6") for table in ("filter", "mangle", "nat")
)
# These are loaded by the file system, and so are not among its dependencies.
_HELPERS = {"vfat": ["nls_cp437", "nls_ascii", "nls_iso8859_1"], "nfs": ["nfsv3", "nfsv4"]}


def find(root: Root, runtime: Runtime | None) -> dict[str, str]:
    """Map each module that the node needs to the end of a sentence that says why."""
    needs = [
        (of_runtime(runtime), "the container runtime needs it for images"),
        *_of_pod_network(root, runtime),
        *_of_file_systems(root),
        *_listed_for_boot(root),
    ]
    dependencies = modules.dependencies(root)
    direct = {name: reason for names, reason in reversed(needs) for name in names}
    indirect = {
        each: f"{name} depends on it, and {reason.replace(' it', f' {name}', 1)}"
        for name, reason in direct.items()
        for each in dependencies.get(name, ())
    }
    return {**indirect, **direct}


def of_runtime(runtime: Runtime | None) -> list[str]:
    """Return the modules of the runtime's snapshotter. That of CRI-O, or of a runtime yet to come, is overlayfs."""
    values = runtime.values if runtime and runtime.is_containerd else {}
    key = (*tables.CRI, "containerd", "snapshotter")
    return _OF_SNAPSHOTTERS.get(dumped.text_at(values, *tables.placed(values, key)) if values else "", ["overlay"])


def _of_pod_network(root: Root, runtime: Runtime | None) -> Iterator[Need]:
    plugins = cni.plugins(root, runtime)
    for kind, file in plugins.items():
        yield _OF_PLUGINS.get(kind, [] if kind in _WITHOUT_VETH else ["veth"]), f"the pod network of {file} needs it"
    if not plugins:
        yield [*_OF_A_BRIDGE, "vxlan"], "the node has yet to get its pod network, and most of those need it"
    for name in root.names("/sys/class/net"):
        found = re.search(r"(?m)^DEVTYPE=(\w+)", root.read_optional(f"/sys/class/net/{name}/uevent") or "")
        by_type = [_OF_DEVICE_TYPES.get(found[1], found[1])] if found else []
        yield _OF_INTERFACES.get(name, by_type), f"the interface {name} needs it"
    filtering = _OF_LEGACY_IPTABLES if modules.is_loaded(root, "iptable_nat") else _OF_NFTABLES
    yield [*_OF_SERVICES, *filtering], "kube-proxy and the pod network need it for Services"


def _of_file_systems(root: Root) -> Iterator[Need]:
    rows = (line.split() for line in (root.read_optional("/proc/mounts") or "").splitlines())
    mounted = {row[1]: row[2] for row in rows if row[2:]}
    providers = modules.file_systems(root)

    def modules_of(kinds: str) -> list[str]:
        names = [providers.get(kind.partition(".")[0], kind) for kind in kinds.split(",")]
        return [*names, *(helper for name in names for helper in _HELPERS.get(name, ()))]

    for entry in fstab.mounted_by_itself(root):
        kinds = mounted.get(entry.target, "") if entry.kind == "auto" else entry.kind
        yield [*modules_of(kinds), *({"loop"} & set(entry.options))], f"/etc/fstab needs it for {entry.target}"
    for target, kind in mounted.items():
        yield modules_of(kind), f"the mount at {target} needs it"


def _listed_for_boot(root: Root) -> Iterator[Need]:
    for file in conf_folders.files(root, "modules-load.d"):
        yield [modules.plain(line.split()[0]) for line in conf_folders.lines(root, file)], f"{file} loads it at boot"
