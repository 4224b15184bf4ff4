"""The plan and each batch's heading, as lines for the playbook's output."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from ....module_utils.api import kinds
from ....module_utils.api.prefix import short_name
from ....module_utils.host.errors import some
from ..schedule import Schedule
from ..state import Run
from .review import Review, counted

NOTHING = "Nothing to change."
_WIDTH = 110
_FLAG = "cpu-cpuid."


def plan(review: Review) -> list[str]:
    if not review.sections:
        return [NOTHING]
    lines = [f"{review.headline()}: {order(review.schedule)}."]
    for section in review.sections:
        lines.append(f"{named(section.hosts, review.nodes)}:")
        lines += [f"  {note}" for note in section.first_notes]
        lines += [f"  {change.line()}" for change in section.changes]
        lines += _label_lines("labels lost", section.lost)
        lines += _label_lines("labels gained", section.gained)
        lines += [f"  {note}" for note in section.notes]
    return lines


def warnings(hosts_of: Mapping[str, Sequence[str]], nodes: Sequence[str]) -> list[str]:
    return [f"{named(hosts, nodes)}: {warning}" for warning, hosts in hosts_of.items()]


def order(schedule: Schedule) -> str:
    owing = sum(map(len, schedule.finishing))
    stages = [f"{some(schedule.resumed)}, where an earlier run has stopped"] if schedule.resumed else []
    stages += [f"the checks that are owed for {counted(owing, 'node')}"] if owing else []
    stages += ["1 worker"] if schedule.first else []
    if schedule.control_planes:
        stages.append(f"{counted(len(schedule.control_planes), 'control plane')} one at a time")
    if schedule.batches:
        count = sum(map(len, schedule.batches))
        stages.append(f"{count} in {counted(len(schedule.batches), 'batch', 'batches')}")
    if schedule.at_once:
        stages.append(f"{len(schedule.at_once)} at once")
    return ", then ".join(stages)


def batch(run: Run) -> str:
    """Say which batch begins, and what it will wait for."""
    batches, number = run.agenda.get().batches, run.open_batch.get()
    plan = run.hosts[batches[number][0]].plan
    waits = ["for the nodes so far to be well"] * bool(number and plan.disrupts)
    waits += ["for the other control planes and etcd"] * (plan.answer.is_control_plane and plan.disrupts)
    waits += ["for kubenode_gate"] * plan.has_gate
    before = f" It waits {', and '.join(waits)}." if waits else ""
    is_watched = plan.disrupts and plan.answer.status.is_well
    after = f" Afterwards, Nodes and pods have {plan.verify_timeout} s to be ready again." * is_watched
    return f"Run {run.id.get()}, batch {number + 1} of {len(batches)}: {some(batches[number])}.{before}{after}"


def named(hosts: Sequence[str], nodes: Sequence[str]) -> str:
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
