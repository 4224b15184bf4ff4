"""What has happened where, and what to do next."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils.host.errors import some
from ....module_utils.run.hooks import AFTER_HOOK
from .. import continuity, policy
from ..state import Host, Kind, Phase, Playbook, Revert, Run, Trouble
from . import screen
from .review import counted, hosts_of_each

_STILL_OWED = f"It may still be cordoned. The next run runs {AFTER_HOOK}, even if it has nothing else to do."
_VERDICT_OWED = "The next run first finishes its soak, its gate and its health check."
_STAYS_CORDONED = "A node that has not passed the proof stays cordoned."
_AT_A_GATE = (Kind.GATE_BEFORE, Kind.GATE_AFTER)
Story = tuple[str, ...]
"""A title, and lines that say more."""


def lines(run: Run, rollback_command: str) -> list[str]:
    """Return the summary. Like stories share their lines. `rollback_command` lacks only the id of the run."""
    states, troubles = _states(run), policy.troubles(run)
    stories = {host: _stories(state, troubles.get(host)) for host, state in states.items()}
    told = []
    for (title, *details), hosts in hosts_of_each(stories).items():
        told += [f"{title}: {some(hosts)}", *(f"  {detail}" for detail in details)]
    others = {host: each for host, each in troubles.items() if each.kind not in policy.IN_A_CHANGE}
    return [*told, *_troubles(run, others), *run.obstacle.get().splitlines(), *_advice(run, rollback_command)]


def warnings(run: Run) -> list[str]:
    """Return the warnings that the plan did not have."""
    new = {
        host: [each for each in state.made.warnings if each not in state.plan.answer.warnings]
        for host, state in _states(run).items()
        if state.made
    }
    return screen.warnings(hosts_of_each(new), run.scope.get().nodes)


def counts(run: Run) -> dict[str, int]:
    """Return the numbers of hosts for `set_stats`."""
    states, troubles = _states(run), policy.troubles(run)
    down = {host for host, each in troubles.items() if each.kind.is_down}
    rolled_back = {host for host, state in states.items() if _is_rolled_back(state)}
    return {
        "kubenode_nodes": len(run.scope.get().nodes),
        "kubenode_to_change": sum(plan.has_work for plan in run.plans().values()),
        "kubenode_changed": len({host for host, state in states.items() if state.has_changed} - rolled_back),
        "kubenode_rolled_back": len(rolled_back),
        "kubenode_failed": len(troubles.keys() - down),
        "kubenode_down": len(down),
    }


def _states(run: Run) -> dict[str, Host]:
    return {host: run.hosts[host] for batch in run.agenda.get().batches for host in batch}


def _is_rolled_back(state: Host) -> bool:
    return bool(state.revert and state.revert.made and state.revert.made.changed)


def _stories(state: Host, trouble: Trouble | None) -> list[Story]:
    planned, made = state.plan.answer, state.made
    is_done = state.phase is Phase.DONE and not state.revert
    stories: list[Story] = []
    if made and made.changed:
        expected = {change.compared() for change in planned.changes}
        unplanned = [f"Not in the plan: {each.line()}" for each in made.changes if each.compared() not in expected]
        is_owed = state.plan.disrupts and not (is_done or state.revert)
        stories.append(("Changed", *unplanned, *made.proven, *([_VERDICT_OWED] if is_owed else [])))
    elif state.plan.finishes_verdict and is_done:
        stories.append(("Passed the checks that an earlier run had left",))
    elif made and is_done:
        stories.append(("Done, with no change",))
    if trouble and trouble.kind in policy.IN_A_CHANGE:
        owed = [_STILL_OWED] if AFTER_HOOK in state.plan.hooks else []
        owed += [_STAYS_CORDONED] if state.prepared and not made else []
        stories.append((trouble.kind.value, *trouble.reason.splitlines(), *owed))
    if state.revert:
        stories.append(_story_of_revert(state.revert, state.phase))
    return stories or [("Not changed, because the rollout stopped",)]


def _story_of_revert(revert: Revert, phase: Phase) -> Story:
    details = [*revert.plan.answer.warnings, *revert.fault.splitlines()]
    if phase in (Phase.HOOK_BEFORE, Phase.HOOK_AFTER):
        details += ["A hook of yours has failed, as shown above.", _STILL_OWED]
    if revert.made and revert.made.changed:
        return ("Rolled back", *revert.made.proven, *details)
    has_nothing = phase is Phase.DONE and not details
    return ("NOT rolled back", *(["The run has left no earlier values on it to go back to."] * has_nothing), *details)


def _troubles(run: Run, found: Mapping[str, Trouble]) -> list[str]:
    """Return the lines that tell each host's trouble. A trouble that many hosts share is shown once."""
    nodes = run.scope.get().nodes
    in_order = [*(host for host in nodes if host in found), *sorted(found.keys() - set(nodes))]
    told = []
    for trouble, hosts in hosts_of_each({host: [found[host]] for host in in_order}).items():
        first, *more = trouble.reason.splitlines() or [""]
        told += [
            f"{trouble.kind.value}:",
            f"  {screen.named(hosts, nodes)}: {first}",
            *(f"    {each}" for each in more),
        ]
    return told


def _advice(run: Run, rollback_command: str) -> list[str]:
    agenda, run_id, has_stopped = run.agenda.get(), run.id.get(), policy.has_stopped(run)
    down = len(policy.down_workers(run, policy.troubles(run)))
    told = []
    if down > agenda.max_down:
        told.append(f"To go on without {counted(down, 'worker')}, set kubenode_max_down to {down}.")
    elif down:
        told.append(f"kubenode_max_down lets the run go on without {counted(down, 'worker')}.")
    if not run_id:
        return [*told, "Nothing was changed." + " Mend what is named above, and run again." * has_stopped]
    if not has_stopped:
        return [*told, f"The run {run_id} has finished."]
    told.append(f"The run {run_id} has stopped. To go on, mend what is named above, and run again.")
    if any(state.prepared for state in _states(run).values()):
        told.append("Your tasks are not undone. The next run begins where this one has stopped.")
    if agenda.playbook is Playbook.ROLLBACK and any(each.kind in _AT_A_GATE for each in policy.troubles(run).values()):
        told.append("""To roll back without your gate, add -e '{"kubenode_gate": null}'.""")
    in_effect = [
        run_id == state.plan.answer.runs.in_effect or state.has_changed
        for state in map(run.hosts.__getitem__, run.hosts.hosts())
        if not _is_rolled_back(state)
    ]
    may_be_kept = any(each.may_have_changed for each in policy.troubles(run).values())
    if agenda.playbook is Playbook.SITE and (any(in_effect) or may_be_kept or continuity.began_on_other_hosts(run)):
        told += ["To take back what it has changed:", f"  {rollback_command}{run_id}"]
    return told
