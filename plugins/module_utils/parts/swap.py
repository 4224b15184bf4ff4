"""The part `swap`: one area of swap, and how the kernel uses it."""

from __future__ import annotations

from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host import proc
from ..host.quantities import binary, threshold
from ..host.root import Root
from ..kubelet import allocatable, config
from ..kubelet.setup import Setup
from ..resources import kubelet_fields
from ..resources.node import Node
from ..resources.wants import Part, Wants
from ..swap import area, steps, system_slice, watermarks
from ..swap.move import Move
from ..swap.size import MEBIBYTE
from ..swap.spec import Spec

_SIGNAL = "memory.available"


def is_installed(root: Root) -> bool:
    return bool(area.with_units(root)) or root.exists(system_slice.DROP_IN)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    move = Move(node.root, node.run, spec)
    switching = steps.for_move(node.root, node.run, move, node.kubelet.units)
    protecting = system_slice.actions(future, node.run, spec)
    # On a node with no swap, high watermarks only take memory away.
    has_swap = bool(move.areas_afterwards())
    wants_tuning = spec.tune and not spec.is_absent
    tuned = _tuned(node, future) if wants_tuning and has_swap else Wants()
    sysctls = dict(tuned.sysctls)
    if spec.swappiness is not None and not spec.is_absent:
        sysctls["vm.swappiness"] = str(spec.swappiness)
    warnings = list(tuned.own.warnings)
    if wants_tuning and not has_swap:
        warnings.append("swap_tune does nothing while this node has no swap. Set swap_size.")
    if move.turns_on and not node.kubelet.is_installed:
        warnings.append("This host has no kubelet yet. One that keeps failSwapOn true will not start with this swap.")
    if not has_swap and _lets_pods_swap(node, future):
        warnings.append("kubelet_swap_behavior does nothing while this node has no swap. Set swap_size.")
    refusals = move.memory_shortage()
    disruption = Disruption.TUNING if switching or protecting else Disruption.NONE
    own = Plan(
        [*switching, *protecting],
        disruption=Disruption.DRAIN if refusals else disruption,
        summary=((_area_change(move) or Plan(switching).changes()) if switching else []) + Plan(protecting).changes(),
        warnings=warnings,
        unless_drained=refusals,
    )
    new = move.wanted
    is_new_file = new and new.backend == "file" and not node.root.exists(new.store)
    disk_bytes = {new.place: new.mebibytes * MEBIBYTE} if new and is_new_file else {}
    return tuned._replace(own=own, sysctls=sysctls, disk_bytes=disk_bytes, manages_swap=spec.manages_area)


def _area_change(move: Move) -> list[Change]:
    before = " and ".join(old.description() for old in move.existing) or "none"
    after = move.wanted.description() if move.wanted else "none"
    return [Change("swap", before, after)] if before != after else []


def _lets_pods_swap(node: Node, future: Root) -> bool:
    """Return whether this change is what lets pods swap."""
    before, after = (config.swap_behavior(kubelet_fields.all_of_ours(node, root, {})) for root in (node.root, future))
    return after not in ("NoSwap", before)


def _tuned(node: Node, future: Root) -> Wants:
    """Return what `swap_tune` wants: watermarks, and an eviction threshold below them. That is only ever lowered."""
    if not node.kubelet.is_installed:
        return Wants(sysctls=watermarks.values(future, 0))

    def kubelet_with(fields: config.Config) -> Setup:
        return node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, {"swap": fields}))

    highest = watermarks.highest_threshold(future)
    fields: config.Config = {}
    coming = kubelet_with(fields)
    # The static memory manager stops the kubelet unless the threshold adds up to its reservedMemory.
    if _hard_threshold(coming) > highest and coming.config.get("memoryManagerPolicy") != "Static":
        lower = {"evictionHard": {_SIGNAL: binary(highest)}}
        if _hard_threshold(kubelet_with(lower)) == highest:
            fields, coming = lower, kubelet_with(lower)
    evicts_below = allocatable.evicts_below(coming)
    too_early = (
        f"The kubelet's settings keep its threshold for {_SIGNAL} at {allocatable.shown('memory', evicts_below)}, "
        f"so a pod that grows fast may be evicted before it swaps. Lower that to {binary(highest)}."
    )
    return Wants(
        Plan(warnings=[too_early] if evicts_below > highest else []),
        kubelet_fields=fields,
        sysctls=watermarks.values(future, allocatable.reserved(coming.config, "memory") + evicts_below),
    )


def _hard_threshold(setup: Setup) -> float:
    return threshold(setup.hard_thresholds().get(_SIGNAL), proc.memory(setup.root, "MemTotal"))


PART = Part(Spec, wants, is_installed)
