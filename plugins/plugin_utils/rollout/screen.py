"""The plan and the summary, as lines for the playbook's output."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from ...module_utils.api import kinds
from ...module_utils.api.prefix import short_name
from ...module_utils.host.errors import some
from ...module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from .review import Review, counted, hosts_of_each
from .rollout import Kind, Outcome, Rollout, State, Trouble
from .schedule import HostPlan, Schedule

NOTHING = "Nothing to change."
_WIDTH = 110
_FLAG = "cpu-cpuid."
_STOPPED_IN = {
    State.NOT_BEGUN: "FAILED before its change began",
    State.BEFORE_HOOK: f"FAILED or lost in {BEFORE_HOOK}, and not changed",
    State.AFTER_HOOK: f"FAILED or lost in {AFTER_HOOK}",
    State.FAILED: "FAILED",
}
_STILL_OWED = f"It may still be cordoned. The next run runs {AFTER_HOOK}, even if it has nothing else to do."


def plan(review: Review) -> list[str]:
    if not review.sections:
        return [NOTHING]
    lines = [f"{review.headline()}: {order(review.schedule)}."]
    for section in review.sections:
        lines.append(f"{_named(section.hosts, review.nodes)}:")
        lines += [f"  {change.line()}" for change in section.changes]
        lines += _label_lines("labels lost", section.lost)
        lines += _label_lines("labels gained", section.gained)
        lines += [f"  {note}" for note in section.notes]
    return lines


def warnings(hosts_of: Mapping[str, Sequence[str]], nodes: Sequence[str]) -> list[str]:
    return [f"{_named(hosts, nodes)}: {warning}" for warning, hosts in hosts_of.items()]


def order(schedule: Schedule) -> str:
    stages = ["1 worker"] if schedule.first else []
    if schedule.control_planes:
        stages.append(f"{counted(len(schedule.control_planes), 'control plane')} one at a time")
    if schedule.batches:
        count = sum(map(len, schedule.batches))
        stages.append(f"{count} in {counted(len(schedule.batches), 'batch', 'batches')}")
    if schedule.at_once:
        stages.append(f"{len(schedule.at_once)} at once")
    return ", then ".join(stages)


def troubles(rollout: Rollout) -> list[str]:
    """Return the lines that tell each host's trouble. A trouble that many hosts share is shown once."""
    found, nodes = rollout.troubles(), rollout.nodes()
    lines = []
    shared: dict[Trouble, list[str]] = hosts_of_each({host: [found[host]] for host in nodes if host in found})
    for trouble, hosts in shared.items():
        first, *others = trouble.reason.splitlines() or [""]
        lines += [f"{trouble.kind.value}:", f"  {_named(hosts, nodes)}: {first}", *(f"    {each}" for each in others)]
    return lines


def turn(rollout: Rollout, number: int, seconds: int) -> str:
    """Say which batch begins, and what it will wait for."""
    batch = rollout.batches[number]
    plan = rollout.plan_of(batch[0])
    waits = [f"for the {counted(sum(map(len, rollout.batches[:number])), 'node')} so far to be well"] * bool(number)
    waits += ["for the other control planes and etcd"] * plan.answer.is_control_plane
    waits += ["for kubenode_gate"] * plan.has_gate
    before = f" It waits {', and '.join(waits)}." if waits else ""
    after = f" Afterwards, Nodes and pods have {seconds} s to be ready again." * plan.answer.standing.is_well
    return f"Batch {number + 1} of {len(rollout.batches)}: {some(batch)}.{before}{after}"


def summary(rollout: Rollout, back: Rollout) -> tuple[list[str], list[str]]:
    """Return what happened where, and the warnings that the plan did not have. Like stories share their lines."""
    casualties = set(rollout.casualties())
    going_back = set(rollout.going_back())
    stories = {}
    new_warnings = {}
    for host in (host for batch in rollout.batches for host in batch):
        planned = rollout.plan_of(host)
        outcome = rollout.outcome_of(host)
        stories[host] = _stories(planned, outcome, host in casualties)
        if host in going_back:
            stories[host].append(_story_of_going_back(back, host))
        said = outcome.answer.warnings if outcome.answer else ()
        new_warnings[host] = [warning for warning in said if warning not in planned.answer.warnings]
    lines = []
    for (title, *details), hosts in hosts_of_each(stories).items():
        lines += [f"{title}: {some(hosts)}", *(f"  {detail}" for detail in details)]
    return [*lines, *troubles(rollout)], warnings(hosts_of_each(new_warnings), rollout.nodes())


def counts(rollout: Rollout, back: Rollout, plans: Mapping[str, HostPlan]) -> dict[str, int]:
    """Return the numbers of hosts for `set_stats`."""
    down = {host for host, each in rollout.troubles().items() if each.kind in (Kind.UNREACHABLE, Kind.NOT_READY)}
    rolled_back = {host for host in rollout.going_back() if _has_changed(back, host)}
    return {
        "kubenode_nodes": len(rollout.nodes()),
        "kubenode_to_change": sum(plan.has_work for plan in plans.values()),
        "kubenode_changed": len(
            {host for batch in rollout.batches for host in batch if _has_changed(rollout, host)} - rolled_back
        ),
        "kubenode_rolled_back": len(rolled_back),
        "kubenode_failed": len({*rollout.troubles(), *rollout.casualties()} - down),
        "kubenode_down": len(down),
    }


def _has_changed(rollout: Rollout, host: str) -> bool:
    answer = rollout.outcome_of(host).answer
    return bool(answer and answer.changed)


def _story_of_going_back(back: Rollout, host: str) -> tuple[str, ...]:
    outcome, trouble = back.outcome_of(host), back.troubles().get(host)
    staying = back.plan_of(host).answer.warnings
    if outcome.answer and outcome.answer.changed:
        return ("Rolled back", *outcome.answer.proven, *staying, *([trouble.reason] if trouble else []))
    return ("NOT rolled back", *staying, *outcome.error.splitlines(), *(trouble.reason.splitlines() if trouble else []))


def _stories(planned: HostPlan, outcome: Outcome, is_casualty: bool) -> list[tuple[str, ...]]:
    stories: list[tuple[str, ...]] = []
    if outcome.answer and outcome.answer.changed:
        unplanned = [change for change in outcome.answer.changes if change not in planned.answer.changes]
        stories.append(("Changed", *(f"Not in the plan: {each.line()}" for each in unplanned), *outcome.answer.proven))
    elif outcome.state is State.DONE:
        stories.append(("Done, with no change",))
    if is_casualty:
        owed = [_STILL_OWED] if AFTER_HOOK in planned.hooks else []
        stories.append((_STOPPED_IN[outcome.state], *outcome.error.splitlines(), *owed))
    elif outcome.state is State.NOT_BEGUN:
        stories.append(("Not changed, because the rollout stopped",))
    return stories


def _named(hosts: Sequence[str], nodes: Sequence[str]) -> str:
    return f"All {len(nodes)} nodes" if len(hosts) == len(nodes) > 1 else some(hosts)


def _label_lines(title: str, labels: Mapping[str, str]) -> list[str]:
    """Return a title and its labels, wrapped for the console.

    Names are short, as in a label file. A CPU has dozens of flags, and they come last, in one bracket.
    """
    short = {short_name(name): value for name, value in labels.items()}
    flags = [name for name, value in short.items() if name.startswith(_FLAG) and value == "true"]
    words = [kinds.pair(name, value) for name, value in short.items() if len(flags) < 2 or name not in flags]
    if len(flags) >= 2:
        words.append(f"{_FLAG}{{{', '.join(name.removeprefix(_FLAG) for name in flags)}}}=true")
    if not words:
        return []
    text = f"{title}: {', '.join(words)}"
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
