"""The part `swap`: one area of swap, and how the kernel uses it."""

from __future__ import annotations

from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host.root import Root
from ..swap import area, steps, tuning, watermarks
from ..swap.move import Move
from ..swap.spec import Spec
from . import swap_eviction
from .node import Node

__all__ = ["Spec", "is_installed", "plan"]


def is_installed(root: Root) -> bool:
    return bool(area.with_units(root)) or any(map(root.exists, tuning.FILES))


def plan(spec: Spec, node: Node, future: Root) -> Plan:
    move = Move(node.root, node.run, spec)
    switching = steps.for_move(node.root, node.run, move, node.kubelet.units)
    wants_tuning = spec.tune and not spec.is_absent
    # On a node with no swap, high watermarks only take memory away.
    is_tuned = wants_tuning and bool(move.areas_afterwards())
    eviction = swap_eviction.plan(node, future, is_tuned)
    tuned = tuning.actions(
        future, node.run, spec, watermarks.values(future, eviction.kept_from_pods) if is_tuned else {}
    )
    actions = [*(switching + tuned if is_tuned else tuned + switching), *eviction.plan.actions]
    refusals = move.memory_shortage()
    disruption = Disruption.TUNING if actions else Disruption.NONE
    summary = (_area_change(move) or Plan(switching).changes()) if switching else []
    warnings = [*eviction.plan.warnings] if actions else []
    if wants_tuning and not is_tuned:
        warnings.append("swap_tune does nothing while this node has no swap. Set swap_size.")
    return Plan(
        actions,
        restarts=eviction.plan.restarts,
        disruption=Disruption.DRAIN if refusals else disruption,
        summary=summary + Plan(tuned).changes() + eviction.plan.changes(),
        warnings=warnings,
        unless_drained=refusals,
    )


def _area_change(move: Move) -> list[Change]:
    before = " and ".join(old.description() for old in move.existing) or "none"
    after = move.wanted.description() if move.wanted else "none"
    return [Change("swap", before, after)] if before != after else []
