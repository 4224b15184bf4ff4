"""What a change would do, and how several plans become one."""

from __future__ import annotations

import enum
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

from ..host.root import Root
from .actions import Action, in_order
from .changes import Change
from .history import Origin
from .stages import Stage


class Disruption(enum.IntEnum):
    """How much a change can disturb the node's pods. The rollout follows it."""

    NONE = 0
    LABELS = 1
    """A label could go. From here on, nodes are changed in batches."""
    TUNING = 2
    """Pods keep running, on a machine that behaves differently. From here on, a change is proven."""
    RESTART = 3
    """The kubelet or the runtime restarts. From here on, the user's hooks run."""
    DRAIN = 4
    """Pods would be harmed unless the node is drained."""
    REBOOT = 5

    @property
    def needs_batches(self) -> bool:
        return self > Disruption.NONE

    @property
    def needs_hooks(self) -> bool:
        return self >= Disruption.RESTART


class Plan(NamedTuple):
    actions: Sequence[Action] = ()
    disruption: Disruption = Disruption.NONE
    summary: Sequence[Change] = ()
    """Lines that say it better than the actions' own, and stand in for them."""
    warnings: Sequence[str] = ()
    unless_drained: Sequence[str] = ()
    """Refusals that draining the node would lift."""
    drain_reasons: Sequence[str] = ()
    """The changes that call for a drain, in a few words each."""
    needs: Mapping[str, object] = {}
    """What the controller has yet to send, such as a rendered file. Until then the plan can only be shown."""
    waits: Sequence[Callable[[], None]] = ()
    """Each returns once the cluster shows the change. They run after the node's lock is released."""
    origin: Origin = Origin()
    """For the history. It is set on the whole plan, just before that is carried out."""

    def changes(self) -> list[Change]:
        return list(self.summary or [action.change for action in in_order(self.actions) if action.change])

    def diffs(self) -> list[dict[str, str]]:
        return list(filter(None, (action.diff() for action in in_order(self.actions))))

    def leaves(self, root: Root) -> Root:
        """Return the machine at `root` as this plan would leave it."""
        return root.after({path: text for action in self.actions for path, text in action.leaves.items()})


def merged(*plans: Plan) -> Plan:
    """Return one plan that does all of these. Each plan's lines stay together, at its last stage before the proof."""
    return Plan(
        actions=in_order(action for plan in plans for action in plan.actions),
        disruption=max((plan.disruption for plan in plans), default=Disruption.NONE),
        summary=[change for plan in sorted(plans, key=_last_live_stage) for change in plan.changes()],
        warnings=_unique(warning for plan in plans for warning in plan.warnings),
        unless_drained=[refusal for plan in plans for refusal in plan.unless_drained],
        drain_reasons=_unique(reason for plan in plans for reason in plan.drain_reasons),
        needs={name: need for plan in plans for name, need in plan.needs.items()},
        waits=[wait for plan in plans for wait in plan.waits],
    )


def _last_live_stage(plan: Plan) -> Stage:
    stages = [action.stage for action in plan.actions]
    return max((stage for stage in stages if stage < Stage.PROOF), default=min(stages, default=Stage.CONFIG))


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
