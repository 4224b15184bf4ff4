"""How readily the kernel swaps, and keeping the system's daemons out of swap."""

from __future__ import annotations

import re
from typing import Mapping

from ..engine.actions import Action, write_unit
from ..engine.changes import UNSET, Change
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER, UNIT_DIR
from ..tuning import sysctls
from .spec import Spec

SYSCTL_FILE = sysctls.file_of("swap")
SLICE_DROP_IN = f"{UNIT_DIR}/system.slice.d/90-kubenode.conf"
FILES = (SYSCTL_FILE, SLICE_DROP_IN)


def actions(root: Root, run: Runner, spec: Spec, tuned: Mapping[str, str]) -> list[Action]:
    """`tuned` are the sysctls of swap_tune."""
    values = dict(tuned)
    if spec.swappiness is not None and not spec.is_absent:
        values["vm.swappiness"] = str(spec.swappiness)
    limits = []
    if spec.protect_system and not spec.is_absent:
        limits.append("MemorySwapMax=0")
    if spec.system_io_latency and not spec.is_absent:
        limits.append(f"IODeviceLatencyTargetSec=/var/lib {spec.system_io_latency}")
    return [*sysctls.plan(root, SYSCTL_FILE, values).actions, *_system_slice(root, run, limits)]


def _system_slice(root: Root, run: Runner, limits: list[str]) -> list[Action]:
    if limits and not proc.has_cgroup_v2(root):
        raise ProvisionError(
            "swap_protect_system and swap_system_io_latency need cgroup v2. Boot with it, or unset them."
        )
    before = re.findall(r"^\w+=.*", root.read_optional(SLICE_DROP_IN) or "", re.MULTILINE)
    change = Change("system.slice", ", ".join(before) or UNSET, ", ".join(limits) or UNSET)
    text = "\n".join([HEADER, "[Slice]", *limits, ""]) if limits else None
    return [action._replace(change=change) for action in write_unit(root, run, SLICE_DROP_IN, text)]
