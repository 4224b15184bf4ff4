"""The steps that plan and change one host for a role on its own, and the two that any change has between hooks."""

from __future__ import annotations

from ..module_utils.run.answer import Answer
from ..module_utils.run.hooks import AFTER_HOOK
from ..plugin_utils.action import Result, shown
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import Request
from ..plugin_utils.rollout.host_plan import HostPlan
from ..plugin_utils.rollout.remote import Order
from ..plugin_utils.rollout.state import Run
from ..plugin_utils.rollout.steps import Steps
from ..plugin_utils.rollout_action import RolloutAction


class ActionModule(RolloutAction):
    def act(self) -> Result:
        steps = {
            "plan": self._plan,
            "begin": self._begin,
            "change": self._change if self.role else self._change_in_rollout,
            "finish": self._finish if self.role else self._finish_in_rollout,
            "prune": self._prune,
        }
        return steps[self._task.args["step"]]()

    @property
    def _planned(self) -> HostPlan:
        return Run.of_role(self.role).hosts[self.host].plan

    def _plan(self) -> Result:
        self.warnings += spelling.warnings(self.task_vars)
        plan = self.plan_or_lose_host("", {})
        Run.of_role(self.role).note_plan(self.host, plan)
        self.warnings += plan.answer.warnings
        return _result(plan.answer) if self._task.check_mode else {}

    def _begin(self) -> Result:
        """Change the node now, or, if the change has to go between hooks, return the hooks to run."""
        plan = self._planned
        if self._task.check_mode or not plan.has_work:
            return {}
        if not plan.goes_between_hooks:
            return self._change()
        if AFTER_HOOK in plan.hooks:
            self.set_hook_owed(True)
        return self.hooks_for_the_tasks(plan)

    def _change(self) -> Result:
        plan = self._planned
        answer = self.change_host(Order(plan, self.rollout.id_for_a_role()))
        self.warnings += [warning for warning in answer.warnings if warning not in plan.answer.warnings]
        return _result(answer)

    def _finish(self) -> Result:
        plan = self._planned
        if AFTER_HOOK in plan.hooks or plan.answer.owes_hook:
            self.set_hook_owed(False)
        return {}

    def _change_in_rollout(self) -> Result:
        answer = Steps(self.rollout, self, self.host).change_between_hooks()
        return {"changed": answer.changed, "diff": answer.diff} if answer else {"skipped": True}

    def _finish_in_rollout(self) -> Result:
        Steps(self.rollout, self, self.host).leave_hooks()
        return {}

    def _prune(self) -> Result:
        request = Request(self.variables(), [])
        request.parts["nfd_worker"] = {"state": "pruned"}
        request.run_id = self.rollout.id_for_a_role()
        answer = self.plan(request) if self._task.check_mode else self.change(request)
        self.warnings += answer.warnings
        return answer.result()


def _result(answer: Answer) -> Result:
    """Return the task's result. A role has no summary at the end, so it prints its lines here."""
    lines = [*answer.result()["changes"], *answer.proven]
    return {"changed": answer.changed, "diff": answer.diff, **(shown(lines) if lines else {})}
