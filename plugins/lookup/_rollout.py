# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: _rollout
short_description: The hosts and batches of a play (internal)
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
description:
  - Internal to the playbooks. It may change in any release.
options:
  _terms:
    description: The question, such as V(nodes) or V(serial).
    type: list
    elements: str
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = """
_raw:
  description: A host pattern, a list of hosts or of batch sizes, the name of a step, or true or false.
  type: list
  elements: raw
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.rollout import hosts_of_plays, lock, policy, state
from ..plugin_utils.rollout.batches import as_serial
from ..plugin_utils.rollout.state import Run

_BASTION = "bastion"


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any], **options: object) -> list[object]:
        run = Run.of_playbook()
        host = str(variables.get("inventory_hostname", ""))
        hosts: dict[str, Callable[[Run], Iterable[str]]] = {
            "nodes": lambda run: run.scope.get().nodes,
            "behind_bastion": partial(_behind_bastion, variables),
            "to_lock_for": hosts_of_plays.to_lock_for,
            "to_reboot_with_no_need": hosts_of_plays.to_reboot_with_no_need,
            "to_rehearse": hosts_of_plays.to_rehearse if variables["ansible_check_mode"] else lambda run: (),
            "to_change_plainly": hosts_of_plays.to_change_plainly,
            "to_change_between_user_tasks": hosts_of_plays.to_change_between_user_tasks,
            "going_back": policy.going_back,
            "to_close": hosts_of_plays.to_close,
        }
        others: dict[str, Callable[[], object]] = {
            "has_chosen": lambda: bool(run.scope.get().began),
            "serial": lambda: as_serial(run.agenda.get().batches),
            "to_lock": lambda: lock.hosts_to_lock(run),
            "lock_hosts": lambda: list(run.scope.get().lock_hosts),
            "node_name": lambda: run.hosts[host].plan.answer.node_name,
            "is_plan_stale": lambda: policy.must_plan_again(run),
            "locked": lambda: list(run.locks.get().hosts),
            "visits": lambda: [each.host for each in policy.visits(run, host)],
            "next_step": lambda: policy.next_step(run, host).value,
            "batch_has_gate": lambda: any(run.hosts[each].plan.has_gate for each in variables["ansible_play_batch"]),
            "has_stopped": lambda: policy.has_stopped(run),
            "is_lost": lambda: run.lost[host] == variables["__kubenode_steps"],
            "hears_of_losses": state.listening().get,
        }
        return [_pattern(hosts[term](run)) if term in hosts else others[term]() for term in terms]


def _behind_bastion(variables: dict[str, Any], run: Run) -> list[str]:
    """Return the nodes behind Kubespray's bastion. If none were chosen, return every host, for the play to refuse."""
    if not run.scope.get().began:
        return list(variables["groups"]["all"])
    has_bastion = _BASTION in variables["groups"]["all"]
    return [host for host in run.scope.get().nodes if host != _BASTION] if has_bastion else []


def _pattern(hosts: Iterable[str]) -> str:
    """Return a host pattern that matches exactly these hosts.

    The comma keeps a name with a colon whole. !all is no host, without the warning that an empty pattern gives.
    """
    return "".join(f"{host}," for host in hosts) or "!all"
