"""How readily the kernel swaps, and keeping the system's daemons out of swap."""

from __future__ import annotations

import re

from ..engine.actions import Action, set_kernel_value, write, write_unit
from ..engine.changes import UNSET, Change
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER, UNIT_DIR
from .spec import Spec

# The name sorts after 99-sysctl.conf, so that this value is the last at boot.
SYSCTL_FILE = "/etc/sysctl.d/zz-kubenode-swap.conf"
SLICE_DROP_IN = f"{UNIT_DIR}/system.slice.d/90-kubenode.conf"
FILES = (SYSCTL_FILE, SLICE_DROP_IN)
_SWAPPINESS = "/proc/sys/vm/swappiness"


def actions(root: Root, run: Runner, spec: Spec) -> list[Action]:
    limits = []
    if spec.protect_system and not spec.is_absent:
        limits.append("MemorySwapMax=0")
    if spec.system_io_latency and not spec.is_absent:
        limits.append(f"IODeviceLatencyTargetSec=/var/lib {spec.system_io_latency}")
    return _swappiness(root, None if spec.is_absent else spec.swappiness) + _system_slice(root, run, limits)


def _swappiness(root: Root, wanted: int | None) -> list[Action]:
    stored = root.read_optional(SYSCTL_FILE)
    if wanted is None and stored is None:
        return []
    noted = re.search(r"^# Without this file: (\d+)$", stored or "", re.MULTILINE)
    original = noted[1] if noted else root.read(_SWAPPINESS).strip()
    text = None if wanted is None else f"{HEADER}\n# Without this file: {original}\nvm.swappiness = {wanted}\n"
    value = original if wanted is None else str(wanted)
    return write(root, SYSCTL_FILE, text) + set_kernel_value(root, "vm.swappiness", _SWAPPINESS, value)


def _system_slice(root: Root, run: Runner, limits: list[str]) -> list[Action]:
    if limits and not proc.has_cgroup_v2(root):
        raise ProvisionError(
            "swap_protect_system and swap_system_io_latency need cgroup v2. Boot with it, or unset them."
        )
    before = re.findall(r"^\w+=.*", root.read_optional(SLICE_DROP_IN) or "", re.MULTILINE)
    change = Change("system.slice", ", ".join(before) or UNSET, ", ".join(limits) or UNSET)
    text = "\n".join([HEADER, "[Slice]", *limits, ""]) if limits else None
    return [action._replace(change=change) for action in write_unit(root, run, SLICE_DROP_IN, text)]
