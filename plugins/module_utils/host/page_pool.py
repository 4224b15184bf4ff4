"""The huge pages that the kernel has set aside. Sizes are in bytes."""

from __future__ import annotations

import re
from typing import Any, Mapping

from .quantities import amount, binary
from .root import Root

_FOLDER = "/sys/kernel/mm/hugepages"


def counts(root: Root) -> dict[int, int]:
    """Return how many pages there are of each size that the kernel offers."""
    sizes = (int(name[len("hugepages-") : -len("kB")]) * 1024 for name in root.names(_FOLDER))
    return {size: int(root.read(path_of(size))) for size in sorted(sizes)}


def default_size(root: Root) -> int:
    usual = re.search(r"(?m)^Hugepagesize:\s+(\d+)", root.read("/proc/meminfo"))
    return int(usual[1]) * 1024 if usual else min(counts(root), default=0)


def total(root: Root) -> int:
    return sum(size * count for size, count in counts(root).items())


def path_of(size: int) -> str:
    return f"{_FOLDER}/hugepages-{size // 1024}kB/nr_hugepages"


def resource(size: int) -> str:
    """Return the name that pages of this size have in a Node's capacity."""
    return f"hugepages-{binary(size)}"


def not_shown(root: Root, node: Mapping[str, Any]) -> list[str]:
    """Name each size of which the Node's capacity has another amount than the kernel."""
    capacity = node.get("status", {}).get("capacity", {})
    return [
        resource(size) for size, count in counts(root).items() if amount(capacity.get(resource(size))) != size * count
    ]
