"""Free disk space."""

from __future__ import annotations

import os
from typing import Iterable, NamedTuple

from .quantities import threshold
from .root import Root


class Disk(NamedTuple):
    device: int
    size: int
    free: int
    is_read_only: bool = False

    @classmethod
    def of(cls, root: Root, folder: str) -> Disk:
        """Measure the file system that holds a folder, or will hold it once it is made."""
        path = root.path(folder)
        while not os.path.isdir(path):
            path = os.path.dirname(path)
        found = os.statvfs(path)
        size, free = (blocks * found.f_frsize for blocks in (found.f_blocks, found.f_bavail))
        return cls(os.stat(path).st_dev, size, free, bool(found.f_flag & os.ST_RDONLY))

    def room_above(self, thresholds: Iterable[object]) -> float:
        """Return the bytes that can be written before free space falls below a threshold, such as 10% or 5Gi."""
        return self.free - max((threshold(each, self.size) for each in thresholds), default=0)
