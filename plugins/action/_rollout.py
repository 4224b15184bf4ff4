"""The steps of the playbook site. Each hands what Ansible knows to the rollout, which decides."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.files import put
from ..plugin_utils.action import Result
from ..plugin_utils.answer import AFTER_HOOK, BEFORE_HOOK
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import ROLES, Request
from ..plugin_utils.inputs.variables import Variables, plain
from ..plugin_utils.node_action import NodeAction
from ..plugin_utils.rollout import batches, choice, markdown, screen, tags
from ..plugin_utils.rollout.ledger import Ledger
from ..plugin_utils.rollout.review import review
from ..plugin_utils.rollout.rollout import HostPlan, Outcome, Rollout, State, most_disruption, schedule


class ActionModule(NodeAction):
    def act(self) -> Result:
        self._rollout = Rollout(Ledger.of_this_run())
        steps = {
            "choose": self._choose,
            "plan": self._plan,
            "show": self._show,
            "begin": self._begin,
            "change": self._change,
            "finish": self._finish,
            "sum_up": self._sum_up,
        }
        return steps[self._task.args["step"]]()

    def _choose(self) -> Result:
        lookup = self._shared_loader_obj.lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader)
        patterns = {str(host): self._pattern_of(host) for host in self.task_vars["ansible_play_hosts"]}
        groups = self.task_vars["groups"]
        self._rollout.begin(choice.nodes(patterns, groups, lambda pattern: lookup.run([pattern], {"groups": groups})))
        return {}

    def _pattern_of(self, host: str) -> Any:
        # hostvars lacks the variables of import_playbook.
        if "kubenode_hosts" in self._task.get_play().vars:
            return self.variables().raw("kubenode_hosts")
        return plain(self.task_vars["hostvars"][host].get("kubenode_hosts"))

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
            serial = batches.parse_serial(variables["kubenode_serial"])
        wants_facts = variables["kubenode_gather_facts"]
        request = Request(variables, roles)
        answer = self.plan(request, assumes_drained=BEFORE_HOOK in request.hooks, facts=True)
        answer = answer._replace(
            warnings=[*slips, *request.warnings, *answer.warnings],
            is_control_plane=answer.is_control_plane or "kube_control_plane" in self.task_vars["group_names"],
            owes_hook=answer.owes_hook and request.may_run_hooks,
        )
        self._rollout.note_plan(self.host, HostPlan(answer, answer.hooks_to_run(request.hooks), serial))
        self.warnings = [warning for warning in self.warnings if warning not in slips]
        self._keep_facts(wants_facts)
        return {"changed": answer.changed, "diff": answer.diff} if self._task.check_mode else {}

    def _show(self) -> Result:
        plans = self._rollout.plans()
        reviewed = review(plans, schedule(plans))
        given_tags = [*self.task_vars["ansible_run_tags"], *self.task_vars["ansible_skip_tags"]]
        self.warnings += tags.warnings(ROLES, self._roles(), given_tags)
        self.warnings += screen.warnings(reviewed.warnings, reviewed.nodes)
        _write_plan_file(self.variables(), markdown.plan(reviewed))
        if not self._task.check_mode:
            self._rollout.start(reviewed.schedule)
        return _shown(screen.plan(reviewed))

    def _begin(self) -> Result:
        """Change the node, unless its hooks have to run. Then say which."""
        plan = self._rollout.plan_of(self.host)
        if not plan.goes_between_hooks:
            return self._change()
        if AFTER_HOOK in plan.hooks:
            self.set_hook_owed(True)
        self._rollout.note_outcome(self.host, Outcome(State.BEFORE_HOOK))
        return {"hooks": plan.hooks, "node_name": plan.answer.node_name}

    def _change(self) -> Result:
        plan = self._rollout.plan_of(self.host)
        variables = self.variables()
        try:
            request = Request(variables, self._roles())
            most = most_disruption(plan, bool(request.hooks))
            answer = self.change(request, plan.answer.needs, most, facts=True)
        except ProvisionError as error:
            self._rollout.note_outcome(self.host, Outcome(State.FAILED, error=str(error)))
            raise
        state = State.AFTER_HOOK if plan.goes_between_hooks else State.DONE
        self._rollout.note_outcome(self.host, Outcome(state, answer))
        self._keep_facts(variables["kubenode_gather_facts"])
        return {"changed": answer.changed, "diff": answer.diff}

    def _finish(self) -> Result:
        plan = self._rollout.plan_of(self.host)
        if AFTER_HOOK in plan.hooks or plan.answer.owes_hook:
            self.set_hook_owed(False)
        self._rollout.note_outcome(self.host, self._rollout.outcome_of(self.host)._replace(state=State.DONE))
        return {}

    def _sum_up(self) -> Result:
        lines, warnings = screen.summary(self._rollout)
        self.warnings += warnings
        return _shown(lines)

    def _roles(self) -> list[str]:
        inherited = self._task.get_play().tags
        return tags.chosen_roles(
            ROLES, inherited, self.task_vars["ansible_run_tags"], self.task_vars["ansible_skip_tags"]
        )

    def _keep_facts(self, wanted: bool) -> None:
        if not wanted:
            self.facts.pop("node_features", None)
            self.facts.pop("kubelet", None)


def _write_plan_file(variables: Variables, text: str) -> None:
    given = variables["kubenode_plan_file"]
    variables.raise_problems()
    if given:
        path = Path(given).expanduser().absolute()
        try:
            put(str(path), text.encode("utf-8", "backslashreplace"))
        except OSError as error:
            raise ProvisionError(f"Cannot write {path}: {error.strerror}. Mend kubenode_plan_file.") from None


def _shown(lines: list[str]) -> Result:
    """Have Ansible print these, as it does for `debug`."""
    return {"msg": lines, "_ansible_verbose_always": True}
