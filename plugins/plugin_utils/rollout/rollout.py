"""How far one run of `site` or `rollback` has come: each node's plan, its batch, its outcome, and any trouble."""

from __future__ import annotations

import enum
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from ...module_utils.host.errors import ProvisionError
from ...module_utils.proof.standing import Standing
from ...module_utils.run.answer import Answer
from .ledger import Ledger
from .schedule import HostPlan, Schedule

AT_GATE = "It was lost in those tasks."
_MOST_VISITS = 20
_RENEW_LOCK_AFTER = 60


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


class Kind(enum.Enum):
    """The kinds of trouble, with their headings in the summary."""

    REFUSED = "Refused"
    UNREACHABLE = "Unreachable"
    NOT_READY = "Not Ready"
    HELD_BACK = "Held back"
    NO_LONGER_WELL = "No longer well"
    GATE_BEFORE = "FAILED kubenode_gate before the change"
    GATE_AFTER = "FAILED kubenode_gate after the change"
    UNWELL = "Not well after the change"


class Trouble(NamedTuple):
    """Why a host fails the run at its end. Until then Ansible counts it as well, so that it can still go back."""

    kind: Kind
    reason: str


class Rollout:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @classmethod
    def of_this_run(cls, is_going_back: bool = False) -> Rollout:
        """Return the rollout of this run, or with `is_going_back`, the separate one of a batch that goes back."""
        return cls(Ledger.of_this_run("going-back" if is_going_back else ""))

    def begin(self, nodes: Sequence[str]) -> None:
        """Begin a rollout on these nodes, and forget that of any earlier playbook in the same run."""
        self.ledger.clear()
        self.ledger.write("nodes", nodes)

    def nodes(self) -> list[str]:
        return list(self.ledger.read("nodes") or [])

    def note_plan(self, host: str, plan: HostPlan) -> None:
        first = self.ledger.claim(f"machine-{plan.answer.machine}", host) if plan.answer.machine else host
        if first != host:
            raise ProvisionError(
                f"It is the same machine as {first}, so each name would undo what the other sets. "
                "Remove one from the inventory, or leave it out with --limit."
            )
        self.ledger.write("plan", {**plan._asdict(), "answer": _stored(plan.answer)}, host)

    def plan_of(self, host: str) -> HostPlan:
        stored = self.ledger.read("plan", host)
        if not stored:
            return HostPlan(Answer(), has_settings=False)
        return HostPlan(**{**stored, "answer": Answer.from_json(stored["answer"])})

    def plans(self) -> dict[str, HostPlan]:
        """Return the plan of each host that has given one."""
        planned = set(self.ledger.hosts("plan"))
        return {host: self.plan_of(host) for host in self.nodes() if host in planned}

    def note_trouble(self, host: str, trouble: Trouble | None) -> None:
        self.ledger.write("trouble", trouble and [trouble.kind.name, trouble.reason], host)

    def troubles(self) -> dict[str, Trouble]:
        stored = {host: self.ledger.read("trouble", host) for host in self.ledger.hosts("trouble")}
        return {host: Trouble(Kind[each[0]], each[1]) for host, each in stored.items() if each}

    def go_on_without(self, hosts: Collection[str]) -> None:
        self.ledger.write("left-out", list(hosts))

    def left_out(self) -> list[str]:
        return list(self.ledger.read("left-out") or [])

    def is_halted(self, despite: Kind | None = None) -> bool:
        """Return whether some trouble lets no further change begin. Troubles of the kind `despite` do not count."""
        left_out = set(self.left_out())
        return any(each.kind is not despite and host not in left_out for host, each in self.troubles().items())

    def start(self, schedule: Schedule) -> None:
        """Store the schedule's batches. Until this is called, as in check mode, there are no batches."""
        self.ledger.write("batches", schedule.all_batches())

    @cached_property
    def batches(self) -> list[list[str]]:
        return list(self.ledger.read("batches") or [])

    def number_of_batch(self, host: str) -> int:
        """Return the number of the host's batch, counted from 0."""
        return next(number for number, batch in enumerate(self.batches) if host in batch)

    def leads_batch(self, host: str) -> bool:
        return host == self.batches[self.number_of_batch(host)][0]

    def is_lock_due(self, host: str) -> bool:
        return time.time() - self.ledger.path("locked", host).stat().st_mtime > _RENEW_LOCK_AFTER

    def to_visit(self, host: str) -> list[str]:
        """Return the hosts to connect to before this one's change. Each costs a task's item and a line of output.

        With the Lease, the visit to the host itself asks the API server about the earlier ones.
        """
        earlier = [] if self.ledger.read("lease") else self.share_of_earlier_hosts(host)
        if self.plan_of(host).answer.is_control_plane:
            return list(dict.fromkeys([host, *earlier, *self.ledger.read("control-planes")]))
        has_own_business = self.leads_batch(host) or self.is_lock_due(host)
        return [host, *earlier] if has_own_business or not earlier else earlier

    def share_of_earlier_hosts(self, host: str) -> list[str]:
        """Return the hosts of earlier batches that this host has to check.

        The hosts of a batch share out the check of those that were changed before them, and were well. With no Lease
        each check is a module run, and small batches would make their number grow with the square of the fleet. The
        first hosts stay in the share, since a slow fault shows there first.
        """
        number = self.number_of_batch(host)
        batch = self.batches[number]
        share = [each for hosts in self.batches[:number] for each in hosts][batch.index(host) :: len(batch)]
        if len(share) > _MOST_VISITS and not self.ledger.read("lease"):
            share = share[: _MOST_VISITS // 2] + share[-_MOST_VISITS // 2 :]
        return [each for each in share if self.standing_before_change(each).is_well]

    def standing_before_change(self, host: str) -> Standing:
        answer = self.outcome_of(host).answer
        return answer.standing if answer else Standing()

    def note_outcome(self, host: str, outcome: Outcome) -> None:
        answer = _stored(outcome.answer) if outcome.answer else None
        self.ledger.write("outcome", {"answer": answer, "state": outcome.state.name, "error": outcome.error}, host)

    def outcome_of(self, host: str) -> Outcome:
        stored = self.ledger.read("outcome", host)
        if not stored:
            return Outcome()
        return Outcome(State[stored["state"]], stored["answer"] and Answer.from_json(stored["answer"]), stored["error"])

    def stops_after_batch_of(self, host: str) -> bool:
        """Return whether the rollout stops after this host's batch.

        Ask once the batch has ended. The rollout goes on only if each host of the batch has said that it is done.
        """
        return self.is_halted() or bool(self._unfinished(self.batches[self.number_of_batch(host)]))

    def casualties(self) -> list[str]:
        """Once the rollout has ended, return the hosts that Ansible has failed or lost in it."""
        unfinished = next(filter(None, map(self._unfinished, self.batches)), [])
        if self.is_halted():
            return [host for host in unfinished if self.outcome_of(host).state is not State.NOT_BEGUN]
        return unfinished

    def going_back(self) -> list[str]:
        """Return the hosts that were changed in a batch which has failed its gate or its health check."""
        failed = [host for host, each in self.troubles().items() if each.kind in (Kind.GATE_AFTER, Kind.UNWELL)]
        batch = self.batches[self.number_of_batch(failed[0])] if failed else []
        return [host for host in batch if (answer := self.outcome_of(host).answer) and answer.changed]

    def reporter(self) -> str | None:
        """Return a host to sum up on, if possible one that is well. Ansible runs no task for one that has failed."""
        troubles = self.troubles()
        lost = (host for host, each in troubles.items() if each.kind is Kind.UNREACHABLE or each.reason == AT_GATE)
        gone = {*self.casualties(), *lost}
        candidates = sorted((host for host in self.nodes() if host not in gone), key=troubles.__contains__)
        return next(iter(candidates), None) if self.batches or troubles else None

    def _unfinished(self, batch: Sequence[str]) -> list[str]:
        return [host for host in batch if self.outcome_of(host).state is not State.DONE]


def _stored(answer: Answer) -> dict[str, object]:
    """Return an answer as the ledger keeps it, without what is large and of no further use.

    Ansible has already shown the diff.
    """
    return answer._replace(diff=(), standing=answer.standing._replace(labels={})).to_json()
