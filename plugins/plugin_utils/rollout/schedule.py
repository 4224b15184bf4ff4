"""Which nodes are changed together, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import batches
from .host_plan import HostPlan


class Schedule(NamedTuple):
    finishing: Sequence[Sequence[str]] = ()
    """The batches of hosts that an earlier run has changed, and that only owe their verdict."""
    first: Sequence[str] = ()
    """The one worker that tries the change before any control plane does."""
    control_planes: Sequence[str] = ()
    batches: Sequence[Sequence[str]] = ()
    at_once: Sequence[str] = ()
    """Nodes whose change disturbs nothing."""
    resumed: Sequence[str] = ()
    """Nodes on which an earlier `maintain` has stopped. They come before all others, one at a time."""

    def careful_batches(self) -> list[Sequence[str]]:
        alone = ([host] for host in (*self.first, *self.control_planes))
        return [*([host] for host in self.resumed), *self.finishing, *alone, *self.batches]

    def all_batches(self) -> list[Sequence[str]]:
        return [*self.careful_batches(), *([self.at_once] if self.at_once else [])]


def schedule(plans: Mapping[str, HostPlan], workers_down: int = 0) -> Schedule:
    """Put the hosts that have work into batches."""
    owing = {host: plan for host, plan in plans.items() if plan.finishes_verdict}
    resumed = [host for host, plan in plans.items() if plan.answer.is_in_maintenance]
    resumed.sort(key=lambda host: not plans[host].answer.status.fault)
    changing = {host: plan for host, plan in plans.items() if plan.disrupts and not plan.answer.is_in_maintenance}
    # A failed verdict rolls its batch back, so a control plane is alone there too.
    finishing = [*([host] for host in _control_planes(owing)), *_batches_of_workers(owing, workers_down)]
    control_planes, rest = _control_planes(changing), _batches_of_workers(changing, workers_down)
    first = [rest[0].pop(0)] if control_planes and rest else []
    at_once = [host for host, plan in plans.items() if plan.has_work and not plan.goes_in_batches]
    return Schedule(finishing, first, control_planes, [batch for batch in rest if batch], at_once, resumed)


def _control_planes(plans: Mapping[str, HostPlan]) -> list[str]:
    """Return the control planes. One that is down comes first, since it would hold the working ones back."""
    hosts = [host for host, plan in plans.items() if plan.answer.is_control_plane]
    return sorted(hosts, key=lambda host: not plans[host].answer.status.fault)


def _batches_of_workers(plans: Mapping[str, HostPlan], workers_down: int) -> list[list[str]]:
    """Return the workers' batches. Pools and their zones come in the order of their first host.

    Hosts keep the inventory's order, but the very first is a well one: only that can show what a change breaks.
    """
    workers = [host for host, plan in plans.items() if not plan.answer.is_control_plane]
    first = next((host for host in workers if plans[host].answer.status.is_well), None)
    pools: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for host in sorted(workers, key=lambda host: host != first):
        safeguards = plans[host].safeguards
        pools.setdefault(tuple(safeguards.serial), {}).setdefault(safeguards.zone, []).append(host)
    return [each for serial, zones in pools.items() for each in batches.split([*zones.values()], serial, workers_down)]
