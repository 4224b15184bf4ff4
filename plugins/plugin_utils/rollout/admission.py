"""Decide, once every node has been asked for its plan, which nodes a rollout goes on with."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ...module_utils.host.errors import ProvisionError
from ...module_utils.run import reboot
from ...module_utils.run.answer import Answer
from .review import counted
from .rollout import Kind, Rollout, Trouble
from .schedule import HostPlan

DEFAULT_BATCH_BY = "topology.kubernetes.io/zone"
_DROPPED_OUT = "It has failed or was unreachable in an earlier play."


def leave_out_the_down(
    rollout: Rollout, plans: Mapping[str, HostPlan], control_planes: Collection[str], max_down: int | None
) -> list[str]:
    """Note each host that is down, and return the lines that say what follows from that.

    With no `max_down`, a node that is not Ready is changed like any other, since the change may be what fixes it.
    """
    for host in set(rollout.nodes()) - plans.keys() - rollout.troubles().keys():
        rollout.note_trouble(host, Trouble(Kind.UNREACHABLE, _DROPPED_OUT))
    for host, plan in plans.items() if max_down is not None else ():
        if plan.answer.standing.fault and host not in control_planes:
            rollout.note_trouble(host, Trouble(Kind.NOT_READY, plan.answer.standing.fault))
    down = [host for host, each in rollout.troubles().items() if each.kind in (Kind.UNREACHABLE, Kind.NOT_READY)]
    workers = [host for host in down if host not in control_planes]
    if not workers:
        return []
    if len(workers) > (max_down or 0):
        return [f"To go on without {counted(len(workers), 'worker')}, set kubenode_max_down to {len(workers)}."]
    rollout.go_on_without(workers)
    return [f"kubenode_max_down lets the run go on without {counted(len(workers), 'worker')}."]


def resume_reboots(rollout: Rollout) -> None:
    """If an earlier run with `kubenode_reboot_all` has stopped, leave out the nodes that it has rebooted."""
    plans = rollout.plans()
    if any(reboot.OWED in plan.answer.reboot_reasons or plan.answer.verifies_boot for plan in plans.values()):
        for host, plan in plans.items():
            if reboot.ASKED in plan.answer.reboot_reasons:
                answer = Answer(is_control_plane=plan.answer.is_control_plane, standing=plan.answer.standing)
                rollout.note_plan(host, HostPlan(answer))


def check_batch_by(name: str, plans: Mapping[str, HostPlan]) -> None:
    """Refuse a `kubenode_batch_by` that no node has as a variable or a label.

    A misspelt name would put all zones in one batch.
    """
    workers = [plan for plan in plans.values() if plan.goes_in_batches and plan.answer.standing.name]
    if name != DEFAULT_BATCH_BY and len(workers) > 1 and not any(plan.zone for plan in plans.values()):
        raise ProvisionError(f"kubenode_batch_by is {name}, which no node has as a variable or a label. Fix the name.")
