"""A fleet's plans, arranged for a person to review: each change once, under the hosts that get it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ....module_utils.engine.changes import Change
from ....module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from ..host_plan import HostPlan
from ..schedule import Schedule

T = TypeVar("T", bound=Hashable)
_RUNS = {BEFORE_HOOK: f"first runs {BEFORE_HOOK}", AFTER_HOOK: f"then runs {AFTER_HOOK}"}


class LabelChange(NamedTuple):
    name: str
    value: str
    is_gained: bool


class Section(NamedTuple):
    hosts: Sequence[str]
    changes: Sequence[Change]
    lost: Mapping[str, str]
    gained: Mapping[str, str]
    notes: Sequence[str]
    first_notes: Sequence[str]
    """Those that tell of what comes before the changes."""


class Review(NamedTuple):
    nodes: Sequence[str]
    sections: Sequence[Section]
    """Those with the most hosts come first. A host is in every section that concerns it."""
    warnings: Mapping[str, Sequence[str]]
    """The hosts of each warning."""
    schedule: Schedule

    def headline(self) -> str:
        count = sum(map(len, self.schedule._replace(finishing=()).all_batches()))
        return f"{count} of {counted(len(self.nodes), 'node')} to change"


def review(plans: Mapping[str, HostPlan], schedule: Schedule) -> Review:
    shared: dict[tuple[str, ...], list[Change | LabelChange | str]] = {}
    for item, hosts in hosts_of_each({host: _items(plan) for host, plan in plans.items()}).items():
        shared.setdefault(tuple(hosts), []).append(item)
    sections = [_section(hosts, items) for hosts, items in shared.items()]
    warnings = hosts_of_each({host: plan.answer.warnings for host, plan in plans.items()})
    return Review(list(plans), sorted(sections, key=lambda section: -len(section.hosts)), warnings, schedule)


def hosts_of_each(items: Mapping[str, Iterable[T]]) -> dict[T, list[str]]:
    hosts: dict[T, list[str]] = {}
    for host, own in items.items():
        for item in dict.fromkeys(own):
            hosts.setdefault(item, []).append(host)
    return hosts


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def _items(plan: HostPlan) -> list[Change | LabelChange | str]:
    answer = plan.answer
    items: list[Change | LabelChange | str] = list(answer.changes)
    items += [LabelChange(name, value, is_gained=False) for name, value in answer.labels.lost.items()]
    items += [LabelChange(name, value, is_gained=True) for name, value in answer.labels.gained.items()]
    if answer.disruption.needs_hooks and plan.hooks:
        items += [_RUNS[hook] for hook in plan.hooks]
    elif plan.hooks:
        items.append(f"runs {plan.hooks[0]}, which an earlier run did not finish")
    elif answer.owes_hook:
        items.append("may still be cordoned: an earlier run did not finish kubelet_after_restart, which is now unset")
    if answer.owed and plan.finishes_verdict:
        items.append(f"has yet to pass the checks after its change by the run {answer.owed.run_id}")
    elif plan.has_gate:
        items.append("has to pass kubenode_gate before and after")
    if answer.waits:
        items.append("waits for the Node to show the label files")
    return items


def _section(hosts: Sequence[str], items: list[Change | LabelChange | str]) -> Section:
    labels = sorted(item for item in items if isinstance(item, LabelChange))
    return Section(
        hosts,
        changes=[item for item in items if isinstance(item, Change)],
        lost={label.name: label.value for label in labels if not label.is_gained},
        gained={label.name: label.value for label in labels if label.is_gained},
        notes=[item for item in items if isinstance(item, str) and item != _RUNS[BEFORE_HOOK]],
        first_notes=[_RUNS[BEFORE_HOOK]] if _RUNS[BEFORE_HOOK] in items else [],
    )
