"""How much of the node a restarted kubelet would leave to pods, and whether the running ones fit in that."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from ..engine.changes import Basis, Change
from ..kubelet import allocatable
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet

# A coarse figure lets hosts with the same change share their lines in the plan.
_STEP = 100 * 2**20


class Sizing(NamedTuple):
    changes: Sequence[Change] = ()
    risks: Sequence[str] = ()
    warnings: Sequence[str] = ()


def compare(kubelet: Kubelet, coming: Setup) -> Sizing:
    running = kubelet.running
    if not (running and kubelet.process):
        return Sizing()
    before = allocatable.of(running)
    after = allocatable.of(coming)
    requested = kubelet.workloads.requests() if kubelet.workloads else {}
    changes = []
    risks = []
    for name in after:
        old, new = (allocatable.shown(name, each[name]) for each in (before, after))
        if old != new:
            changes.append(Change(f"allocatable {name}", old, new, basis=Basis.MEASUREMENT))
        if name in requested and after[name] < min(before[name], requested[name]):
            risks.append(
                f"The node's pods request {allocatable.shown(name, requested[name])} of {name}, but only {new} would "
                "be allocatable, so the kubelet would kill some."
            )
    reserved = allocatable.reserved(coming.config, "memory")
    if reserved == allocatable.reserved(running.config, "memory"):
        return Sizing(changes, risks)
    runtime = kubelet.runtime(running.config)
    used = allocatable.memory_in_use(kubelet.root, [kubelet.process.pid, *([runtime.pid] if runtime else [])])
    if not used:
        return Sizing(changes, risks)
    in_use = f"up to {allocatable.shown('memory', math.ceil(used / _STEP) * _STEP)}"
    set_aside = allocatable.shown("memory", reserved)
    what = "memory of the kubelet and the runtime"
    changes.append(Change(what, f"{in_use} in use", f"{set_aside} reserved", basis=Basis.MEASUREMENT))
    too_little = f"The kubelet and the runtime use {in_use} of memory, more than is reserved. Reserve more."
    return Sizing(changes, risks, [too_little] if 0 < reserved < used else [])
