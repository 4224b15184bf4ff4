"""The base of the action plugins that plan and change a host. It is the real `Remote` of a rollout's steps."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.host.errors import ChangeError
from ..module_utils.host.waiting import until
from ..module_utils.run.answer import Answer
from ..module_utils.run.hooks import BEFORE_HOOK
from . import console
from .action import Result
from .inputs import pacing, stray_settings, unread_files
from .inputs.request import ROLES, Request
from .inputs.variables import Variables
from .node_action import NodeAction
from .rollout import tags, wrong_inventory
from .rollout.health import ThroughApiServer
from .rollout.host_plan import HostPlan
from .rollout.maintenance_tasks import TASKS, MaintenanceTasks
from .rollout.remote import Order
from .rollout.state import Playbook, Run
from .rollout.task_files import TaskFiles

_CONTROL_PLANE_GROUPS = {"kube_control_plane", "etcd"}


class RolloutAction(NodeAction):
    @property
    def role(self) -> str:
        """The name of the role that runs this task on its own. It is empty in the playbooks."""
        return str(self._task.args.get("role") or "")

    @cached_property
    def rollout(self) -> Run:
        return Run.of_playbook()

    @property
    def playbook(self) -> Playbook:
        return Playbook(self.task_vars.get("__kubenode_playbook", "site")) if not self.role else Playbook.SITE

    @cached_property
    def roles(self) -> list[str]:
        return [self.role] if self.role else tags.of_task(ROLES, self._task.get_play().tags, self.task_vars)

    @cached_property
    def cluster(self) -> ThroughApiServer | None:
        held = self.rollout.locks.get().lease
        if not held:
            return None
        return ThroughApiServer(
            self.connect(Variables({"kubenode_kubeconfig": held.kubeconfig}.get)).client, held.identity
        )

    def plan_host(self, takes_back: str, undo_on_controller: Mapping[str, Mapping[str, Any]]) -> HostPlan:
        try:
            return self.plan_or_lose_host(takes_back, undo_on_controller)
        except AnsibleConnectionFailure as error:
            raise ChangeError(f"The connection was lost: {str(error).strip()}") from None

    def plan_or_lose_host(self, takes_back: str, undo_on_controller: Mapping[str, Mapping[str, Any]]) -> HostPlan:
        """Plan the host's change. Raise AnsibleConnectionFailure if it cannot be reached."""
        variables = self.variables()
        files = TaskFiles(self._task.get_play(), self._loader)
        paced = HostPlan(Answer()) if self.role else pacing.read(variables, files.digest)
        wants_facts, batch_by = variables["kubenode_gather_facts"], variables["kubenode_batch_by"]
        request = self._request(variables, takes_back, undo_on_controller)
        counts_the_down = not self.role and self.rollout.scope.get().variables.get("kubenode_max_down") is not None
        options = {"facts": not self.role, "watch": counts_the_down, "needs_lease": bool(paced.kubeconfig)}
        answer = self.plan(request, BEFORE_HOOK in request.hooks, **options)
        if answer.changed and answer.altered:
            self._refuse_slips(answer, variables, request)
        answer = answer._replace(
            altered={},
            warnings=self.secrets().hide([*request.warnings, *answer.warnings]),
            is_control_plane=answer.is_control_plane or self.is_control_plane_by_group,
            owes_hook=answer.owes_hook and request.may_run_hooks,
            owed=None if self.role else answer.owed,
        )
        self._keep_facts(wants_facts)
        zone = paced.safeguards.zone or answer.status.labels.get(batch_by, "")
        plan = paced._replace(
            answer=answer,
            hooks=answer.hooks_to_run(request.hooks),
            safeguards=paced.safeguards._replace(zone=zone, is_control_plane=answer.is_control_plane),
            has_settings=wrong_inventory.has_settings(self.task_vars),
            takes_back=takes_back,
            runs_tasks=bool(request.tasks),
        )
        return plan if self.role else pacing.slowed_for_drains(plan, variables)

    def change_host(self, order: Order) -> Answer:
        plan, variables = order.plan, self.variables()
        request = self._request(variables, plan.takes_back, order.undo_on_controller, plan.answer.has_no_need_to_reboot)
        request.run_id, request.have_tasks_run = order.run_id, bool(order.prepared)
        if order.prepared:
            self._forget_python()
        answer = self.change(
            request,
            plan.answer.needs,
            plan.max_disruption(bool(request.hooks)),
            facts=not self.role,
            watch=order.is_watched,
            is_last_check=order.is_last_check,
            approved=plan.answer.digest if order.is_approved else "",
            before=order.prepared.status._asdict() if order.prepared else None,
        )
        self._keep_facts(variables["kubenode_gather_facts"])
        if not order.prepared:
            return answer
        # The plan could not know whether the tasks would call for a reboot.
        told = [*(change.line() for change in answer.changes), *answer.proven]
        return order.prepared.continued_by(answer)._replace(proven=told)

    def hidden(self, error: object) -> str:
        return str(self.secrets_of_a_failure().hide(str(error)))

    def say(self, line: str) -> None:
        console.say([line])

    def sleep_until(self, moment: float) -> None:
        until(lambda: time.time() >= moment, moment - time.time(), 0.5)

    def hooks_for_the_tasks(self, plan: HostPlan) -> Result:
        """Return the result that makes the tasks that follow run the user's hooks around the change."""
        return {
            "hooks": list(plan.hooks),
            "node_name": plan.answer.node_name,
            "role": self.role,
            "runs_tasks": plan.runs_tasks,
        }

    @property
    def is_control_plane_by_group(self) -> bool:
        return bool(_CONTROL_PLANE_GROUPS & {*self.task_vars["group_names"]})

    def _forget_python(self) -> None:
        """Have Ansible look for the node's Python again, since the user's tasks may have replaced it."""
        facts = self.task_vars.get("ansible_facts", {})
        self.task_vars["ansible_facts"] = {
            name: facts[name] for name in facts if name != "discovered_interpreter_python"
        }

    def _request_for_tasks(self, variables: Variables) -> Request:
        tasks = {}
        if not variables.has_task_file(TASKS) and not variables.is_refused(TASKS):
            variables.problems.append(f"{TASKS} is not set. Name your file, as in -e {TASKS}=$PWD/patch.yml.")
        elif os.path.isfile(path := variables[TASKS] or ""):
            with variables.checking():
                reader = MaintenanceTasks(self._task.get_play(), self._loader)
                tasks = {"name": os.path.basename(path), "digest": reader.digest(path, self.task_vars)}
        request = Request(variables, [], reboots="all" if variables["kubenode_reboot_all"] else "needed")
        request.tasks = tasks
        return request

    def _refuse_slips(self, answer: Answer, variables: Variables, request: Request) -> None:
        files = list(unread_files.find(self.task_vars, self._loader))
        # A value in such a file may use a helper variable that stands beside it.
        beside = {name: value for file in files for name, value in file.variables.items()}
        templar = self._templar.copy_with_new_env(available_variables={**beside, **self.task_vars})
        shared = unread_files.of_all_nodes(self.task_vars, self._loader)
        strays = stray_settings.find(self.task_vars, files, templar.template, shared)
        stray_settings.check(answer, variables, self.task_vars, request.parts, strays)

    def _request(
        self, variables: Variables, takes_back: str, undo: Mapping[str, Mapping[str, Any]], is_marked: bool = False
    ) -> Request:
        if self.playbook is Playbook.MAINTAIN:
            return self._request_for_tasks(variables)
        if self.playbook is Playbook.REBOOT:
            asked_for = "all" if variables["kubenode_reboot_all"] else "needed"
            return Request(variables, [], reboots="marked" if is_marked else asked_for)
        # A batch that has failed goes back whole. Its change may be that of an earlier run, with other tags.
        roles = ROLES if takes_back and self.playbook is Playbook.SITE else self.roles
        return Request(variables, roles, takes_back, undo_on_controller=undo)

    def _keep_facts(self, wanted: bool) -> None:
        if not wanted:
            self.facts.pop("node_features", None)
            self.facts.pop("kubelet", None)
