"""How readily the kernel swaps, and keeping the system's daemons out of swap."""

from __future__ import annotations

import re
from functools import partial

from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import FileChange
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.units import HEADER, UNIT_DIR
from ..swap.request import Request
from .transaction import Step, state_diff, write, write_unit

# The name sorts after 99-sysctl.conf, so that this value is the last at boot.
SYSCTL_FILE = "/etc/sysctl.d/zz-kubenode-swap.conf"
SLICE_DROP_IN = f"{UNIT_DIR}/system.slice.d/90-kubenode.conf"
_SWAPPINESS = "/proc/sys/vm/swappiness"


def steps(root: Root, systemd: Systemd, request: Request) -> list[Step]:
    wanted = Request() if request.absent else request
    lines = ["MemorySwapMax=0"] if wanted.protect_system else []
    lines += [f"IODeviceLatencyTargetSec=/var/lib {wanted.system_io_latency}"] if wanted.system_io_latency else []
    if lines and not proc.has_cgroup_v2(root):
        raise ProvisionError(
            "swap_protect_system and swap_system_io_latency need cgroup v2. Boot with it, or unset them."
        )
    text = "\n".join([HEADER, "[Slice]", *lines, ""]) if lines else None
    return _swappiness(root, wanted.swappiness) + write_unit(systemd, FileChange.plan(root.path(SLICE_DROP_IN), text))


def _swappiness(root: Root, wanted: int | None) -> list[Step]:
    stored = root.read_optional(SYSCTL_FILE)
    if wanted is None and stored is None:
        return []
    now = root.read(_SWAPPINESS).strip()
    noted = re.search(r"^# Without this file: (\d+)$", stored or "", re.MULTILINE)
    original = noted[1] if noted else now
    text = None if wanted is None else f"{HEADER}\n# Without this file: {original}\nvm.swappiness = {wanted}\n"
    after = original if wanted is None else str(wanted)

    def use(value: str) -> None:
        with open(root.path(_SWAPPINESS), "w", encoding="ascii") as stream:
            stream.write(value)

    recovery = [("sh", "-c", f"echo {int(now)} > {_SWAPPINESS}")]
    live = [Step(partial(use, after), partial(use, now), state_diff("vm.swappiness", now, after), recovery)]
    return write(FileChange.plan(root.path(SYSCTL_FILE), text)) + (live if after != now else [])
