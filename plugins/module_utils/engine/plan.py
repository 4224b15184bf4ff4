"""What a part would do, and how the parts' plans become one."""

from __future__ import annotations

import enum
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

from ..host.errors import ProvisionError
from ..host.root import Root
from .actions import Action
from .changes import Change, LabelChanges


class Disruption(enum.IntEnum):
    """How much a change can disturb the node's pods. The rollout follows it."""

    NONE = 0
    LABELS = 1
    """A label could go. From here on, nodes are changed in batches."""
    TUNING = 2
    """Pods keep running, on a machine that behaves differently."""
    RESTART = 3
    """The kubelet restarts. From here on, the user's hooks run."""
    DRAIN = 4
    """Pods would be harmed unless the node is drained."""

    @property
    def needs_batches(self) -> bool:
        return self > Disruption.NONE

    @property
    def needs_hooks(self) -> bool:
        return self >= Disruption.RESTART


class Restart(NamedTuple):
    """A part's request. However many parts ask, the service restarts once."""

    service: str
    reason: str
    plan: Callable[[Root, str], Plan]
    """Plans the restart, from the machine as all the parts leave it and all their reasons."""


class Report(NamedTuple):
    proven: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Plan(NamedTuple):
    actions: Sequence[Action] = ()
    restarts: Sequence[Restart] = ()
    disruption: Disruption = Disruption.NONE
    summary: Sequence[Change] = ()
    """Lines that say it better than the actions' own, and stand in for them."""
    labels: LabelChanges = LabelChanges()
    warnings: Sequence[str] = ()
    unless_drained: Sequence[str] = ()
    """Refusals that draining the node would lift."""
    needs: Mapping[str, object] = {}
    """What the controller has yet to send, such as a rendered file. Until then the plan can only be shown."""
    reports: Sequence[Callable[[], Report]] = ()
    """Each says what was checked, once the plan has been carried out."""
    waits: Sequence[Callable[[], None]] = ()
    """Each returns once the cluster shows the change. They run after the node's lock is released."""

    def changes(self) -> list[Change]:
        return list(self.summary or [action.change for action in self.actions if action.change])

    def diffs(self) -> list[dict[str, str]]:
        in_order = sorted(self.actions, key=lambda action: action.is_final)
        return list(filter(None, [*(action.diff() for action in in_order), self.labels.diff()]))


class Draft:
    """Plans that are made one after the other, each on the machine as the earlier ones leave it."""

    def __init__(self, now: Root) -> None:
        self.future = now
        self.plans: dict[str, Plan] = {}

    def actions(self) -> list[Action]:
        return [action for plan in self.plans.values() for action in plan.actions]

    def acts(self, name: str) -> bool:
        plan = self.plans.get(name, Plan())
        return bool(plan.actions or plan.restarts)

    def add(self, name: str, plan: Plan) -> None:
        self.plans[name] = plan
        for action in plan.actions:
            self.future = self.future.after(action.leaves)

    def add_parts(self, parts: Mapping[str, Callable[[Root], Plan]]) -> None:
        """A part that refuses does not hide the refusal of the next."""
        refusals = []
        for name, make_plan in parts.items():
            try:
                self.add(name, make_plan(self.future))
            except ProvisionError as error:
                refusals.append(str(error))
        if refusals:
            raise ProvisionError("\n".join(_unique(refusals)))

    def add_restarts(self) -> None:
        """Plan one restart of each service that was asked for, under the service's name."""
        requests: dict[str, list[Restart]] = {}
        for plan in self.plans.values():
            for request in plan.restarts:
                requests.setdefault(request.service, []).append(request)
        for service, asked in requests.items():
            reasons = "; ".join(_unique(request.reason for request in asked))
            self.add(service, asked[0].plan(self.future, reasons))

    def merged(self, order: Sequence[str]) -> Plan:
        """Return one plan, with the named plans in that order and after any others."""
        names = [name for name in self.plans if name not in order] + [name for name in order if name in self.plans]
        plans = [self.plans[name] for name in names]
        return Plan(
            actions=[action for plan in plans for action in plan.actions],
            restarts=[request for plan in plans for request in plan.restarts],
            disruption=max((plan.disruption for plan in plans), default=Disruption.NONE),
            summary=[change for plan in plans for change in plan.changes()],
            labels=LabelChanges(
                gained={name: value for plan in plans for name, value in plan.labels.gained.items()},
                lost={name: value for plan in plans for name, value in plan.labels.lost.items()},
            ),
            warnings=_unique(warning for plan in plans for warning in plan.warnings),
            unless_drained=[refusal for plan in plans for refusal in plan.unless_drained],
            needs={name: need for plan in plans for name, need in plan.needs.items()},
            reports=[report for plan in plans for report in plan.reports],
            waits=[wait for plan in plans for wait in plan.waits],
        )


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
