"""Read one node for `capture`. Nothing here changes it."""

from __future__ import annotations

from typing import Callable, Collection, Iterable, Iterator, NamedTuple

from ..host import lock, proc
from ..host.errors import ProvisionError, describe
from ..kubelet import config
from ..resources.node import Node
from ..run import planner
from ..swap import area
from ..swap.size import MEBIBYTE
from . import kernel_arguments, masking, mirrors, node_object, tuning, vetting
from .authors import Authors
from .item import Item

KUBELET_FIELDS = "kubelet_config_extra_args"
# Each node has its own value for these, or they are captured in another way.
_NOT_COMPARED = ("address", "providerID", "registerWithTaints", "tlsCertFile", "tlsPrivateKeyFile")


class Kubesprays(NamedTuple):
    """What the inventory already sets through Kubespray's variables."""

    sysctl_file: str
    sysctls: Collection[str] = ()
    registries: Collection[str] = ()


def read(node: Node, kubesprays: Kubesprays, salt: str) -> list[Item]:
    """Return all that was found. What cannot be read becomes a comment, and hides nothing else."""
    root, authors = node.root, Authors(node.root, node.run)
    if not (node.kubelet.is_known and node.kubelet.layout.name == "kubespray"):
        kubesprays = Kubesprays("")
    readers: dict[str, Callable[[], Iterable[Item]]] = {
        "modules": lambda: [*tuning.loaded_modules(root, authors), *tuning.of_modprobe(root, node.run, authors)],
        "sysctls": lambda: tuning.sysctls(root, authors, kubesprays.sysctl_file, kubesprays.sysctls),
        "files that hide others": lambda: tuning.hiding_files(root, authors),
        "huge pages": lambda: [*tuning.huge_pages(root), *tuning.transparent_huge_pages(root, authors)],
        "kernel arguments": lambda: kernel_arguments.find(root, node.run, authors),
        "mirrors": lambda: _of_containerd(node, kubesprays.registries),
        "labels and taints": lambda: _of_node_object(node),
        "swap": lambda: _swap(node),
        "kubelet fields": lambda: _kubelet_fields(node),
    }
    items: list[Item] = []
    with lock.planning(root):
        for name, reader in readers.items():
            try:
                items += reader()
            except (ProvisionError, OSError) as error:
                items.append(Item(name, "", None, "", f"They cannot be read. {describe(error)}"))
        if planner.is_in_use(root):
            items.append(Item("settings of kubenode.provision", "", None, "", "Keep the variables that have set them."))
        return [masking.masked(item, salt, root.secrets) for item in vetting.vetted(node, items)]


def _of_containerd(node: Node, of_inventory: Collection[str]) -> list[Item]:
    containerd = node.containerd
    return [*mirrors.find(node.root, containerd, of_inventory), *mirrors.logins(containerd)] if containerd else []


def _of_node_object(node: Node) -> list[Item]:
    if node.kubelet.api_fault:
        raise ProvisionError(node.kubelet.api_fault)
    found = node.kubelet.workloads.node if node.kubelet.workloads else None
    return [*node_object.labels(found), *node_object.taints(found, node.kubelet.running)] if found else []


def _swap(node: Node) -> Iterator[Item]:
    ours = {each.real_path(node.root) for each in area.with_units(node.root)}
    for each in proc.swap_areas(node.root):
        if each.path not in ours:
            why = "It stays as it is. swap_size would add swap of ours, and swap_others can turn this off."
            yield Item("swap", each.path, f"{round(each.size / MEBIBYTE)}M", "", why)


def _kubelet_fields(node: Node) -> Iterator[Item]:
    """Yield every field. The controller keeps those that differ between nodes."""
    for path, value in config.leaves(config.without_secrets(node.kubelet.config)):
        if path[0] not in _NOT_COMPARED:
            yield Item(KUBELET_FIELDS, ".".join(path), value, "", "It differs between nodes.")
