"""Keeping the system's daemons out of swap, and their disk quick."""

from __future__ import annotations

import re

from ..engine.actions import Action, write_unit
from ..engine.changes import UNSET, Change
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER, UNIT_DIR
from .spec import Spec

DROP_IN = f"{UNIT_DIR}/system.slice.d/90-kubenode.conf"


def actions(root: Root, run: Runner, spec: Spec) -> list[Action]:
    limits = []
    if spec.protect_system and not spec.is_absent:
        limits.append("MemorySwapMax=0")
    if spec.system_io_latency and not spec.is_absent:
        limits.append(f"IODeviceLatencyTargetSec=/var/lib {spec.system_io_latency}")
    if limits and not proc.has_cgroup_v2(root):
        raise ProvisionError(
            "swap_protect_system and swap_system_io_latency need cgroup v2. Boot with it, or unset them."
        )
    before = re.findall(r"^\w+=.*", root.read_optional(DROP_IN) or "", re.MULTILINE)
    change = Change("system.slice", ", ".join(before) or UNSET, ", ".join(limits) or UNSET)
    change = change.reverted(len(limits) < len(before))
    text = "\n".join([HEADER, "[Slice]", *limits, ""]) if limits else None
    return [action._replace(change=change) for action in write_unit(root, run, DROP_IN, text)]
