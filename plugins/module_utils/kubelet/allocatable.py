"""What a kubelet leaves to pods, worked out as it does."""

from __future__ import annotations

import contextlib
from typing import Iterable

from ..host import proc
from ..host.quantities import amount, threshold
from ..host.root import Root
from ..tuning import hugepages
from . import config


def of(root: Root, given: dict[str, str], settings: config.Config) -> dict[str, float]:
    """Return cores, and bytes of memory and of each size of huge page."""
    memory = proc.memory(root, "MemTotal")
    evicts_below = threshold(config.eviction_thresholds(root, given).get("memory.available"), memory)
    named_cpus = proc.cpus_in(settings.get("reservedSystemCPUs") or "")
    return {
        "cpu": len(proc.online_cpus(root)) - (len(named_cpus) or reserved(settings, "cpu")),
        "memory": memory - reserved(settings, "memory") - evicts_below - hugepages.total(root),
        **{hugepages.resource(size): size * count for size, count in hugepages.counts(root).items()},
    }


def reserved(settings: config.Config, resource: str) -> float:
    return sum(amount(config.value_at(settings, (field, resource))) for field in ("kubeReserved", "systemReserved"))


def shown(resource: str, quantity: float) -> str:
    return f"{quantity * 1000:.0f}m" if resource == "cpu" else f"{quantity // 2**20:.0f}Mi"


def memory_in_use(root: Root, pids: Iterable[int]) -> int:
    """Add up the working sets of these processes' cgroups. It is 0 without cgroup v2."""
    groups = set()
    used = 0
    with contextlib.suppress(OSError, KeyError):
        for pid in pids:
            groups.add(root.read(f"/proc/{pid}/cgroup").rpartition("0::")[2].strip())
        for group in groups:
            details = dict(line.split() for line in root.read(f"/sys/fs/cgroup{group}/memory.stat").splitlines())
            used += int(details["anon"]) + int(details.get("kernel", 0)) + int(details["file_mapped"])
    return used
