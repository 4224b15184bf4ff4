"""What a kubelet leaves to pods, worked out as it does."""

from __future__ import annotations

import contextlib
from typing import Iterable

from ..host import page_pool, proc
from ..host.quantities import amount, threshold
from ..host.root import Root
from . import config
from .setup import Setup


def of(setup: Setup) -> dict[str, float]:
    """Return what the node has for pods: cores, and bytes of memory and of each size of huge page."""
    root, settings = setup.root, setup.config
    memory = proc.memory(root, "MemTotal")
    hard_threshold = threshold(setup.hard_thresholds().get("memory.available"), memory)
    named_cpus = proc.numbers_in(settings.get("reservedSystemCPUs") or "")
    return {
        "cpu": len(proc.online_cpus(root)) - (len(named_cpus) or reserved(settings, "cpu")),
        "memory": memory - reserved(settings, "memory") - hard_threshold - page_pool.total(root),
        **{page_pool.resource(size): size * count for size, count in page_pool.counts(root).items()},
    }


def reserved(settings: config.Config, resource: str) -> float:
    return sum(amount(config.value_at(settings, (field, resource))) for field in ("kubeReserved", "systemReserved"))


def shown(resource: str, quantity: float) -> str:
    return f"{quantity * 1000:.0f}m" if resource == "cpu" else f"{quantity // 2**20:.0f}Mi"


def memory_in_use(root: Root, pids: Iterable[int], slices: Iterable[str] = ()) -> int:
    """Add up the working sets of these processes' cgroups, and of whole slices. It is 0 without cgroup v2."""
    groups = set(slices)
    used = 0
    with contextlib.suppress(OSError, KeyError):
        for pid in pids:
            groups.add(root.read(f"/proc/{pid}/cgroup").rpartition("0::")[2].strip())
        outermost = [group for group in groups if not any(group.startswith(f"{other}/") for other in groups)]
        for group in outermost:
            details = dict(line.split() for line in root.read(f"/sys/fs/cgroup{group}/memory.stat").splitlines())
            used += int(details["anon"]) + int(details.get("kernel", 0)) + int(details["file_mapped"])
    return used


def evicts_below(setup: Setup) -> float:
    """Return the bytes of available memory below which the kubelet evicts, at once or after a grace."""
    kinds = (setup.hard_thresholds(), setup.config.get("evictionSoft") or {})
    return max(threshold(kind.get("memory.available"), proc.memory(setup.root, "MemTotal")) for kind in kinds)
