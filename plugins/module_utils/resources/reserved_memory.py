"""`reservedMemory`, which the static memory manager needs to add up to what all the parts keep from pods."""

from __future__ import annotations

from ..host import proc
from ..host.errors import ProvisionError
from ..host.quantities import SHARE, amount, binary
from ..host.root import Root
from ..kubelet import allocatable
from ..kubelet.config import Config
from . import kubelet_fields
from .kubelet_fields import USERS_PART
from .node import Node

_FIELD = "reservedMemory"
_NUMA = "/sys/devices/system/node"
_MEBIBYTE = 2**20


def added_to(wanted: dict[str, Config], node: Node, future: Root) -> dict[str, Config]:
    """Give the user's fields a `reservedMemory` if they ask for the static policy, and nobody has set one."""
    users = wanted.get(USERS_PART, {})
    if users.get("memoryManagerPolicy") != "Static" or _FIELD in users:
        return wanted
    coming = node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, wanted))
    if coming.config.get(_FIELD):
        return wanted
    threshold = coming.hard_thresholds().get("memory.available")
    if SHARE.fullmatch(str(threshold)) and threshold not in ("0%", "100%"):
        raise ProvisionError(
            f"memoryManagerPolicy is Static, and evictionHard gives memory.available as {threshold}. A kernel update "
            f"would move that, and the kubelet would then not start with its {_FIELD}. Give an amount such as 500Mi."
        )
    total = round(allocatable.reserved(coming.config, "memory") + amount(threshold))
    return {**wanted, USERS_PART: {**users, _FIELD: _spread(future, total)}} if total else wanted


def _spread(root: Root, total: int) -> list[Config]:
    """Share the bytes evenly among the NUMA nodes that have CPUs and memory, where the system's daemons run."""
    with_cpus, with_memory = (
        proc.numbers_in(root.read_optional(f"{_NUMA}/has_{kind}") or "") for kind in ("cpu", "memory")
    )
    first, *others = sorted(with_cpus & with_memory) or [0]
    share = total // (len(others) + 1) // _MEBIBYTE * _MEBIBYTE
    sizes = {first: total - share * len(others), **dict.fromkeys(others, share)}
    return [{"numaNode": number, "limits": {"memory": binary(size)}} for number, size in sizes.items() if size]
