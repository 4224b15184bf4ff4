"""The steps that plan and change one host. `site` takes them for all its roles at once, and a role for itself."""

from __future__ import annotations

from ..module_utils.host.errors import ProvisionError
from ..module_utils.run.answer import Answer
from ..module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from ..plugin_utils.action import Result, shown
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import ROLES, Request
from ..plugin_utils.node_action import NodeAction
from ..plugin_utils.rollout import batches, tags, wrong_inventory
from ..plugin_utils.rollout.ledger import Ledger
from ..plugin_utils.rollout.rollout import HostPlan, Outcome, Rollout, State, most_disruption


class ActionModule(NodeAction):
    def act(self) -> Result:
        self._role: str = self._task.args.get("role") or ""
        """It is empty in `site`, which has a play of its own to show the plans, and also gathers the facts."""
        self._rollout = Rollout(Ledger.of_this_run(self._role))
        steps = {
            "plan": self._plan,
            "begin": self._begin,
            "change": self._change,
            "finish": self._finish,
            "prune": self._prune,
        }
        return steps[self._task.args["step"]]()

    def _plan(self) -> Result:
        roles = self._roles()
        if not roles:
            return {"skipped": True, "msg": "The tags choose no role."}
        # If the host fails, these are shown at once. A slip may be why.
        slips = spelling.warnings(self.task_vars)
        self.warnings += slips
        variables = self.variables()
        serial: list[str] = []
        with variables.checking():
            serial = [] if self._role else batches.parse_serial(variables["kubenode_serial"])
        wants_facts = variables["kubenode_gather_facts"]
        request = Request(variables, roles)
        answer = self.plan(request, assumes_drained=BEFORE_HOOK in request.hooks, facts=not self._role)
        answer = answer._replace(
            warnings=self.secrets().hide([*slips, *request.warnings, *answer.warnings]),
            is_control_plane=answer.is_control_plane or "kube_control_plane" in self.task_vars["group_names"],
            owes_hook=answer.owes_hook and request.may_run_hooks,
        )
        has_settings = wrong_inventory.has_settings(self.task_vars)
        self._rollout.note_plan(self.host, HostPlan(answer, answer.hooks_to_run(request.hooks), serial, has_settings))
        self.warnings = [warning for warning in self.warnings if warning not in slips]
        self.warnings += answer.warnings if self._role else []
        self._keep_facts(wants_facts)
        return self._result(answer) if self._task.check_mode else {}

    def _begin(self) -> Result:
        """Change the node, unless its hooks have to run. Then say which."""
        plan = self._rollout.plan_of(self.host)
        if self._task.check_mode or not plan.has_work:
            return {}
        if not plan.goes_between_hooks:
            return self._change()
        if AFTER_HOOK in plan.hooks:
            self.set_hook_owed(True)
        self._rollout.note_outcome(self.host, Outcome(State.BEFORE_HOOK))
        return {"hooks": plan.hooks, "node_name": plan.answer.node_name, "role": self._role}

    def _change(self) -> Result:
        plan = self._rollout.plan_of(self.host)
        variables = self.variables()
        try:
            request = Request(variables, self._roles())
            most = most_disruption(plan, bool(request.hooks))
            answer = self.change(request, plan.answer.needs, most, facts=not self._role)
        except ProvisionError as error:
            self._rollout.note_outcome(
                self.host, Outcome(State.FAILED, error=self.secrets_of_a_failure().hide(str(error)))
            )
            raise
        state = State.AFTER_HOOK if plan.goes_between_hooks else State.DONE
        self._rollout.note_outcome(self.host, Outcome(state, answer))
        self.warnings += [warning for warning in answer.warnings if self._role and warning not in plan.answer.warnings]
        self._keep_facts(variables["kubenode_gather_facts"])
        return self._result(answer)

    def _finish(self) -> Result:
        plan = self._rollout.plan_of(self.host)
        if AFTER_HOOK in plan.hooks or plan.answer.owes_hook:
            self.set_hook_owed(False)
        self._rollout.note_outcome(self.host, self._rollout.outcome_of(self.host)._replace(state=State.DONE))
        return {}

    def _prune(self) -> Result:
        request = Request(self.variables(), [])
        request.parts["nfd_worker"] = {"state": "pruned"}
        answer = self.plan(request) if self._task.check_mode else self.change(request)
        self.warnings += answer.warnings
        return answer.result()

    def _roles(self) -> list[str]:
        return [self._role] if self._role else tags.of_task(ROLES, self._task.get_play().tags, self.task_vars)

    def _result(self, answer: Answer) -> Result:
        """Return the task's result. A role has no summary at the end, so it prints its lines here."""
        lines = [*answer.result()["changes"], *answer.proven] if self._role else []
        return {"changed": answer.changed, "diff": answer.diff, **(shown(lines) if lines else {})}

    def _keep_facts(self, wanted: bool) -> None:
        if not wanted:
            self.facts.pop("node_features", None)
            self.facts.pop("kubelet", None)
