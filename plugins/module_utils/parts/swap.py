"""The part `swap`: one area of swap, and how the kernel uses it."""

from __future__ import annotations

from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host.root import Root
from ..swap import area, steps, tuning
from ..swap.move import Move
from ..swap.spec import Spec
from .node import Node

__all__ = ["Spec", "is_installed", "plan"]


def is_installed(root: Root) -> bool:
    return bool(area.with_units(root)) or any(map(root.exists, tuning.FILES))


def plan(spec: Spec, node: Node, future: Root) -> Plan:
    move = Move(node.root, node.run, spec)
    switching = steps.for_move(node.root, node.run, move, node.kubelet.units)
    tuned = tuning.actions(node.root, node.run, spec)
    refusals = move.memory_shortage()
    disruption = Disruption.TUNING if switching or tuned else Disruption.NONE
    summary = (_area_change(move) or Plan(switching).changes()) if switching else []
    return Plan(
        tuned + switching,
        disruption=Disruption.DRAIN if refusals else disruption,
        summary=summary + Plan(tuned).changes(),
        unless_drained=refusals,
    )


def _area_change(move: Move) -> list[Change]:
    before = " and ".join(old.description() for old in move.existing) or "none"
    after = move.wanted.description() if move.wanted else "none"
    return [Change("swap", before, after)] if before != after else []
