"""Which nodes are changed together, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...module_utils.engine.plan import Disruption
from ...module_utils.run.answer import Answer
from . import batches


class HostPlan(NamedTuple):
    answer: Answer
    hooks: Sequence[str] = ()
    """The hooks that are to run."""
    serial: Sequence[str] = ()
    has_settings: bool = True
    """Whether the host has any variable that says what it is to be like."""
    zone: str = ""
    """Its value for `kubenode_batch_by`."""
    has_gate: bool = False
    soak: int = 0

    @property
    def has_work(self) -> bool:
        return self.answer.changed or self.answer.waits or self.answer.owes_hook

    @property
    def goes_in_batches(self) -> bool:
        return self.has_work and self.answer.disruption.needs_batches

    @property
    def goes_between_hooks(self) -> bool:
        """Whether the change goes through the tasks that run hooks.

        A note that a hook is owed has to be cleared even if the hook is no longer set.
        """
        return bool(self.hooks) or self.answer.owes_hook


class Schedule(NamedTuple):
    first: Sequence[str] = ()
    """The one worker that tries the change before any control plane does."""
    control_planes: Sequence[str] = ()
    batches: Sequence[Sequence[str]] = ()
    at_once: Sequence[str] = ()
    """Nodes whose change disturbs nothing."""

    def careful_batches(self) -> list[Sequence[str]]:
        return [*([host] for host in (*self.first, *self.control_planes)), *self.batches]

    def all_batches(self) -> list[Sequence[str]]:
        return [*self.careful_batches(), *([self.at_once] if self.at_once else [])]


def schedule(plans: Mapping[str, HostPlan], workers_down: int = 0) -> Schedule:
    """Put the hosts that have work into batches.

    Pools and their zones come in the order of their first host, and hosts keep the inventory's order.
    """
    control_planes = []
    at_once = []
    pools: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for host, plan in plans.items():
        if plan.goes_in_batches and plan.answer.is_control_plane:
            control_planes.append(host)
        elif plan.goes_in_batches:
            pools.setdefault(tuple(plan.serial), {}).setdefault(plan.zone, []).append(host)
        elif plan.has_work:
            at_once.append(host)
    rest = [each for serial, zones in pools.items() for each in batches.split([*zones.values()], serial, workers_down)]
    first = [rest[0].pop(0)] if control_planes and rest else []
    return Schedule(first, control_planes, [batch for batch in rest if batch], at_once)


def most_disruption(plan: HostPlan, hooks_are_set: bool) -> Disruption:
    """Return the most that the host's turn allows for. It is planned again then, and may have changed."""
    planned = plan.answer.disruption
    if not planned.needs_batches:
        return Disruption.NONE
    if planned is Disruption.REBOOT:
        return planned
    return Disruption.TUNING if hooks_are_set and not planned.needs_hooks else Disruption.DRAIN
