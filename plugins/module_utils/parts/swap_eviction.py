"""The kubelet's side of `swap_tune`: an eviction threshold that lets the kernel swap first."""

from __future__ import annotations

from typing import NamedTuple

from ..engine.actions import write_all
from ..engine.changes import Change, shown
from ..engine.plan import Plan
from ..host import proc
from ..host.quantities import binary, threshold
from ..host.root import Root
from ..host.units import HEADER
from ..kubelet import allocatable, config, drop_in
from ..kubelet.outlook import Next, as_if_joined
from ..swap import watermarks
from . import kubelet_restart
from .node import Node

_SIGNAL = "memory.available"
_FIELD = ("evictionHard", _SIGNAL)


class Eviction(NamedTuple):
    plan: Plan = Plan()
    kept_from_pods: float = 0
    """The bytes that the kubelet then keeps from pods."""


def plan(node: Node, future: Root, is_tuned: bool) -> Eviction:
    """The threshold is only ever lowered."""
    kubelet = node.kubelet
    paths = drop_in.paths(future, kubelet.found, drop_in.SWAP_NAME)
    is_present = any(map(future.exists, paths))
    if not kubelet.is_installed:
        leftovers = drop_in.plan(future, kubelet.found, {}, drop_in.SWAP_NAME).files if is_present else {}
        return Eviction(Plan(write_all(future, node.run, leftovers)))
    if not (is_tuned or is_present):
        return Eviction()
    future = as_if_joined(future, kubelet.layout)
    highest = watermarks.highest_threshold(future) if is_tuned else 0
    theirs = Next(future.after(dict.fromkeys(paths)), kubelet.layout)
    files: dict[str, str | None] = {}
    # The static memory manager stops the kubelet unless the threshold adds up to its reservedMemory.
    if is_tuned and _hard_threshold(theirs) > highest and theirs.config.get("memoryManagerPolicy") != "Static":
        lowered = drop_in.plan(future, kubelet.layout, {"evictionHard": {_SIGNAL: binary(highest)}}, drop_in.SWAP_NAME)
        if _hard_threshold(Next(future.after(lowered.files), kubelet.layout)) == highest:
            files = {**lowered.files, lowered.path: f"{HEADER}\n{lowered.files[lowered.path]}\n"}
    if is_present and not files:
        files = drop_in.plan(future, kubelet.layout, {}, drop_in.SWAP_NAME).files
    coming = Next(future.after(files), kubelet.layout)
    evicts_below = allocatable.evicts_below(coming.root, coming.flags, coming.config)
    made = _changing(node, future, files, coming) if files else Plan()
    if is_tuned and evicts_below > highest:
        warning = (
            f"The kubelet's settings keep its threshold for {_SIGNAL} at {allocatable.shown('memory', evicts_below)}, "
            f"so a pod that grows fast may be evicted before it swaps. Lower that to {binary(highest)}."
        )
        made = made._replace(warnings=[warning])
    return Eviction(made, allocatable.reserved(coming.config, "memory") + evicts_below)


def _hard_threshold(kubelet: Next) -> float:
    thresholds = config.eviction_thresholds(kubelet.root, kubelet.flags)
    return threshold(thresholds.get(_SIGNAL), proc.memory(kubelet.root, "MemTotal"))


def _changing(node: Node, future: Root, files: dict[str, str | None], coming: Next) -> Plan:
    kubelet = node.kubelet
    kubelet.claim(["evictionHard"])
    actions = kubelet_restart.noting_the_running_kubelet(node, write_all(future, node.run, files, 0o600))
    before, after = (config.value_at(each, _FIELD) for each in (kubelet.settings, coming.config))
    if before == after:
        return Plan(actions)
    restarts = [kubelet_restart.request(node, "evictionHard changed")] if kubelet.running else []
    return Plan(actions, restarts, summary=[Change(f"kubelet {'.'.join(_FIELD)}", shown(before), shown(after))])
