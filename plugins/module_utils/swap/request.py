"""What the role's variables ask for."""

from __future__ import annotations

from typing import NamedTuple

from ..host.root import STATE_DIR


class Request(NamedTuple):
    absent: bool = False
    backend: str = "file"
    size: str | None = None
    directory: str = STATE_DIR
    device: str | None = None
    encrypt: bool = False
    priority: int | None = None
    swappiness: int | None = None
    protect_system: bool = False
    system_io_latency: str | None = None

    @property
    def wants_area(self) -> bool:
        return not self.absent and bool(self.device if self.backend == "device" else self.size)
