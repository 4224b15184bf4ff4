"""The steps of the playbook site that concern all hosts. The rollout decides, from what Ansible knows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.files import put
from ..plugin_utils.action import Action, Result, shown
from ..plugin_utils.inputs.request import ROLES
from ..plugin_utils.inputs.variables import Variables, plain
from ..plugin_utils.rollout import choice, markdown, screen, tags, wrong_inventory
from ..plugin_utils.rollout.ledger import Ledger
from ..plugin_utils.rollout.review import review
from ..plugin_utils.rollout.rollout import Rollout, schedule


class ActionModule(Action):
    def act(self) -> Result:
        self._rollout = Rollout(Ledger.of_this_run())
        steps = {"choose": self._choose, "show": self._show, "sum_up": self._sum_up}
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

    def _show(self) -> Result:
        plans = self._rollout.plans()
        reviewed = review(plans, schedule(plans))
        given_tags = [*self.task_vars["ansible_run_tags"], *self.task_vars["ansible_skip_tags"]]
        chosen = tags.of_task(ROLES, self._task.get_play().tags, self.task_vars)
        self.warnings += tags.warnings(ROLES, chosen, given_tags)
        self.warnings += screen.warnings(reviewed.warnings, reviewed.nodes)
        wrong_inventory.check(plans)
        _write_plan_file(self.variables(), markdown.plan(reviewed))
        if not self._task.check_mode:
            self._rollout.start(reviewed.schedule)
        return shown(screen.plan(reviewed))

    def _sum_up(self) -> Result:
        lines, warnings = screen.summary(self._rollout)
        self.warnings += warnings
        return shown(lines)


def _write_plan_file(variables: Variables, text: str) -> None:
    given = variables["kubenode_plan_file"]
    variables.raise_problems()
    if given:
        path = Path(given).expanduser().absolute()
        try:
            put(str(path), text.encode("utf-8", "backslashreplace"))
        except OSError as error:
            raise ProvisionError(f"Cannot write {path}: {error.strerror}. Mend kubenode_plan_file.") from None
