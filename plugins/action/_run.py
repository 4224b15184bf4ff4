"""The steps of a rollout that concern the whole run: choosing its nodes, admitting their plans, and summing up."""

from __future__ import annotations

import os
import shlex
import time
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader

from ..module_utils.host.errors import ProvisionError, quoted
from ..module_utils.host.files import put
from ..plugin_utils import console
from ..plugin_utils.action import Result, shown
from ..plugin_utils.cluster.lease import Lease
from ..plugin_utils.inputs.request import ROLES
from ..plugin_utils.inputs.variables import Variables, plain
from ..plugin_utils.rollout import admission, choice, continuity, lock, policy, run_ids, tags, wrong_inventory
from ..plugin_utils.rollout.admission import Admitted, Terms
from ..plugin_utils.rollout.report import markdown, plan_file, screen, summary
from ..plugin_utils.rollout.report.review import Review, review
from ..plugin_utils.rollout.state import HeldLease, Kind, Playbook, Scope, Trouble
from ..plugin_utils.rollout_action import RolloutAction

_HOSTS = "kubenode_hosts"


class ActionModule(RolloutAction):
    def act(self) -> Result:
        steps = {"choose": self._choose, "admit": self._admit, "close": self._close, "sum_up": self._sum_up}
        return steps[self._task.args["step"]]()

    def _choose(self) -> Result:
        """Choose the hosts that are nodes, and begin the run with them.

        Hosts that an earlier play has lost are chosen too, so that they count as down.
        """
        began = time.monotonic()
        lookup = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader)
        groups = plain(self.task_vars["groups"])
        chosen = choice.Choice(groups, lambda pattern: lookup.run([pattern], {"groups": groups}))
        given = {str(host): self._variables_of(host) for host in self.task_vars["ansible_play_hosts_all"]}
        nodes = chosen.nodes({host: values[_HOSTS] for host, values in given.items()})
        outside = {host: self._variables_if_readable(host) for host in choice.one_of_each_kind(groups, given)}
        values, problems = choice.for_the_whole_run({**given, **outside})
        control_planes = groups.get("kube_control_plane", [])
        lock_hosts = chosen.lock_hosts(groups, lambda host: self._variables_if_readable(host).get(_HOSTS))
        values[_HOSTS] = given[nodes[0]][_HOSTS] if nodes else None
        self.rollout.begin(Scope(nodes, control_planes, lock_hosts, values, problems, began, os.urandom(16).hex()))
        return {}

    def _variables_of(self, host: str) -> dict[str, Any]:
        # hostvars lacks the variables of import_playbook.
        of_play, own = self._task.get_play().vars, self.task_vars["hostvars"][host]
        names = (_HOSTS, *choice.FOR_THE_WHOLE_RUN)
        return {name: self._variable(name) if name in of_play else plain(own.get(name)) for name in names}

    def _variables_if_readable(self, host: str) -> dict[str, Any]:
        """Return the variables of a host outside `--limit`, whose vault this run may have no password for."""
        try:
            return self._variables_of(host)
        except AnsibleError:
            return {}

    def _admit(self) -> Result:
        """Show the plan, and let the run begin. A fault is only noted, since the run may have a lock to free."""
        try:
            return self._show_and_start()
        except ProvisionError as error:
            self.rollout.obstacle.set(self.hidden(error))
            return {"skipped": True, "msg": "The summary says why."}

    def _show_and_start(self) -> Result:
        run, variables = self.rollout, Variables(self.rollout.scope.get().variables.get)
        admitted = admission.admit(run, self._terms(variables))
        reviewed = review(admitted.plans, admitted.schedule)
        given_tags = [*self.task_vars["ansible_run_tags"], *self.task_vars["ansible_skip_tags"]]
        self.warnings += tags.warnings(ROLES, self.roles, given_tags)
        self.warnings += screen.warnings(reviewed.warnings, reviewed.nodes)
        if policy.has_stopped(run) and not self._task.check_mode:
            return {"skipped": True, "msg": "The summary says why."}
        self._check_whole_plan(admitted)
        self._write_plan_file(variables, admitted, reviewed)
        if not self._task.check_mode and admitted.schedule.all_batches():
            self._become_holder(admitted)
            admission.start(run, admitted)
        lines = [*admitted.remarks, *screen.plan(reviewed)] if admitted.plans else ["No node has given a plan."]
        would_roll_back = self._task.check_mode and self.playbook is Playbook.ROLLBACK and bool(reviewed.sections)
        return {**shown(lines, is_plain=True), **_stats(summary.counts(run)), "changed": would_roll_back}

    def _terms(self, variables: Variables) -> Terms:
        variables.problems += self.rollout.scope.get().problems
        max_down = variables.number("kubenode_max_down", 0, 999999)
        approved, named = variables["kubenode_approved_plan"], variables["kubenode_rollback_run"]
        if named is not None and self.playbook is Playbook.ROLLBACK and not run_ids.is_valid(named):
            variables.problems.append(
                f"kubenode_rollback_run is {quoted(named)}. Give the id of a run, such as {run_ids.EXAMPLE}, from "
                "its summary or from a node's history."
            )
        variables.raise_problems()
        approval = None if approved is None else plan_file.read(_on_controller(approved))
        return Terms(self.playbook, max_down, named or "", approval)

    def _check_whole_plan(self, admitted: Admitted) -> None:
        if self.playbook is not Playbook.ROLLBACK:
            wrong_inventory.check(admitted.plans)
        admission.check_batch_by(self.variables()["kubenode_batch_by"], admitted.plans)

    def _write_plan_file(self, variables: Variables, admitted: Admitted, reviewed: Review) -> None:
        given, approved = variables["kubenode_plan_file"], variables["kubenode_approved_plan"]
        variables.raise_problems()
        if not given or (approved and _on_controller(approved).resolve() == _on_controller(given).resolve()):
            return
        path, troubles = _on_controller(given), self.rollout.noted_troubles()
        missing = {host: each.reason for host, each in troubles.items() if host not in admitted.plans}
        if path.suffix.lower() == ".json":
            text = plan_file.text(admitted.plans, admitted.schedule, missing, self.rollout.agenda.get().max_down)
        else:
            text = markdown.plan(reviewed, missing)
        try:
            put(str(path), text.encode("utf-8", "backslashreplace"))
        except OSError as error:
            raise ProvisionError(f"Cannot write {path}: {error.strerror}. Fix kubenode_plan_file.") from None

    def _become_holder(self, admitted: Admitted) -> None:
        """Name this run for its lock, and with a kubeconfig, take the cluster's Lease and keep it renewed.

        No Lease is taken unless some node knows its Node, since only that shows that the kubeconfig is for the right
        cluster.
        """
        run, plans = self.rollout, admitted.plans.values()
        locks = run.locks.get()
        holder = locks.holder or lock.holder_of_this_run(self.task_vars, max(each.seconds_away for each in plans))
        run.locks.set(locks._replace(holder=holder))
        known = next((plan for plan in plans if plan.kubeconfig and plan.answer.status.uid), None)
        if locks.holder or not known:
            return
        objects = self.connect(Variables({"kubenode_kubeconfig": known.kubeconfig}.get))
        objects.node(known.answer.status.name, known.answer.status.uid)
        held = HeldLease(f"{holder.name} ({os.urandom(4).hex()})", known.kubeconfig)
        lease = Lease(objects.client, held.identity)
        has_waited = lease.acquire(
            lambda other: self.say(f"Waiting for the run that holds the cluster's Lease: {other}")
        )
        run.locks.set(locks._replace(holder=holder._replace(has_lease=True), lease=held, is_plan_stale=has_waited))
        lease.keep_while(lambda: run.locks.get().lease == held and not lock.has_ended(holder))

    def _close(self) -> Result:
        """Fail a host that has a trouble, which gives the run its exit code.

        The first host also fails for a fault of the whole run. It sums up next, and so counts as unreachable only then.
        """
        run = self.rollout
        trouble = policy.trouble_of(run, self.host)
        if self.host != self.task_vars["ansible_play_hosts_all"][0]:
            return _failure(trouble)
        self._release_lease()
        if trouble and trouble.kind is Kind.UNREACHABLE:
            return _stats(summary.counts(run))
        has_trouble_outside = not policy.troubles(run).keys() <= set(run.scope.get().nodes)
        return _failure(trouble) if trouble or policy.has_stopped(run) or has_trouble_outside else {}

    def _release_lease(self) -> None:
        try:
            if self.cluster:
                self.cluster.lease.release()
        except ProvisionError as error:
            self.warnings.append(f"The cluster's Lease could not be freed, and lapses within a minute. {error}")
        self.rollout.locks.set(self.rollout.locks.get()._replace(lease=None))

    def _sum_up(self) -> Result:
        self.warnings += summary.warnings(self.rollout)
        lines = summary.lines(self.rollout, self._rollback_command())
        trouble = self.rollout.noted_trouble(self.host)
        if trouble and trouble.kind is Kind.UNREACHABLE:
            is_printed = console.say(self.secrets().hide(lines))
            return _failure(trouble) if is_printed else {**_failure(trouble), "msg": "\n".join(lines)}
        return {**shown(lines, is_plain=True), **_stats(summary.counts(self.rollout))}

    def _rollback_command(self) -> str:
        """Return the command that takes a run back, but for the run's id at its end."""
        words = [word for source in self.task_vars.get("ansible_inventory_sources", ()) for word in ("-i", str(source))]
        pattern = self.rollout.scope.get().variables.get(_HOSTS)
        words += ["kubenode.provision.rollback", *(["-e", f"{_HOSTS}={choice.joined(pattern)}"] if pattern else [])]
        limit = self.task_vars.get("ansible_limit")
        if limit and not continuity.began_on_other_hosts(self.rollout):
            words += ["--limit", str(limit)]
        return f"{shlex.join(['ansible-playbook', *words])} -e kubenode_rollback_run="


def _failure(trouble: Trouble | None) -> Result:
    key = "unreachable" if trouble and trouble.kind is Kind.UNREACHABLE else "failed"
    return {key: True, "msg": f"{trouble.kind.value if trouble else 'The run has failed'}. The summary says why."}


def _stats(counts: dict[str, int]) -> Result:
    return {"ansible_stats": {"data": counts, "per_host": False, "aggregate": False}}


def _on_controller(path: str) -> Path:
    return Path(path).expanduser().absolute()
