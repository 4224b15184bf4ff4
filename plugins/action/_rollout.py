"""The steps of a rollout for one host. Each asks the policy, does what is due, and records what came of it."""

from __future__ import annotations

from collections.abc import Callable

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.host.errors import ProvisionError
from ..module_utils.run import rollback
from ..module_utils.run.answer import Answer
from ..plugin_utils.action import Result
from ..plugin_utils.inputs import spelling
from ..plugin_utils.rollout import continuity, lock, steps
from ..plugin_utils.rollout.host_plan import HostPlan
from ..plugin_utils.rollout.state import Kind, Phase, Playbook, Trouble
from ..plugin_utils.rollout.steps import Steps
from ..plugin_utils.rollout_action import RolloutAction

_SKIPPED = {"skipped": True, "msg": "The summary says why."}


class ActionModule(RolloutAction):
    def act(self) -> Result:
        own, step = Steps(self.rollout, self, self.host), self._task.args["step"]
        with_a_result: dict[str, Callable[[], Result]] = {
            "plan": self._plan,
            "enter_gate": lambda: self._enter_gate(own),
            "change": lambda: self._change(own),
            "enter_tasks": lambda: {"is_due": own.enter_tasks()},
        }
        if step in with_a_result:
            return with_a_result[step]()
        visited = str(self._task.args.get("visited"))
        others: dict[str, Callable[[], object]] = {
            "lock": lambda: lock.take(self.rollout, self, visited, set(self.task_vars["groups"]["all"])),
            "recall": lambda: continuity.recall(self.rollout, self),
            "owe_reboot": self._owe_reboot,
            "renew": lambda: steps.renew_lock(self.rollout, self, self.host, visited),
            "check": lambda: own.check(int(self._task.args["number"])),
            "pass_gate": own.pass_gate,
            "soak": own.soak,
            "confirm": own.confirm,
            "plan_revert": own.plan_revert,
            "unlock": lambda: lock.release(self.rollout, self, continuity.left_unfinished(self.rollout)),
        }
        others[step]()
        # What a delegated task has found, such as a Python, is not this host's.
        self.facts.clear()
        return {}

    def _plan(self) -> Result:
        """Plan the host's change, or note why it is unreachable or refused and skip the task.

        The host fails only at the end, so that the others still give their plans, and a refusal is shown once.
        """
        run, slips = self.rollout, spelling.warnings(self.task_vars)
        run.forget_plan(self.host)
        if not (self.roles or self.playbook in (Playbook.REBOOT, Playbook.MAINTAIN)):
            run.note_plan(self.host, HostPlan(Answer(), has_settings=False))
            return {"skipped": True, "msg": "The tags choose no role."}
        named = str(run.scope.get().variables.get("kubenode_rollback_run") or rollback.NEWEST)
        try:
            if self.playbook is Playbook.MAINTAIN and self._is_left_out():
                run.note_plan(self.host, HostPlan(Answer(is_control_plane=self.is_control_plane_by_group)))
                return {"skipped": True, "msg": "kubenode_tasks_when is false."}
            plan = self.plan_or_lose_host(named if self.playbook is Playbook.ROLLBACK else "", {})
            answer = plan.answer._replace(warnings=[*slips, *plan.answer.warnings])
            run.note_plan(self.host, plan._replace(answer=answer))
        except AnsibleConnectionFailure as error:
            run.note_trouble(self.host, Trouble(Kind.UNREACHABLE, self.hidden(error).strip()))
            return dict(_SKIPPED)
        except ProvisionError as error:
            # A misspelt variable may be why. Before 2.19, Ansible shows no warning of a task that is skipped.
            reasons = [str(error).removesuffix(" Nothing was changed."), *slips, *self.warnings]
            run.note_trouble(self.host, Trouble(Kind.REFUSED, self.hidden("\n".join(reasons))))
            self.warnings = []
            return dict(_SKIPPED)
        # Only the plan's next step knows which run a rollback takes back.
        is_certain = self._task.check_mode and self.playbook is not Playbook.ROLLBACK
        return {"changed": answer.changed, "diff": answer.diff} if is_certain else {}

    def _is_left_out(self) -> bool:
        variables = self.variables()
        is_wanted = variables["kubenode_tasks_when"]
        variables.raise_problems()
        return not is_wanted

    def _owe_reboot(self) -> None:
        try:
            self.ask("owe_reboot")
        except ProvisionError as error:
            self.rollout.note_trouble(self.host, Trouble(Kind.HELD_BACK, self.hidden(error)))

    def _enter_gate(self, own: Steps) -> Result:
        phase = Phase.GATE_BEFORE if self._task.args["phase"] == "before" else Phase.GATE_AFTER
        return {"node_name": self.rollout.hosts[self.host].plan.answer.node_name} if own.enter_gate(phase) else {}

    def _change(self, own: Steps) -> Result:
        answer = own.begin_change()
        state = self.rollout.hosts[self.host]
        if state.phase is Phase.HOOK_BEFORE:
            return self.hooks_for_the_tasks(state.current_plan)
        return {"changed": answer.changed, "diff": answer.diff} if answer else dict(_SKIPPED)
