"""The steps of a rollout that concern all hosts. The rollout decides, from what Ansible knows."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.files import put
from ..plugin_utils import console
from ..plugin_utils.action import Result, shown
from ..plugin_utils.cluster.lease import Lease
from ..plugin_utils.inputs.request import ROLES
from ..plugin_utils.inputs.variables import Variables, plain
from ..plugin_utils.rollout import admission, choice, holder, markdown, plan_file, screen, tags, wrong_inventory
from ..plugin_utils.rollout.review import Review, review
from ..plugin_utils.rollout.rollout import Kind, Rollout
from ..plugin_utils.rollout.schedule import HostPlan, Schedule, schedule
from ..plugin_utils.rollout_action import RolloutAction

Plans = Mapping[str, HostPlan]


class ActionModule(RolloutAction):
    def act(self) -> Result:
        steps = {"choose": self._choose, "show": self._show, "sum_up": self._sum_up}
        return steps[self._task.args["step"]]()

    def _choose(self) -> Result:
        """Choose the hosts that are nodes, and begin the rollout with them.

        Hosts that an earlier play has lost are chosen too, so that they count as down.
        """
        lookup = self._shared_loader_obj.lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader)
        patterns = {str(host): self._pattern_of(host) for host in self.task_vars["ansible_play_hosts_all"]}
        groups = self.task_vars["groups"]
        self.rollout.begin(choice.nodes(patterns, groups, lambda pattern: lookup.run([pattern], {"groups": groups})))
        Rollout.of_this_run(is_going_back=True).begin([])
        return {}

    def _pattern_of(self, host: str) -> Any:
        # hostvars lacks the variables of import_playbook.
        if "kubenode_hosts" in self._task.get_play().vars:
            return self.variables().raw("kubenode_hosts")
        return plain(self.task_vars["hostvars"][host].get("kubenode_hosts"))

    def _show(self) -> Result:
        rollout, variables = self.rollout, self.variables()
        if "__kubenode_is_reboot" in self.task_vars:
            admission.resume_reboots(rollout)
        every_plan = rollout.plans()
        self._admit(every_plan, variables)
        left_out = set(rollout.left_out())
        plans = {host: plan for host, plan in every_plan.items() if host not in left_out}
        reviewed = review(plans, schedule(plans, len(left_out)))
        given_tags = [*self.task_vars["ansible_run_tags"], *self.task_vars["ansible_skip_tags"]]
        chosen = tags.of_task(ROLES, self._task.get_play().tags, self.task_vars)
        self.warnings += tags.warnings(ROLES, chosen, given_tags)
        self.warnings += screen.warnings(reviewed.warnings, reviewed.nodes)
        if rollout.is_halted() and not self._task.check_mode:
            return {"skipped": True, "msg": "The summary says why."}
        if not self.task_vars.get("__kubenode_is_rollback"):
            wrong_inventory.check(plans)
        admission.check_batch_by(variables["kubenode_batch_by"], plans)
        self._write_plan_file(variables, plans, reviewed)
        if not self._task.check_mode:
            self._take_locks(variables, plans, reviewed.schedule)
            rollout.start(reviewed.schedule)
        lines = screen.plan(reviewed) if plans else ["No node has given a plan."]
        return {**shown(lines, is_plain=True), **self._stats(every_plan)}

    def _admit(self, plans: Plans, variables: Variables) -> None:
        """Note the trouble of each host that may not go on."""
        max_down = variables.number("kubenode_max_down", 0, 999999)
        approved_path = variables["kubenode_approved_plan"]
        variables.raise_problems()
        control_planes = [host for host, plan in plans.items() if plan.answer.is_control_plane]
        control_planes += map(str, self.task_vars["groups"].get("kube_control_plane", []))
        self.rollout.ledger.write("control-planes", control_planes)
        self.rollout.ledger.write("advice", admission.leave_out_the_down(self.rollout, plans, control_planes, max_down))
        if approved_path is not None:
            approved = plan_file.read(_on_controller(approved_path))
            for host in plans.keys() - self.rollout.troubles().keys():
                if difference := plan_file.difference(approved.get(host), plans[host]):
                    self.note_trouble(Kind.REFUSED, difference, host)
            self.rollout.ledger.write("is-approved", True)

    def _write_plan_file(self, variables: Variables, plans: Plans, reviewed: Review) -> None:
        given, approved = variables["kubenode_plan_file"], variables["kubenode_approved_plan"]
        variables.raise_problems()
        if not given or (approved and _on_controller(approved).resolve() == _on_controller(given).resolve()):
            return
        path = _on_controller(given)
        missing = {
            host: each.reason for host, each in sorted(self.rollout.troubles().items()) if host not in reviewed.nodes
        }
        is_json = path.suffix.lower() == ".json"
        text = plan_file.text(plans, reviewed.schedule, missing) if is_json else markdown.plan(reviewed, missing)
        try:
            put(str(path), text.encode("utf-8", "backslashreplace"))
        except OSError as error:
            raise ProvisionError(f"Cannot write {path}: {error.strerror}. Fix kubenode_plan_file.") from None

    def _take_locks(self, variables: Variables, plans: Plans, planned: Schedule) -> None:
        """Note what the batches will need, and take the cluster's Lease and this host's lock.

        The Lease is taken only with `kubenode_kubeconfig`. This task runs on the first host. Locking that host before
        the others lets one of two equal runs win.
        """
        hosts = [host for batch in planned.careful_batches() for host in batch]
        if not hosts:
            return
        ledger = self.rollout.ledger
        ledger.write("is-gated", any(plans[host].has_gate or plans[host].soak for host in hosts))
        ledger.write("has-hooks", any(plans[host].goes_between_hooks for host in hosts))
        away = max(plans[host].soak for host in hosts)
        away += variables["kubenode_reboot_timeout"] if any(plans[host].answer.reboot_reasons for host in hosts) else 0
        ledger.write("holder", holder.of_this_run(self.task_vars, away)._asdict())
        ledger.write("to-lock", [host for host in hosts if host != self.host])
        if variables["kubenode_kubeconfig"]:
            self._hold_lease(variables, [plans[host] for host in hosts])
        if self.host in plans:
            self.lock()

    def _hold_lease(self, variables: Variables, plans: list[HostPlan]) -> None:
        """Take the cluster's Lease, and keep it renewed for as long as the run needs it.

        No Lease is taken unless some node knows its Node, since only that shows that the kubeconfig is for the right
        cluster.
        """
        known = next((plan.answer.standing for plan in plans if plan.answer.standing.uid), None)
        if not known:
            return
        objects = self.connect(variables)
        objects.node(known.name, known.uid)
        identity = f"{self.holder.name} ({os.urandom(4).hex()})"
        lease = Lease(objects.client, identity)
        lease.acquire(lambda other: console.say([f"Waiting for the run that holds the cluster's Lease: {other}"]))
        ledger, run = self.rollout.ledger, self.holder
        held = {"identity": identity, "kubenode_kubeconfig": variables["kubenode_kubeconfig"]}
        ledger.write("lease", held)
        lease.keep_while(lambda: ledger.read("lease") == held and not holder.has_ended(run))

    def _sum_up(self) -> Result:
        """Print the summary on one host, and fail each host that has a trouble.

        Those failures give the run its exit code.
        """
        result: Result = {}
        if self.host == (self.rollout.reporter() or self.rollout.ledger.claim("reporter", self.host)):
            self._release_lease()
            lines, warnings = screen.summary(self.rollout, Rollout.of_this_run(is_going_back=True))
            self.warnings += warnings
            lines += self.rollout.ledger.read("advice") or []
            lines += ["Nothing was changed."] if not self.rollout.batches else []
            result = {**shown(lines, is_plain=True), **self._stats(self.rollout.plans())}
        trouble = self.rollout.troubles().get(self.host)
        if not trouble:
            return result
        is_printed = not result or console.say(self.secrets().hide(result["msg"]))
        said = [f"{trouble.kind.value}. The summary says why."] if is_printed else result["msg"]
        failure = "unreachable" if trouble.kind is Kind.UNREACHABLE else "failed"
        return {failure: True, "msg": "\n".join(said), **({"ansible_stats": result["ansible_stats"]} if result else {})}

    def _release_lease(self) -> None:
        if self.lease:
            self.lease.release()
            self.rollout.ledger.write("lease", None)

    def _stats(self, plans: Plans) -> Result:
        counts = screen.counts(self.rollout, Rollout.of_this_run(is_going_back=True), plans)
        return {"ansible_stats": {"data": counts, "per_host": False, "aggregate": False}}


def _on_controller(path: str) -> Path:
    return Path(path).expanduser().absolute()
