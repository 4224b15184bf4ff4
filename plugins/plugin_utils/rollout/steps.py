"""The steps of a rollout. Each asks the policy whether it is due, does its work, and records what came of it.

A step notes a failure and does not raise it, since Ansible runs no further task for a host that has failed.
"""

from __future__ import annotations

import time

from ...module_utils.host.errors import NothingKeptError, ProvisionError
from ...module_utils.run.answer import Answer
from ...module_utils.run.hooks import AFTER_HOOK
from . import continuity, health, lock, policy
from .policy import Step
from .remote import Order, Remote
from .report import screen
from .state import Host, Kind, Phase, Revert, Run, Trouble, without_bulk


def open_batch(run: Run, remote: Remote, host: str) -> None:
    """Open the batch of this host, unless it is open or the run has stopped."""
    number = run.agenda.get().number_of_batch(host)
    if number == run.open_batch.get() or policy.has_stopped(run):
        return
    if not number:
        continuity.begin(run)
    run.open_batch.set(number)
    continuity.note_progress(run)
    remote.say(screen.batch(run))


def renew_lock(run: Run, remote: Remote, host: str, locked: str) -> None:
    """Renew the lock on the connected host, `locked`. The first of those visits opens the batch of `host`."""
    if locked == run.locks.get().hosts[0]:
        open_batch(run, remote, host)
        lock.check_lease(run, remote)
    lock.renew(run, remote, locked)


class Steps:
    """The steps of one host."""

    def __init__(self, run: Run, remote: Remote, host: str) -> None:
        self._run = run
        self._remote = remote
        self._host = host

    def check(self, number: int) -> None:
        """Make the visit of this number. The task is connected to that visit's host."""
        if not self._is_due(Step.CHECK):
            return
        visits = policy.visits(self._run, self._host)
        try:
            health.HealthCheck(self._run, self._remote, self._host).visit(visits[number])
        except ProvisionError as error:
            self._fail(Kind.HELD_BACK, error)
            return
        if number == len(visits) - 1:
            self._finish(Phase.CHECK)

    def enter_gate(self, phase: Phase) -> bool:
        """Return whether the user's gate is to run. The host counts as having failed it until it has passed."""
        is_due = self._is_due(Step.GATE) and self._state.phase is phase
        if is_due:
            self._run.at_gate[self._host] = True
        return is_due

    def pass_gate(self) -> None:
        self._finish(self._state.phase)
        self._run.at_gate.discard(self._host)

    def begin_change(self) -> Answer | None:
        """Change the node, and return its answer. A change that goes between hooks only enters them here."""
        if not self._is_due(Step.CHANGE):
            return None
        plan = self._state.current_plan
        try:
            if not plan.goes_between_hooks:
                answer = self._change()
                self._finish(Phase.CHANGE)
                return answer
            if AFTER_HOOK in plan.hooks:
                self._remote.set_hook_owed(True)
            self._update(phase=Phase.HOOK_BEFORE)
        except ProvisionError as error:
            self._fail(Kind.FAILED, error)
        return None

    def enter_tasks(self) -> bool:
        """Make the node ready for the tasks of `maintain`, and return whether they are to run. Raise if that fails."""
        self._update(phase=Phase.CHANGE)
        if not self._is_due(Step.CHANGE):
            return False
        try:
            prepared = without_bulk(self._remote.change_host(self._order()))
        except ProvisionError as error:
            self._fail(Kind.FAILED, error)
            raise
        self._update(prepared=prepared, phase=Phase.TASKS)
        return True

    def change_between_hooks(self) -> Answer | None:
        """Change the node, or raise ProvisionError, which keeps the second hook from running.

        If the run has stopped during the first hook, the node is left as it is, and only the second hook runs.
        """
        self._update(phase=Phase.CHANGE)
        try:
            if self._state.prepared and self._run.obstacle.get():
                raise ProvisionError("The run has lost its lock before it could prove the node.")
            # A node whose tasks have run is proven whatever has become of the others.
            answer = self._change() if self._state.prepared or self._is_due(Step.CHANGE) else None
        except ProvisionError as error:
            self._fail(Kind.FAILED, error)
            raise
        self._update(phase=Phase.HOOK_AFTER)
        return answer

    def leave_hooks(self) -> None:
        plan = self._state.current_plan
        if AFTER_HOOK in plan.hooks or plan.answer.owes_hook:
            self._remote.set_hook_owed(False)
        self._finish(Phase.CHANGE)

    def soak(self) -> None:
        if not self._is_due(Step.SOAK):
            return
        plan, now = self._state.plan, time.time()
        if plan.soak:
            began = self._run.soak_began(now)
            if began == now:
                self._remote.say(f"The batch soaks for {plan.soak} s.")
            self._remote.sleep_until(began + plan.soak)
        self._judge(Phase.SOAK, settles=not plan.has_gate)

    def confirm(self) -> None:
        """Tell a node that has passed the gate, and is still well, that it owes no verdict any more."""
        if self._is_due(Step.CONFIRM):
            self._judge(Phase.CONFIRM, settles=True)

    def plan_revert(self) -> None:
        """Plan to take back the change of a host whose batch has failed. Its check and its change follow as usual."""
        run, state = self._run, self._state
        run_id = policy.run_to_take_back(run, self._host)
        if not run_id or state.revert:
            return
        if trouble := run.noted_trouble(self._host) or policy.stuck_in_tasks(run, self._host):
            run.note_trouble(self._host, trouble)
        self._update(revert=Revert(state.plan.with_nothing_to_do()), phase=Phase.CHECK)
        try:
            plan = self._remote.plan_host(run_id, state.made.undo_on_controller if state.made else {})
            if plan.answer.refusal or plan.answer.obstacle:
                raise ProvisionError(plan.answer.refusal or plan.answer.obstacle)
            self._update(revert=Revert(plan._replace(answer=without_bulk(plan.answer))))
        except ProvisionError as error:
            self._fail(Kind.FAILED, error)

    @property
    def _state(self) -> Host:
        return self._run.hosts[self._host]

    def _is_due(self, step: Step) -> bool:
        return policy.next_step(self._run, self._host) is step

    def _order(self) -> Order:
        run, state = self._run, self._state
        plan = state.current_plan
        return Order(
            plan,
            run.id.get(),
            is_watched=plan.disrupts,
            is_last_check=bool(state.revert) or not (plan.soak or plan.has_gate),
            is_approved=run.agenda.get().is_approved and not (state.revert or state.prepared),
            undo_on_controller=state.made.undo_on_controller if state.revert and state.made else {},
            prepared=state.prepared,
        )

    def _change(self) -> Answer:
        run, state = self._run, self._state
        answer = self._remote.change_host(self._order())
        if state.revert:
            self._update(revert=state.revert._replace(made=without_bulk(answer), fault=answer.unwell))
            return answer
        self._update(made=without_bulk(answer))
        if answer.unwell:
            run.note_trouble(self._host, Trouble(Kind.UNWELL, self._remote.hidden(answer.unwell)))
        return answer

    def _judge(self, phase: Phase, settles: bool) -> None:
        try:
            fault = self._remote.ask("judge", seconds=self._state.plan.verify_timeout, settles=settles)["fault"]
        except ProvisionError as error:
            fault = str(error)
        if fault:
            self._fail(Kind.UNWELL, fault)
        else:
            self._finish(phase)

    def _finish(self, phase: Phase) -> None:
        self._update(phase=policy.phase_after(self._state, phase))

    def _fail(self, kind: Kind, error: object) -> None:
        reason, revert = self._remote.hidden(error), self._state.revert
        self._update(phase=Phase.FAILED, revert=revert and revert._replace(fault=reason))
        if not revert:
            may_have_changed = kind is Kind.FAILED and not isinstance(error, NothingKeptError)
            self._run.note_trouble(self._host, Trouble(kind, reason, may_have_changed))

    def _update(self, **fields: Phase | Answer | Revert | None) -> None:
        self._run.hosts[self._host] = self._state._replace(**fields)  # type: ignore[arg-type]
