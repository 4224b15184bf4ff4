"""How a run follows on from one that has not finished, and what it leaves for the next."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.rollout_lock import Unfinished
from . import policy, run_ids
from .host_plan import HostPlan
from .remote import Remote
from .state import Host, Kind, Playbook, Run


def begin(run: Run) -> None:
    """Give the run its id. One that asks each node that it changes for the same as an unfinished run keeps that id."""
    plans, inherited = run.plans(), run.inherited.get()
    fingerprints = {host: plan.answer.fingerprint for host, plan in plans.items()}
    changing = [host for host, plan in plans.items() if plan.answer.changed]
    known = [plan.answer.runs.newest for plan in plans.values()]
    # A run that has lost its very first node has left no note but that node's.
    unjudged = {host: plan.answer.owed for host, plan in plans.items() if plan.answer.owed}
    owed = [each.run_id for each in unjudged.values()]
    is_same_as_owed = all(
        each.fingerprint == fingerprints[host] and not each.takes_back for host, each in unjudged.items()
    )
    new_id = run_ids.new([*known, *owed, *([inherited.run_id] if inherited else [])])
    if run.agenda.get().playbook is Playbook.MAINTAIN:
        run_id = run.agenda.get().resumed or new_id
    elif inherited and changing and _finishes(inherited, plans, changing):
        run_id = inherited.run_id
    elif owed and (not changing or (is_same_as_owed and not inherited and not _is_overtaken(plans, max(owed)))):
        run_id = max(owed)
    else:
        run_id = new_id
    earlier = inherited.fingerprints if inherited and inherited.run_id == run_id else {}
    run.id.set(run_id)
    run.progress.set(Unfinished(run_id, {**fingerprints, **earlier}, {}, run.agenda.get().playbook.value))


def began_on_other_hosts(run: Run) -> bool:
    """Return whether the run goes on with one that had hosts which this one leaves out."""
    progress = run.progress.get()
    return bool(progress and progress.fingerprints.keys() - run.hosts.hosts())


def recall(run: Run, remote: Remote) -> None:
    """Ask a host of the lock for the note of an unfinished run. One that does not answer is passed over."""
    with contextlib.suppress(ProvisionError):
        found, known = remote.ask("tell_unfinished")["unfinished"], run.recalled.get()
        if found and not (known and known.run_id >= found["run"]):
            run.recalled.set(Unfinished.from_json(found))


def note_progress(run: Run) -> None:
    """Note the hosts that the next run has to check if this one stops in the open batch."""
    progress, batches = run.progress.get(), run.agenda.get().batches[: run.open_batch.get() + 1]
    hosts = [*policy.recent(batches[:-1]), *batches[-1]]
    states = {host: run.hosts[host] for host in hosts}
    own = {host: () if policy.was_well(each) else None for host, each in states.items() if each.plan.goes_in_batches}
    run.progress.set(progress and progress._replace(watched={**own, **_still_inherited(run)}))


def left_unfinished(run: Run) -> Unfinished | None:
    """Return the note to leave with the lock at the end of the run, or None if nothing is unfinished."""
    inherited, progress = run.inherited.get(), run.progress.get()
    if not progress:
        return inherited
    watched = _still_inherited(run)
    if policy.has_stopped(run) and _has_changed_any(run):
        unwell = [host for host, each in policy.troubles(run).items() if each.kind is Kind.NO_LONGER_WELL]
        found = {host: pods_that_were_ready(run.hosts[host]) for host in unwell}
        return progress._replace(watched={**progress.watched, **watched, **found})
    if not inherited or policy.has_stopped(run):
        return inherited
    planned = run.hosts.hosts()
    if inherited.playbook == progress.playbook == Playbook.MAINTAIN.value:
        # With no fingerprints, the next `maintain` skips no host.
        return inherited._replace(watched=watched, fingerprints={}) if watched else None
    if inherited.playbook == Playbook.MAINTAIN.value:
        return inherited._replace(watched=watched)
    has_hosts_left = inherited.run_id == progress.run_id and bool(inherited.fingerprints.keys() - planned)
    return inherited._replace(watched=watched) if watched or has_hosts_left else None


def pods_that_were_ready(state: Host) -> Sequence[str]:
    owed = state.plan.answer.owed
    if owed and state.plan.finishes_verdict:
        return owed.ready_pods
    return state.made.status.ready_pods if state.made else ()


def _finishes(unfinished: Unfinished, plans: Mapping[str, HostPlan], changing: Sequence[str]) -> bool:
    is_same = all(unfinished.fingerprints.get(host) == plans[host].answer.fingerprint for host in changing)
    return is_same and not _is_overtaken(plans, unfinished.run_id)


def _is_overtaken(plans: Mapping[str, HostPlan], run_id: str) -> bool:
    """Return whether a later run has altered a node that is to change, which then cannot get more of this one."""
    return any(each > run_id for plan in plans.values() if plan.answer.changed for each in plan.answer.runs.recorded)


def _has_changed_any(run: Run) -> bool:
    begun = run.agenda.get().batches[: run.open_batch.get() + 1]
    return any(run.hosts[host].has_changed for batch in begun for host in batch)


def _still_inherited(run: Run) -> dict[str, Sequence[str] | None]:
    """Return the hosts of the unfinished run that this run has not found well, nor given another change."""
    inherited = run.inherited.get()
    is_rollback = run.agenda.get().playbook is Playbook.ROLLBACK

    def is_settled(host: str) -> bool:
        state = run.hosts[host]
        if state.plan.finishes_verdict:
            return True
        if is_rollback:
            return bool(state.made and not state.made.status.fault)
        return run.found_well[host] or (state.plan.disrupts and state.has_changed)

    return {host: pods for host, pods in (inherited.watched if inherited else {}).items() if not is_settled(host)}
