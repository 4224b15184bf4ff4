"""One run of `site`: every node is planned, and then those with a change go through it in batches."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils.engine.plan import Disruption
from ...module_utils.host.errors import ProvisionError
from ...module_utils.run.answer import Answer
from . import batches
from .ledger import Ledger


class HostPlan(NamedTuple):
    answer: Answer
    hooks: Sequence[str] = ()
    """The hooks that are to run."""
    serial: Sequence[str] = ()
    has_settings: bool = True
    """Whether the host has any variable that says what it is to be like."""

    @property
    def has_work(self) -> bool:
        return self.answer.changed or self.answer.waits or self.answer.owes_hook

    @property
    def goes_between_hooks(self) -> bool:
        """A note that a hook is owed has to be cleared even if the hook is no longer set."""
        return bool(self.hooks) or self.answer.owes_hook


class Schedule(NamedTuple):
    control_planes: Sequence[str] = ()
    batches: Sequence[Sequence[str]] = ()
    at_once: Sequence[str] = ()
    """Nodes whose change disturbs nothing."""

    def all_batches(self) -> list[Sequence[str]]:
        return [*([host] for host in self.control_planes), *self.batches, *([self.at_once] if self.at_once else [])]


class State(enum.Enum):
    NOT_BEGUN = enum.auto()
    BEFORE_HOOK = enum.auto()
    AFTER_HOOK = enum.auto()
    FAILED = enum.auto()
    DONE = enum.auto()


class Outcome(NamedTuple):
    """How far a host has come. One that fails or is lost in a hook says nothing, and stays in that state."""

    state: State = State.NOT_BEGUN
    answer: Answer | None = None
    error: str = ""


class Rollout:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def begin(self, nodes: Sequence[str]) -> None:
        """Nothing is left of an earlier playbook in the same run."""
        self._ledger.clear()
        self._ledger.write("nodes", nodes)

    def nodes(self) -> list[str]:
        return list(self._ledger.read("nodes") or [])

    def note_plan(self, host: str, plan: HostPlan) -> None:
        first = self._ledger.claim(f"machine-{plan.answer.machine}", host) if plan.answer.machine else host
        if first != host:
            raise ProvisionError(
                f"It is the same machine as {first}, so each name would undo what the other sets. "
                "Remove one from the inventory, or leave it out with --limit."
            )
        self._ledger.write("plan", {**plan._asdict(), "answer": _stored(plan.answer)}, host)

    def plan_of(self, host: str) -> HostPlan:
        stored = self._ledger.read("plan", host)
        if not stored:
            return HostPlan(Answer(), has_settings=False)
        return HostPlan(**{**stored, "answer": Answer.from_json(stored["answer"])})

    def plans(self) -> dict[str, HostPlan]:
        return {host: self.plan_of(host) for host in self.nodes()}

    def start(self, schedule: Schedule) -> None:
        """Until this is called, as in check mode, there are no batches."""
        self._ledger.write("batches", schedule.all_batches())

    def batches(self) -> list[list[str]]:
        return list(self._ledger.read("batches") or [])

    def note_outcome(self, host: str, outcome: Outcome) -> None:
        answer = _stored(outcome.answer) if outcome.answer else None
        self._ledger.write("outcome", {"answer": answer, "state": outcome.state.name, "error": outcome.error}, host)

    def outcome_of(self, host: str) -> Outcome:
        stored = self._ledger.read("outcome", host)
        if not stored:
            return Outcome()
        return Outcome(State[stored["state"]], stored["answer"] and Answer.from_json(stored["answer"]), stored["error"])

    def stops_after_batch_of(self, host: str) -> bool:
        """Ask once the batch has ended. It goes on only if each of its hosts has said that it is done."""
        return bool(self._unfinished(next(batch for batch in self.batches() if host in batch)))

    def casualties(self) -> list[str]:
        """Once the rollout has ended, return the hosts that stopped it."""
        return next(filter(None, map(self._unfinished, self.batches())), [])

    def reporter(self) -> str | None:
        """Return a host to sum up on. Ansible runs no task for one that has failed."""
        casualties = set(self.casualties())
        return next((host for host in self.nodes() if host not in casualties), None) if self.batches() else None

    def _unfinished(self, batch: Sequence[str]) -> list[str]:
        return [host for host in batch if self.outcome_of(host).state is not State.DONE]


def _stored(answer: Answer) -> dict[str, object]:
    """Leave the diff out. It is large, and Ansible has shown it."""
    return answer._replace(diff=()).to_json()


def schedule(plans: dict[str, HostPlan]) -> Schedule:
    """Control planes go first, one at a time. Each group keeps the inventory's order."""
    control_planes = []
    in_batches = []
    at_once = []
    for host, plan in plans.items():
        if not plan.has_work:
            continue
        if not plan.answer.disruption.needs_batches:
            at_once.append(host)
        elif plan.answer.is_control_plane:
            control_planes.append(host)
        else:
            in_batches.append(host)
    serial = plans[in_batches[0]].serial if in_batches else ()
    return Schedule(control_planes, batches.split(in_batches, serial), at_once)


def most_disruption(plan: HostPlan, hooks_are_set: bool) -> Disruption:
    """Return the most that the host's turn allows for. It is planned again then, and may have changed."""
    planned = plan.answer.disruption
    if not planned.needs_batches:
        return Disruption.NONE
    return Disruption.TUNING if hooks_are_set and not planned.needs_hooks else Disruption.DRAIN
