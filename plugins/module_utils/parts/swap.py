"""The part `swap`: one area of swap, and how the kernel uses it."""

from __future__ import annotations

from ..engine.actions import Action
from ..engine.changes import Basis, Change
from ..engine.plan import Disruption, Plan
from ..host import proc
from ..host.errors import ProvisionError, some
from ..host.quantities import binary, threshold
from ..host.root import Root
from ..kubelet import allocatable, config
from ..kubelet.setup import Setup
from ..resources import kubelet_fields
from ..resources.node import Node
from ..resources.wants import Alteration, Part, Wants
from ..swap import area, others, size, steps, system_slice, watermarks
from ..swap.move import Move
from ..swap.size import MEBIBYTE
from ..swap.spec import Spec

_NAME = "swap"
_SIGNAL = "memory.available"


def is_installed(root: Root) -> bool:
    return bool(area.with_units(root)) or root.exists(system_slice.DROP_IN) or others.is_disabled(root)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    move = Move(node.root, node.run, spec)
    warnings = _about_others(spec, move)
    switching = steps.for_move(node.root, node.run, move, node.kubelet.units)
    protecting = system_slice.actions(future, node.run, spec)
    has_ours = bool(move.wanted if spec.manages_area else area.with_units(node.root))
    fields = _letting_pods_swap(node, future) if has_ours and node.kubelet.is_installed else {}
    # On a node with no swap, high watermarks only take memory away.
    has_swap = has_ours or bool(move.areas_afterwards())
    wants_tuning = not spec.is_absent and (has_ours if spec.tune is None else spec.tune)
    tuned = _tuned(spec, node, future) if wants_tuning and has_swap else Wants()
    warnings += tuned.own.warnings
    if wants_tuning and not has_swap:
        warnings.append("swap_tune does nothing while this node has no swap. Set swap_size.")
    if move.turns_on and move.wanted and move.wanted.encrypted and move.wanted.backend == "file":
        warnings.append("An encrypted swap file can hang a node that runs out of memory. Prefer a device, or zram.")
    if move.turns_on and not node.kubelet.is_installed:
        warnings.append("This host has no kubelet yet. One that keeps failSwapOn true will not start with this swap.")
    if not has_swap and _lets_pods_swap(node, future):
        warnings.append("kubelet_swap_behavior does nothing while this node has no swap. Set swap_size.")
    refusals = move.memory_shortage()
    disruption = Disruption.TUNING if switching or protecting else Disruption.NONE
    own = Plan(
        [*switching, *protecting],
        disruption=Disruption.DRAIN if refusals else disruption,
        summary=(_lines(spec, move, switching) if switching else []) + Plan(protecting).changes(),
        warnings=warnings,
        unless_drained=refusals,
        drain_reasons=["the swap that goes holds more than fits in memory"] if refusals else [],
    )
    new = move.wanted
    is_new_file = new and new.backend == "file" and not node.root.exists(new.store)
    return tuned._replace(
        own=own,
        kubelet_fields={**fields, **tuned.kubelet_fields},
        sysctls={} if spec.swappiness is None or spec.is_absent else {"vm.swappiness": str(spec.swappiness)},
        disk_bytes={new.place: new.mebibytes * MEBIBYTE} if new and is_new_file else {},
        manages_swap=spec.manages_area or spec.others == "disable" or bool(switching),
    )


def _about_others(spec: Spec, move: Move) -> list[str]:
    """Refuse to add our swap where others have a say in it, and warn of them where we have added it before."""
    problems = []
    names = some(move.others.names()) if spec.manages_area and not spec.others else ""
    if names and spec.wants_area:
        problems.append(f"The node has other swap: {names}. Set swap_others to keep it, or to disable it.")
    for source in move.others.turning_all_off() if spec.wants_area else ():
        problems.append(f"{source} turns all swap off at each boot, ours too. Take the swapoff out of it.")
    if problems and not move.existing:
        raise ProvisionError(" ".join(problems))
    if names and spec.is_absent:
        return [f"{names} is not ours, and stays on. To turn it off, set swap_others to disable."]
    return problems


def _lines(spec: Spec, move: Move, switching: list[Action]) -> list[Change]:
    """Sum a change of our area up in one line, which also names the swap of others."""
    before = [old.description() for old in move.existing]
    after = [move.wanted.description()] if move.wanted else []
    if before == after:
        return Plan(switching).changes()
    theirs = move.others
    before = [*(found.path for found in theirs.active), *before]
    after = [*(found.path for found in (*theirs.active, *theirs.returning) if found not in theirs.going), *after]
    change = Change("swap", " and ".join(before) or "none", " and ".join(after) or "none").reverted(not move.wanted)
    if move.wanted and spec.size and size.parse(spec.size).is_percent:
        change = change._replace(basis=Basis.MEASUREMENT)
    return [change, *theirs.lines_about_boot]


def _letting_pods_swap(node: Node, future: Root) -> config.Config:
    """Return the fields that our swap needs, unless the user has set them. On Kubespray they are the user's to set."""
    if node.kubelet.layout.name == "kubespray":
        return {}
    users = kubelet_fields.all_of_ours(node, kubelet_fields.foreseen(node, future, {_NAME: {}}), {})
    fields: config.Config = {} if "failSwapOn" in users else {"failSwapOn": False}
    if "memorySwap" not in users and proc.has_cgroup_v2(future):
        limited = {**fields, "memorySwap": {"swapBehavior": "LimitedSwap"}}
        # Someone's later drop-in may set it too.
        return limited if config.swap_behavior(_kubelet_with(node, future, limited).config) == "LimitedSwap" else fields
    return fields


def _kubelet_with(node: Node, future: Root, fields: config.Config) -> Setup:
    return node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, {_NAME: fields}))


def _lets_pods_swap(node: Node, future: Root) -> bool:
    """Return whether this change is what lets pods swap."""
    before, after = (config.swap_behavior(kubelet_fields.all_of_ours(node, root, {})) for root in (node.root, future))
    return after not in ("NoSwap", before)


def _tuned(spec: Spec, node: Node, future: Root) -> Wants:
    """Return what `swap_tune` wants: watermarks, and an eviction threshold below them. That is only ever lowered."""
    if not node.kubelet.is_installed:
        return Wants(default_sysctls=watermarks.values(future, 0))
    highest = watermarks.highest_threshold(future)
    fields: config.Config = {}
    coming = _kubelet_with(node, future, fields)
    is_kubespray = node.kubelet.layout.name == "kubespray"
    is_set = is_kubespray and config.value_at(coming.config, ("evictionHard", _SIGNAL))
    # The static memory manager stops the kubelet unless the threshold adds up to a reservedMemory that is set.
    is_fixed = coming.config.get("memoryManagerPolicy") == "Static" and coming.config.get("reservedMemory")
    is_lowered = _hard_threshold(node.kubelet.at_next_start(future)) == highest
    if _hard_threshold(coming) > highest and not is_set and (is_lowered or not is_fixed):
        lower = {"evictionHard": {_SIGNAL: binary(highest)}}
        if _hard_threshold(_kubelet_with(node, future, lower)) == highest:
            fields, coming = lower, _kubelet_with(node, future, lower)
    evicts_below = allocatable.evicts_below(coming)
    too_early = (
        f"The kubelet's settings keep its threshold for {_SIGNAL} at {allocatable.shown('memory', evicts_below)}, "
        f"so a pod that grows fast may be evicted before it swaps. Lower that to {binary(highest)}."
    )
    values = watermarks.values(future, allocatable.reserved(coming.config, "memory") + evicts_below)
    return Wants(
        Plan(warnings=[too_early] if evicts_below > highest else []),
        kubelet_fields=fields,
        default_sysctls={
            name: values[name] for name in values if not (is_kubespray and name in spec.kubesprays_sysctls)
        },
    )


def _hard_threshold(setup: Setup) -> float:
    return threshold(setup.hard_thresholds().get(_SIGNAL), proc.memory(setup.root, "MemTotal"))


def taking_back(alteration: Alteration) -> Spec | None:
    """Return the earlier spec. One that has left our area as it was gets that area, or its absence, spelt out."""
    earlier: Spec | None = alteration.earlier
    if earlier is None or earlier.manages_area:
        return earlier
    root = alteration.node.root
    for found in area.with_units(root):
        return earlier._replace(
            backend=found.backend,
            size=f"{found.mebibytes}M" if found.mebibytes else None,
            directory=found.place if found.backend == "file" else earlier.directory,
            device=root.resolved(found.store) if found.backend == "device" else None,
            encrypt=found.encrypted,
            priority=found.priority,
        )
    return earlier._replace(removes_area=True)


PART = Part(Spec, wants, is_installed, taking_back=taking_back)
