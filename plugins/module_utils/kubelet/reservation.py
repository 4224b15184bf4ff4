"""`kubelet_reservation`: what the large providers set aside for the kubelet and the runtime."""

from __future__ import annotations

import math
from typing import Sequence

from ..host import proc
from ..host.root import Root
from .config import Config, pod_slots

_GIBIBYTE = 2**30
# Each tier is its width, and the share of it that is reserved.
_CPU_TIERS = ((1, 0.06), (1, 0.01), (2, 0.005), (math.inf, 0.0025))
_MEMORY_TIERS = ((4, 0.25), (4, 0.20), (8, 0.10), (112, 0.06), (math.inf, 0.02))


def for_node(root: Root, formula: str, settings: Config, earlier: object) -> dict[str, str]:
    """Size the reservation.

    `earlier` is the memory that we reserve now. It stays if a new kernel merely reports slightly different memory.
    """
    cores = len(proc.online_cpus(root))
    pods = pod_slots(settings, cores)
    fitting = [sized(formula, memory, cores, pods) for memory in proc.nominal_memory(root)]
    return next((each for each in fitting if each["memory"] == earlier), fitting[0])


def sized(formula: str, memory: int, cores: int, pods: int) -> dict[str, str]:
    millicores = 1000 * _tiered(cores, _CPU_TIERS)
    mebibytes = 255 if memory < _GIBIBYTE else 1024 * _tiered(memory / _GIBIBYTE, _MEMORY_TIERS)
    if formula == "auto":
        millicores = min(millicores, 1000)
        mebibytes = min(mebibytes, 15 * pods + 700)
    elif formula == "eks":
        mebibytes = 11 * pods + 255
    return {"cpu": f"{round(millicores)}m", "memory": f"{round(mebibytes)}Mi"}


def _tiered(amount: float, tiers: Sequence[tuple[float, float]]) -> float:
    reserved = 0.0
    for width, share in tiers:
        reserved += min(amount, width) * share
        amount = max(0, amount - width)
    return reserved
