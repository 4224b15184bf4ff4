"""The steps that plan and change one host. `site` takes them for all its roles at once, and a role for itself."""

from __future__ import annotations

from functools import cached_property

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.engine.plan import Disruption
from ..module_utils.host.errors import ProvisionError
from ..module_utils.run import reboot, way_back
from ..module_utils.run.answer import Answer
from ..module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from ..plugin_utils.action import Result, shown
from ..plugin_utils.inputs import pacing, spelling
from ..plugin_utils.inputs.request import ROLES, Request
from ..plugin_utils.inputs.variables import Variables
from ..plugin_utils.rollout import tags, wrong_inventory
from ..plugin_utils.rollout.ledger import Ledger
from ..plugin_utils.rollout.rollout import Kind, Outcome, Rollout, State
from ..plugin_utils.rollout.schedule import HostPlan, most_disruption
from ..plugin_utils.rollout_action import RolloutAction


class ActionModule(RolloutAction):
    def act(self) -> Result:
        steps = {
            "plan": self._plan if self._role else self._plan_or_note_why_not,
            "begin": self._begin,
            "change": self._change,
            "finish": self._finish,
            "prune": self._prune,
        }
        return steps[self._task.args["step"]]()

    @property
    def _role(self) -> str:
        """The name of the role that runs this task on its own.

        It is empty in the playbooks, which have a play of their own to show the plans and gather the facts.
        """
        return str(self._task.args.get("role") or "")

    @property
    def _is_failed_batch(self) -> bool:
        return not self._role and "__kubenode_is_failed_batch" in self.task_vars

    @property
    def _is_reboot(self) -> bool:
        return not self._role and "__kubenode_is_reboot" in self.task_vars

    @cached_property
    def rollout(self) -> Rollout:
        return Rollout(Ledger.of_this_run(self._role)) if self._role else Rollout.of_this_run(self._is_failed_batch)

    def _plan_or_note_why_not(self) -> Result:
        """Plan the host's change, or note why it is unreachable or refused and skip the task.

        The host fails only at the end, so that the others still give their plans, and a refusal is shown once.
        """
        try:
            return self._plan()
        except AnsibleConnectionFailure as error:
            self.note_trouble(Kind.UNREACHABLE, str(error).strip())
        except ProvisionError as error:
            # A misspelt variable may be why. Before 2.19, Ansible shows no warning of a task that is skipped.
            self.note_trouble(
                Kind.REFUSED, "\n".join([str(error).removesuffix(" Nothing was changed."), *self.warnings])
            )
            self.warnings = []
        return {"skipped": True, "msg": "The summary says why."}

    def _plan(self) -> Result:
        if not (self._roles() or self._is_reboot):
            self.rollout.note_plan(self.host, HostPlan(Answer(), has_settings=False))
            return {"skipped": True, "msg": "The tags choose no role."}
        slips = [] if self._is_failed_batch else spelling.warnings(self.task_vars)
        self.warnings += slips
        variables = self.variables()
        paced = pacing.Pacing() if self._role else pacing.read(variables)
        wants_facts = variables["kubenode_gather_facts"]
        request = self._request(variables)
        answer = self.plan(request, BEFORE_HOOK in request.hooks, facts=not self._role, watch=paced.needs_standing)
        answer = answer._replace(
            warnings=self.secrets().hide([*slips, *request.warnings, *answer.warnings]),
            is_control_plane=answer.is_control_plane or "kube_control_plane" in self.task_vars["group_names"],
            owes_hook=answer.owes_hook and request.may_run_hooks,
        )
        zone = paced.zone or answer.standing.labels.get(paced.batch_by, "")
        has_settings = wrong_inventory.has_settings(self.task_vars)
        hooks = answer.hooks_to_run(request.hooks)
        plan = HostPlan(answer, hooks, paced.serial, has_settings, zone, paced.has_gate, paced.soak)
        self.rollout.note_plan(self.host, plan)
        self.warnings = [warning for warning in self.warnings if warning not in slips]
        self.warnings += answer.warnings if self._role else []
        self._keep_facts(wants_facts)
        return self._result(answer) if self._task.check_mode else {}

    def _begin(self) -> Result:
        """Change the node now, or, if the change has to go between hooks, return the hooks to run."""
        plan = self.rollout.plan_of(self.host)
        if self._task.check_mode or not plan.has_work:
            return {}
        if not self._is_failed_batch and self.rollout.is_halted():
            return {"skipped": True, "msg": "The rollout has stopped."}
        if not plan.goes_between_hooks:
            return self._change()
        if AFTER_HOOK in plan.hooks:
            self.set_hook_owed(True)
        self.rollout.note_outcome(self.host, Outcome(State.BEFORE_HOOK))
        return {"hooks": plan.hooks, "node_name": plan.answer.node_name, "role": self._role}

    def _change(self) -> Result:
        plan = self.rollout.plan_of(self.host)
        variables = self.variables()
        try:
            request = self._request(variables, is_marked=reboot.ASKED in plan.answer.reboot_reasons)
            answer = self.change(
                request,
                plan.answer.needs,
                most_disruption(plan, bool(request.hooks)),
                facts=not self._role,
                watch=plan.goes_in_batches and not self._role,
                approved=plan.answer.digest if self.rollout.ledger.read("is-approved") else "",
            )
        except ProvisionError as error:
            hidden = self.secrets_of_a_failure().hide(str(error))
            self.rollout.note_outcome(self.host, Outcome(State.FAILED, error=hidden))
            # If no host is left, no later play runs.
            self.unlock(self.host)
            raise
        self.rollout.note_outcome(
            self.host, Outcome(State.AFTER_HOOK if plan.goes_between_hooks else State.DONE, answer)
        )
        if answer.disruption is Disruption.REBOOT and self.rollout.ledger.read("locked", self.host):
            self.lock()
        if answer.unwell:
            self.note_trouble(Kind.UNWELL, answer.unwell)
        self.warnings += [warning for warning in answer.warnings if self._role and warning not in plan.answer.warnings]
        self._keep_facts(variables["kubenode_gather_facts"])
        return self._result(answer)

    def _finish(self) -> Result:
        plan = self.rollout.plan_of(self.host)
        if AFTER_HOOK in plan.hooks or plan.answer.owes_hook:
            self.set_hook_owed(False)
        self.rollout.note_outcome(self.host, self.rollout.outcome_of(self.host)._replace(state=State.DONE))
        return {}

    def _prune(self) -> Result:
        request = Request(self.variables(), [])
        request.parts["nfd_worker"] = {"state": "pruned"}
        answer = self.plan(request) if self._task.check_mode else self.change(request)
        self.warnings += answer.warnings
        return answer.result()

    def _request(self, variables: Variables, is_marked: bool = False) -> Request:
        if self._is_reboot:
            asked_for = "all" if variables["kubenode_reboot_all"] else "needed"
            return Request(variables, [], reboots="marked" if is_marked else asked_for)
        goes_back = way_back.LAST if not self._role and "__kubenode_is_rollback" in self.task_vars else ""
        if self._is_failed_batch:
            made = Rollout.of_this_run().outcome_of(self.host).answer
            goes_back = made.changed_at if made else ""
            if not goes_back:
                raise ProvisionError("It has no record of that change, as after a removal or one by node_admin alone.")
        return Request(variables, self._roles(), goes_back)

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
