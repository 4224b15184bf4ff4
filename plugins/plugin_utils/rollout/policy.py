"""From the state of a run to what happens next. Nothing here changes that state, or talks to a node."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .state import Agenda, Host, Kind, Phase, Playbook, Run, Trouble


class Step(enum.Enum):
    CHECK = "check"
    GATE = "gate"
    CHANGE = "change"
    RUN_TASKS = "run_tasks"
    SOAK = "soak"
    CONFIRM = "confirm"
    REVERT = "revert"
    STOP = "stop"


class Purpose(enum.Enum):
    """Why a host's check connects to a host."""

    OWN = "own"
    CHANGED = "changed"
    LEFT_BY_EARLIER_RUN = "left"
    CONTROL_PLANE = "control plane"


class Visit(NamedTuple):
    host: str
    purpose: Purpose


_STEPS = {
    Phase.CHECK: Step.CHECK,
    Phase.GATE_BEFORE: Step.GATE,
    Phase.CHANGE: Step.CHANGE,
    Phase.SOAK: Step.SOAK,
    Phase.GATE_AFTER: Step.GATE,
    Phase.CONFIRM: Step.CONFIRM,
}
_STUCK_IN = {
    Phase.GATE_BEFORE: Kind.GATE_BEFORE,
    Phase.HOOK_BEFORE: Kind.HOOK_BEFORE,
    Phase.TASKS: Kind.TASKS,
    Phase.HOOK_AFTER: Kind.HOOK_AFTER,
    Phase.GATE_AFTER: Kind.GATE_AFTER,
}
_OF_THE_USER = (Phase.HOOK_BEFORE, Phase.TASKS, Phase.HOOK_AFTER)
IN_A_CHANGE = (Kind.HOOK_BEFORE, Kind.TASKS, Kind.FAILED, Kind.HOOK_AFTER)
_GATES = (Phase.GATE_BEFORE, Phase.GATE_AFTER)
_SHOWN_ABOVE = "It has not come to the end of its tasks. Any that has failed is shown above."


def must_plan_again(run: Run) -> bool:
    return run.locks.get().is_plan_stale and not run.obstacle.get()


def next_step(run: Run, host: str) -> Step:
    """Return what is due for a host. All hosts of a batch finish one step before any is asked for the next."""
    state = run.hosts[host]
    if state.phase in _OF_THE_USER or (run.at_gate[host] and not state.revert):
        return Step.RUN_TASKS
    if run.obstacle.get() or run.agenda.get().number_of_batch(host) != run.open_batch.get():
        return Step.STOP
    if state.revert:
        return _STEPS.get(state.phase, Step.STOP)
    # A host that is still at the gate once the others have left it has failed there.
    has_failed_gate = state.phase not in _GATES and bool(run.at_gate.hosts())
    if has_failed_gate or run.noted_trouble(host) or _halts(run, run.noted_troubles(), lets_batch_finish=True):
        return Step.REVERT if run_to_take_back(run, host) else Step.STOP
    return _STEPS.get(state.phase, Step.STOP)


def phase_after(state: Host, finished: Phase) -> Phase:
    """Return the phase that follows for a host."""
    plan = state.current_plan
    is_judged = not state.revert
    change = {Phase.CHANGE: plan.has_work}
    checks = {
        Phase.SOAK: is_judged and bool(plan.soak or plan.finishes_verdict),
        Phase.GATE_AFTER: is_judged and plan.has_gate,
        Phase.CONFIRM: is_judged and plan.has_gate,
    }
    route = {
        Phase.CHECK: True,
        Phase.GATE_BEFORE: is_judged and plan.has_gate and plan.disrupts,
        **({**checks, **change} if is_judged and plan.changes_after_verdict else {**change, **checks}),
        Phase.DONE: True,
    }
    later = list(route)[list(route).index(finished) + 1 :]
    return next(phase for phase in later if route[phase])


def visits(run: Run, host: str) -> list[Visit]:
    """Return the hosts to connect to in a host's check. There is at least one, and the last ends the check."""
    state, agenda = run.hosts[host], run.agenda.get()
    has_lease = bool(run.locks.get().lease)
    earlier = []
    if state.plan.disrupts and not state.revert:
        earlier = [Visit(each, Purpose.LEFT_BY_EARLIER_RUN) for each in _share(agenda, host, _inherited(run, host))]
        earlier += [] if has_lease else [Visit(each, Purpose.CHANGED) for each in to_recheck(run, host)]
    if checks_quorum(state):
        others = [Visit(each, Purpose.CONTROL_PLANE) for each in agenda.control_planes if each != host]
        return [*earlier, Visit(host, Purpose.OWN), *others]
    return [*earlier, Visit(host, Purpose.OWN)] if has_lease or not earlier else earlier


def checks_quorum(state: Host) -> bool:
    """Return whether a host may be changed only while the other control planes and members of etcd are well.

    One that goes back right after its change has only just passed that check.
    """
    is_unchecked = state.plan.finishes_verdict if state.revert else True
    return state.plan.answer.is_control_plane and state.current_plan.disrupts and is_unchecked


def to_recheck(run: Run, host: str) -> list[str]:
    """Return this host's share of the nodes that were changed before its batch, and have to be well still.

    The API server is asked about them all. With no Lease each costs a module run, so then it is only the very first,
    on which a slow fault shows first, and the batch before.
    """
    agenda = run.agenda.get()
    earlier = agenda.batches[: agenda.number_of_batch(host)]
    hosts = [each for batch in earlier for each in batch] if run.locks.get().lease else recent(earlier)
    return [each for each in _share(agenda, host, hosts) if was_well(run.hosts[each])]


def recent(batches: Sequence[Sequence[str]]) -> list[str]:
    """Return the first host of these batches, and those of the last."""
    return list(dict.fromkeys([batches[0][0], *batches[-1]])) if batches else []


def was_well(state: Host) -> bool:
    """Return whether a node was well before its change, so that it has to be well afterwards."""
    owed = state.plan.answer.owed
    if owed and state.plan.finishes_verdict:
        return owed.was_well
    return state.plan.disrupts and (state.made or state.plan.answer).status.is_well


def troubles(run: Run) -> dict[str, Trouble]:
    """Return every host's trouble. Ask only between batches: a host that has not finished its own has failed in it."""
    found = run.noted_troubles()
    number = run.open_batch.get()
    states = {host: run.hosts[host] for host in (run.agenda.get().batches[number] if number >= 0 else ())}
    for host in states:
        if trouble := stuck_in_tasks(run, host):
            found.setdefault(host, trouble)
    if not (run.obstacle.get() or _halts(run, found, lets_batch_finish=True)):
        unfinished = (host for host, state in states.items() if state.phase is not Phase.DONE)
        found = {**dict.fromkeys(unfinished, Trouble(Kind.FAILED, _SHOWN_ABOVE, may_have_changed=True)), **found}
    return found


def trouble_of(run: Run, host: str) -> Trouble | None:
    """Return one host's trouble. Ask only between batches."""
    return run.noted_trouble(host) or stuck_in_tasks(run, host) or troubles(run).get(host)


def stuck_in_tasks(run: Run, host: str) -> Trouble | None:
    """Return the trouble of a host that has not come out of the user's gate, hook or tasks."""
    state = run.hosts[host]
    if state.revert or not (state.phase in _OF_THE_USER or run.at_gate[host]):
        return None
    return Trouble(_STUCK_IN[state.phase], _SHOWN_ABOVE)


def has_stopped(run: Run) -> bool:
    """Return whether no further batch may begin. Ask only between batches."""
    return bool(run.obstacle.get()) or _halts(run, troubles(run), lets_batch_finish=False)


def run_to_take_back(run: Run, host: str) -> str:
    """Return the run whose change a host has to take back because its batch has failed, or an empty text."""
    agenda, state = run.agenda.get(), run.hosts[host]
    number = run.open_batch.get()
    if agenda.playbook is not Playbook.SITE or agenda.number_of_batch(host) != number:
        return ""
    kinds = {each.kind for each in run.noted_troubles().values()}
    is_at_gate_after = any(run.hosts[each].phase is not Phase.GATE_BEFORE for each in run.at_gate.hosts()[:1])
    if not (is_at_gate_after or kinds & {Kind.GATE_AFTER, Kind.UNWELL}):
        return ""
    owed = state.plan.answer.owed
    if owed and state.plan.finishes_verdict:
        return "" if owed.takes_back else owed.run_id
    return run.id.get() if state.has_changed else ""


def going_back(run: Run) -> list[str]:
    number = run.open_batch.get()
    batch = run.agenda.get().batches[number] if number >= 0 and not run.obstacle.get() else ()
    return [host for host in batch if run_to_take_back(run, host)]


def down_workers(run: Run, found: Mapping[str, Trouble]) -> list[str]:
    control_planes = run.agenda.get().control_planes if found else ()
    return [host for host, each in found.items() if each.kind.is_down and host not in control_planes]


def reporter(run: Run) -> str | None:
    """Return the host on which to sum up, or None if there is nothing to say.

    Ansible ends the playbook once every host of a play has failed. So it is a host that fails if the run has stopped,
    and otherwise one that is well.
    """
    found, agenda = troubles(run), run.agenda.get()
    if not (found or agenda.batches or run.obstacle.get() or run.locks.get().holder):
        return None
    # Ansible runs no task for a host that has failed in an earlier play.
    left = (host for host in run.scope.get().nodes if host not in found or found[host].kind is not Kind.DROPPED_OUT)
    is_ending = has_stopped(run)
    return min(left, key=lambda host: (host in found) != is_ending, default=None)


def _halts(run: Run, found: Mapping[str, Trouble], lets_batch_finish: bool) -> bool:
    """Return whether these troubles let no further change begin.

    A change or a hook that fails is no verdict on the others, so the rest of its own batch may finish.
    """
    harmless = {Kind.LEFT_AS_IT_IS, *(IN_A_CHANGE if lets_batch_finish else ())}
    down = down_workers(run, found)
    serious = [host for host, each in found.items() if each.kind not in harmless]
    return len(serious) > len(down) or (bool(down) and len(down) > run.agenda.get().max_down)


def _inherited(run: Run, host: str) -> list[str]:
    """Return the hosts that an unfinished run has left to be checked before the first new change.

    One that this run changes is exempt, since the change may mend it. Not so if it gets the very change again that it
    has had, and owes no verdict. A rollback checks none: it is the way out.
    """
    agenda, unfinished = run.agenda.get(), run.inherited.get()
    if not unfinished or agenda.playbook is Playbook.ROLLBACK:
        return []
    before = agenda.batches[: agenda.number_of_batch(host)]
    if before and run.hosts[before[-1][0]].plan.disrupts:
        return []

    def is_exempt(each: str) -> bool:
        plan = run.hosts[each].plan
        is_again = (
            unfinished.run_id in plan.answer.runs.recorded
            and unfinished.fingerprints.get(each) == plan.answer.fingerprint
        )
        return plan.finishes_verdict or (plan.disrupts and (bool(plan.answer.owed) or not is_again))

    return [each for each in unfinished.watched if not is_exempt(each)]


def _share(agenda: Agenda, host: str, hosts: Sequence[str]) -> Sequence[str]:
    """Return those of `hosts` that fall to this host when its batch shares them out."""
    batch = agenda.batches[agenda.number_of_batch(host)]
    return hosts[batch.index(host) :: len(batch)]
