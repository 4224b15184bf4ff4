"""The hosts of each play of a rollout. A play with nothing to do gets none."""

from __future__ import annotations

from . import policy
from .state import Kind, Run


def to_lock_for(run: Run) -> list[str]:
    """Return every node if the run has anything to do, since they may all have to be planned again."""
    return list(run.scope.get().nodes) if run.agenda.get().batches else []


def to_reboot_with_no_need(run: Run) -> list[str]:
    return [host for host in to_change(run) if run.hosts[host].plan.answer.has_no_need_to_reboot]


def to_rehearse(run: Run) -> list[str]:
    """Return the hosts on which `maintain --check` runs the user's tasks."""
    return [] if policy.has_stopped(run) else [host for host, plan in run.plans().items() if plan.runs_tasks]


def to_change(run: Run) -> list[str]:
    return [] if run.obstacle.get() else [host for batch in run.agenda.get().batches for host in batch]


def to_change_plainly(run: Run) -> list[str]:
    return [] if run.agenda.get().has_user_tasks else to_change(run)


def to_change_between_user_tasks(run: Run) -> list[str]:
    return to_change(run) if run.agenda.get().has_user_tasks else []


def to_close(run: Run) -> list[str]:
    """Return the host on which to sum up, and the others that have to fail, which gives the run its exit code."""
    found = policy.troubles(run)
    failing = [host for host in run.scope.get().nodes if host in found and found[host].kind is not Kind.DROPPED_OUT]
    return list(dict.fromkeys([*filter(None, [policy.reporter(run)]), *failing]))
