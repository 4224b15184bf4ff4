"""Decide, once every node has been asked for its plan, which nodes a run goes on with, and in what batches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ...module_utils.host.errors import ProvisionError, some
from ...module_utils.host.rollout_lock import Unfinished
from . import approval, policy
from .approval import Approval
from .host_plan import HostPlan
from .schedule import Schedule, schedule
from .state import Agenda, Host, Kind, Playbook, Run, Trouble

DEFAULT_BATCH_BY = "topology.kubernetes.io/zone"


class Terms(NamedTuple):
    """What the user has set for the whole run."""

    playbook: Playbook = Playbook.SITE
    max_down: int | None = None
    rollback_run: str = ""
    approval: Approval | None = None


class Admitted(NamedTuple):
    plans: Mapping[str, HostPlan]
    """Those of the hosts that the run goes on with."""
    schedule: Schedule
    remarks: list[str]
    """What to say along with the plan."""


def admit(run: Run, terms: Terms) -> Admitted:
    """Note the trouble of each host that may not go on. The agenda has no batches until `start` is called."""
    remarks = _choose_run(run, terms.rollback_run) if terms.playbook is Playbook.ROLLBACK else []
    if terms.playbook is Playbook.REBOOT:
        _resume_reboots(run)
    resumed = _unfinished_maintenance(run) if terms.playbook is Playbook.MAINTAIN else ""
    remarks += _skip_maintained(run, resumed) if resumed else []
    every_plan = run.plans()
    planned = [host for host, plan in every_plan.items() if plan.answer.is_control_plane]
    control_planes = list(dict.fromkeys([*run.scope.get().control_planes, *planned]))
    agenda = Agenda(
        terms.playbook, (), control_planes, terms.max_down or 0, terms.approval is not None, resumed=resumed
    )
    run.agenda.set(agenda)
    _note_the_down(run, every_plan, terms)
    down = policy.down_workers(run, run.noted_troubles())
    left_out = set(down if len(down) <= agenda.max_down else ())
    plans = {host: plan for host, plan in every_plan.items() if host not in left_out}
    planned_batches = schedule(plans, len(left_out))
    if terms.approval:
        differences = approval.differences(terms.approval, plans, len(left_out), terms.max_down or 0)
        for host in differences.keys() - run.noted_troubles().keys():
            run.note_trouble(host, Trouble(Kind.REFUSED, differences[host]))
    return Admitted(plans, planned_batches, remarks)


def start(run: Run, admitted: Admitted) -> None:
    plans = admitted.plans.values()
    has_user_tasks = any(
        each.has_gate or each.soak or each.goes_between_hooks or each.finishes_verdict for each in plans
    )
    run.agenda.set(run.agenda.get()._replace(batches=admitted.schedule.all_batches(), has_user_tasks=has_user_tasks))


def check_batch_by(name: str, plans: Mapping[str, HostPlan]) -> None:
    """Refuse a `kubenode_batch_by` that no node has as a variable or a label.

    A misspelt name would put all zones in one batch.
    """
    workers = [plan for plan in plans.values() if plan.goes_in_batches and plan.answer.status.name]
    if name != DEFAULT_BATCH_BY and len(workers) > 1 and not any(plan.safeguards.zone for plan in plans.values()):
        raise ProvisionError(f"kubenode_batch_by is {name}, which no node has as a variable or a label. Fix the name.")


def _note_the_down(run: Run, plans: Mapping[str, HostPlan], terms: Terms) -> None:
    """Note each host that is down.

    With no `max_down`, a node that is not Ready is changed like any other, since the change may be what fixes it.
    That is what a rollback is for in any case.
    """
    troubles, control_planes = run.noted_troubles(), run.agenda.get().control_planes
    for host in set(run.scope.get().nodes) - plans.keys() - troubles.keys():
        run.note_trouble(host, Trouble(Kind.DROPPED_OUT, "Ansible runs no further task for it."))
    for host, plan in plans.items() if terms.playbook is not Playbook.ROLLBACK else ():
        owed, fault = plan.answer.owed, plan.answer.status.fault
        if fault and owed and owed.was_well and owed.takes_back and owed.fingerprint == plan.answer.fingerprint:
            reason = f"{fault} It has not recovered from the run {owed.takes_back}, whose change it would get again."
            run.note_trouble(host, Trouble(Kind.STILL_UNWELL, reason))
        elif fault and terms.max_down is not None and not (host in control_planes or plan.answer.is_in_maintenance):
            run.note_trouble(host, Trouble(Kind.NOT_READY, fault))


def _choose_run(run: Run, named: str) -> list[str]:
    """Settle which run a rollback takes back, leave the hosts alone that it has not changed, and say so.

    Unless a run is named, each node has planned to take back its own newest.
    """
    plans = run.plans()
    run_id = named or _newest_run(run, plans)
    knowing = {host for host, plan in plans.items() if run_id in (*plan.answer.runs.recorded, plan.answer.runs.newest)}
    unrecorded = [host for host, plan in plans.items() if run_id in plan.answer.runs.unrecorded]
    for host in unrecorded:
        reason = f"Its record of the run {run_id} is missing or damaged. Set its earlier values with site."
        run.note_trouble(host, Trouble(Kind.LEFT_AS_IT_IS, reason))
    if named and plans and not (knowing or unrecorded):
        known = sorted({each for plan in plans.values() for each in plan.answer.runs.recorded}, reverse=True)
        have = f"Their newest runs are {some(known)}." if known else "They have none on record."
        raise ProvisionError(f"kubenode_rollback_run is {named}, which has changed none of these hosts. {have}")
    for host, plan in plans.items():
        answer = plan.answer
        if host not in knowing or not run_id or answer.refusal or answer.obstacle:
            kept = plan.with_nothing_to_do()
        else:
            # Only an earlier rollback of this very run has a verdict that is ours to finish.
            owed = answer.owed if answer.owed and answer.owed.takes_back == run_id else None
            kept = plan._replace(answer=answer._replace(owed=owed if answer.status.is_well else None))
        run.hosts[host] = Host(kept._replace(takes_back=run_id))
        if host in knowing and answer.refusal:
            run.note_trouble(host, Trouble(Kind.REFUSED, answer.refusal))
        elif host in knowing and answer.obstacle:
            run.note_trouble(host, Trouble(Kind.LEFT_AS_IT_IS, answer.obstacle))
    return _about_run(run_id, [plans[host] for host in knowing], plans)


def _newest_run(run: Run, plans: Mapping[str, HostPlan]) -> str:
    """Return the newest run that has changed any chosen host, or refuse if a host that may know a newer one is down."""
    nodes = run.scope.get().nodes
    newest = [plan.answer.runs.newest for plan in plans.values()]
    # A run that has removed all of ours from a node has left no record there.
    stopped = _unfinished_run(plans, Playbook.SITE)
    newest += [stopped.run_id] if stopped and stopped.watched.keys() & set(nodes) else []
    troubles = run.noted_troubles()
    down = [host for host in nodes if host not in plans and (host not in troubles or troubles[host].kind.is_down)]
    if down and any(newest):
        raise ProvisionError(
            f"The newest run cannot be told without {some(down)}. The others' newest is {max(newest)}. "
            "Name the run to take back with -e kubenode_rollback_run=ID."
        )
    return max(newest, default="")


def _unfinished_run(plans: Mapping[str, HostPlan], playbook: Playbook) -> Unfinished | None:
    notes = [plan.answer.unfinished for plan in plans.values() if plan.answer.unfinished]
    return max((each for each in notes if each.playbook == playbook.value), key=lambda each: each.run_id, default=None)


def _about_run(run_id: str, knowing: list[HostPlan], plans: Mapping[str, HostPlan]) -> list[str]:
    if not run_id:
        return ["No host has a change on record to roll back."]
    if any(each.answer.changed or each.answer.refusal or each.answer.obstacle for each in knowing):
        return [f"Taking back the run {run_id}."]
    if any(each.answer.runs.in_effect == run_id and each.answer.warnings for each in knowing):
        return [f"The run {run_id} is still in effect. The warnings say what is not rolled back."]
    lines = [f"Nothing of the run {run_id} is left to roll back on these hosts."]
    earlier = max(plan.answer.runs.in_effect for plan in plans.values())
    if earlier not in ("", run_id):
        lines.append(f"To take back the run {earlier}, which is in effect, add -e kubenode_rollback_run={earlier}")
    return lines


def _resume_reboots(run: Run) -> None:
    """If an earlier run with `kubenode_reboot_all` has stopped, leave out the nodes that it has rebooted."""
    plans = run.plans()
    stopped = _unfinished_run(plans, Playbook.REBOOT)
    answers = [plan.answer for plan in plans.values()]
    if any(
        each.owes_reboot or each.verifies_boot or (each.owed and each.owed.fingerprint == each.fingerprint)
        for each in answers
    ):
        for host, plan in plans.items():
            if plan.answer.has_no_need_to_reboot and (not stopped or host in stopped.fingerprints):
                rebooted = plan.with_nothing_to_do()
                run.hosts[host] = Host(rebooted._replace(answer=rebooted.answer._replace(owed=plan.answer.owed)))


def _unfinished_maintenance(run: Run) -> str:
    """Return the id of the run of `maintain` that has stopped, if it had these very tasks and has left a host to do."""
    plans = run.plans()
    of_lock = run.inherited.get() if run.locks.get().hosts else run.recalled.get()
    stopped = of_lock or _unfinished_run(plans, Playbook.MAINTAIN)
    if not stopped or stopped.playbook != Playbook.MAINTAIN.value:
        return ""
    answers = {host: plan.answer for host, plan in plans.items() if plan.runs_tasks and stopped.fingerprints.get(host)}
    is_same = all(each.fingerprint == stopped.fingerprints[host] for host, each in answers.items())
    has_work_left = any(each.owed or stopped.run_id not in each.finished_runs for each in answers.values())
    return stopped.run_id if is_same and has_work_left else ""


def _skip_maintained(run: Run, run_id: str) -> list[str]:
    """Leave out the hosts on which this run has done the tasks, and name them. A verdict that one owes is finished."""
    answers = {host: plan.answer for host, plan in run.plans().items() if plan.runs_tasks}
    done = [host for host, each in answers.items() if run_id in each.finished_runs and not each.is_in_maintenance]
    for host in done:
        plan, answer = run.hosts[host].plan, answers[host]
        idle = plan.with_nothing_to_do()
        kept = idle.answer._replace(owed=answer.owed, owes_hook=answer.owes_hook, node_name=answer.node_name)
        run.hosts[host] = Host(idle._replace(answer=kept, hooks=kept.hooks_to_run(plan.hooks)))
    return (
        [f"The unfinished run {run_id} has done these tasks on {', '.join(done)}, which this one skips."]
        if done
        else []
    )
