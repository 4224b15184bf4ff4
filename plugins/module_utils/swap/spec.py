"""What the role's variables ask for. Each field is the variable `swap_FIELD`."""

from __future__ import annotations

from typing import NamedTuple, Sequence


class Spec(NamedTuple):
    state: str
    backend: str
    size: str | None
    directory: str
    device: str | None
    encrypt: bool | None
    priority: int | None
    swappiness: int | None
    protect_system: bool
    system_io_latency: str | None
    tune: bool | None
    others: str | None
    kubesprays_sysctls: Sequence[str] = ()
    """No variable of the role: the keys of `additional_sysctl`."""
    removes_area: bool = False
    """No variable of the role: this takes back a change that has brought the first area."""

    @property
    def is_absent(self) -> bool:
        return self.state == "absent"

    @property
    def wants_area(self) -> bool:
        return not self.is_absent and bool(self.device if self.backend == "device" else self.size)

    @property
    def manages_area(self) -> bool:
        """Whether this run decides on our swap area. If not, an area that we made earlier stays as it is."""
        return self.wants_area or self.is_absent or self.removes_area
