"""The settings of a node that the report compares across a fleet, whoever has set them."""

from __future__ import annotations

import contextlib
import re

from ..boot import arguments, trial
from ..host import proc
from ..host.root import Root
from ..host.secrets import HIDDEN, may_be_secret
from ..resources.node import Node
from ..runtime import dumped, hosts_folders
from ..runtime.settings import release_of
from ..tuning import sysctl_keys, sysctls

_USUAL_SYSCTLS = """
    fs.inotify.max_user_instances fs.inotify.max_user_watches fs.nr_open kernel.pid_max
    net.core.rmem_max net.core.somaxconn net.core.wmem_max net.ipv4.conf.all.rp_filter net.ipv4.ip_forward
    net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports net.ipv4.tcp_congestion_control
    net.bridge.bridge-nf-call-iptables net.ipv6.conf.all.forwarding net.netfilter.nf_conntrack_max
    vm.max_map_count vm.swappiness
"""


def of(node: Node) -> dict[str, dict[str, str]]:
    return {
        "sysctl": _sysctls(node.root),
        "kernel argument": _kernel_arguments(node.root),
        "mirrors": _mirrors(node),
        "swap": _swap(node.root),
    }


def _sysctls(root: Root) -> dict[str, str]:
    """Return the live value of the usual keys, and of each that a file here sets."""
    values = {}
    for name in sorted({*_USUAL_SYSCTLS.split(), *sysctl_keys.at_boot(root)}):
        # Some keys can only be written.
        with contextlib.suppress(OSError):
            value = None if sysctls.is_secret(name) or sysctl_keys.is_pattern(name) else sysctl_keys.current(root, name)
            values.update({} if value is None else {name: value})
    return values


def _kernel_arguments(root: Root) -> dict[str, str]:
    words = " ".join(proc.kernel_arguments(root)).partition(f" {trial.MARK}=")[0].split()
    names = (name for name in arguments.values(words) if not arguments.OF_ONE_MACHINE.fullmatch(name))
    of_name = {name: [word for word in words if arguments.name_of(word) == name] for name in names}
    return {name: HIDDEN if any(map(may_be_secret, given)) else " ".join(given) for name, given in of_name.items()}


def _mirrors(node: Node) -> dict[str, str]:
    runtime = node.runtime
    if not (runtime and runtime.is_containerd):
        return {}
    found: dict[str, list[str]] = {}
    for key, value in runtime.values.items():
        if key[-4:-2] == ("registry", "mirrors") and key[-1] == "endpoint":
            found[key[-2]] = dumped.texts_in(value)
    for folder in reversed(hosts_folders.read(runtime.values, lambda: release_of(node.run, runtime.program))):
        for registry in node.root.names(folder):
            text = node.root.read_optional(f"{folder}/{registry}/hosts.toml") or ""
            found[registry] = re.findall(r"""(?m)^\s*\[host\.["']([^"']+)["']\]""", text)
    return {registry: re.sub(r"//[^/\s]*@", "//", " ".join(hosts)) for registry, hosts in found.items() if hosts}


def _swap(root: Root) -> dict[str, str]:
    return {"areas": " ".join(sorted(area.path for area in proc.swap_areas(root))) or "none"}
