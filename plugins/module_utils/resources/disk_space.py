"""The owner of free disk space. What the parts need on one disk is added up, and must leave the kubelet its share."""

from __future__ import annotations

from typing import Mapping

from ..host.disk import Disk
from ..host.errors import ProvisionError
from ..host.quantities import threshold
from ..host.root import Root
from .node import Node

_MEBIBYTE = 2**20


def check(node: Node, future: Root, wanted: Mapping[str, Mapping[str, int]]) -> None:
    """Refuse if the bytes that each part needs in each folder would get pods evicted."""
    shares: dict[int, list[tuple[str, str, int]]] = {}
    for part, folders in wanted.items():
        for folder, size in folders.items():
            shares.setdefault(Disk.of(node.root, folder).device, []).append((part, folder, size))
    for listed in shares.values():
        disk = Disk.of(node.root, listed[0][1])
        thresholds = node.kubelet.disk_thresholds(future)
        room = max(0, disk.room_above(thresholds))
        if sum(size for part, folder, size in listed) > room:
            needs = " and ".join(f"{part} needs {size // _MEBIBYTE}M in {folder}" for part, folder, size in listed)
            highest = max(thresholds, key=lambda each: threshold(each, disk.size), default=0)
            raise ProvisionError(
                f"The role {needs}. That would leave less than {highest} of the disk free, where the kubelet starts to "
                f"evict pods. There is room for {room // _MEBIBYTE:.0f}M, so ask for less, or free some space."
            )
