"""Eviction thresholds. An undo brings no evicted pod back, so a threshold is checked against the node first."""

from __future__ import annotations

import os
from typing import Iterator

from ..host import proc
from ..host.errors import suggestion
from ..host.quantities import SHARE, is_amount, threshold
from ..kubelet import config
from .proposal import Proposal

_THRESHOLDS = ("evictionHard", "evictionSoft")
_COUNTED = ("pid.available", ".inodesFree")
_SIGNALS = (
    *("memory.available", "allocatableMemory.available", "pid.available"),
    *(f"{disk}.{kind}" for disk in ("nodefs", "imagefs", "containerfs") for kind in ("available", "inodesFree")),
)


def problems(proposal: Proposal) -> Iterator[str]:
    for field in (*_THRESHOLDS, "evictionMinimumReclaim", "evictionSoftGracePeriod"):
        old = proposal.old_value(field) or {}
        for signal, value in (proposal.new_value(field) or {}).items():
            if signal not in _SIGNALS:
                yield f"{field} has {signal}, which is no eviction signal. {suggestion(signal, _SIGNALS)}"
            elif field != "evictionSoftGracePeriod" and not _is_valid(value):
                yield f"{field} sets {signal} to {value}. Give an amount such as 500Mi, or a share such as 10%."
            elif field != "evictionSoftGracePeriod" and value != old.get(signal) and str(value).endswith("m"):
                fix = "Give a whole number." if signal.endswith(_COUNTED) else f"Did you mean {str(value)[:-1]}Mi?"
                yield f"{field} sets {signal} to {value}, in which m stands for a thousandth. {fix}"
            elif field in _THRESHOLDS and value != old.get(signal):
                yield from _passed_already(proposal, field, signal, value)
    if proposal.changes("evictionSoft", "evictionSoftGracePeriod"):
        periods = proposal.value("evictionSoftGracePeriod") or {}
        for signal, value in (proposal.value("evictionSoft") or {}).items():
            if signal not in periods and value not in ("0%", "100%"):
                yield (
                    f"evictionSoft has {signal} with no grace period, so the kubelet would not start. "
                    "Give it one in evictionSoftGracePeriod."
                )


def _is_valid(value: object) -> bool:
    share = SHARE.fullmatch(str(value))
    return float(share[1]) <= 100 if share else is_amount(value)


def _passed_already(proposal: Proposal, field: str, signal: str, value: str) -> Iterator[str]:
    free, capacity = _measured(proposal, signal)
    if capacity and free < threshold(value, capacity):
        shown = f"{free // 2**20}Mi" if signal.endswith(".available") and signal != "pid.available" else free
        yield (
            f"{field} sets {signal} to {value}, but this node has only {shown} ({free / capacity:.0%}) now, so the "
            "kubelet would evict pods at once. Lower it."
        )


def _measured(proposal: Proposal, signal: str) -> tuple[int, int]:
    """Return what is free and the whole, or zeros if that is unknown."""
    root = proposal.root
    place, dummy, kind = signal.partition(".")
    if place == "memory":
        return proc.memory(root, "MemAvailable"), proc.memory(root, "MemTotal")
    if place == "pid" and root.exists("/proc/loadavg"):
        maximum = min(int(root.read(f"/proc/sys/kernel/{name}")) for name in ("pid_max", "threads-max"))
        return maximum - int(root.read("/proc/loadavg").split()[3].partition("/")[2]), maximum
    folders = {"nodefs": config.root_dir(proposal.flags), "imagefs": proposal.runtime and proposal.runtime.image_folder}
    folder = folders.get(place)
    if not (folder and root.exists(folder)):
        return 0, 0
    disk = os.statvfs(root.path(folder))
    if kind == "inodesFree":
        return disk.f_ffree, disk.f_files
    return disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
