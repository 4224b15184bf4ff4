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
  description: A host pattern, a list of batch sizes, or true or false.
  type: list
  elements: raw
"""

from collections.abc import Callable, Iterable
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.rollout.batches import as_serial
from ..plugin_utils.rollout.rollout import Rollout

_BASTION = "bastion"


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any], **options: object) -> list[object]:
        rollout = Rollout.of_this_run()
        host = variables.get("inventory_hostname", "")

        def behind_bastion() -> list[str]:
            return (
                [each for each in rollout.nodes() if each != _BASTION] if _BASTION in variables["groups"]["all"] else []
            )

        def tasks_of_batch() -> str:
            if not rollout.plan_of(host).goes_in_batches:
                return "change.yml"
            if rollout.ledger.read("is-gated"):
                return "gated_batch.yml"
            return "batch_with_hooks.yml" if rollout.ledger.read("has-hooks") else "batch.yml"

        def locked() -> list[str]:
            found = rollout.ledger.hosts("locked")
            return [*found, *filter(None, [rollout.reporter()])] if found else []

        def to_unlock() -> list[str]:
            """Return the hosts whose locks this host releases.

            One host also acts for those that have failed, since they run no task.
            """
            return [host, *(rollout.casualties() if rollout.ledger.claim("unlocker", host) == host else [])]

        def must_end() -> bool:
            """Return whether we have to end the play after this host's batch.

            With no host left to sum up on, Ansible ends the playbook by itself.
            """
            return rollout.stops_after_batch_of(host) and rollout.reporter() is not None

        def to_sum_up() -> list[str]:
            return [*filter(None, [rollout.reporter()]), *rollout.troubles()]

        questions: dict[str, Callable[[], object]] = {
            "nodes": lambda: _pattern(rollout.nodes()),
            "behind_bastion": lambda: _pattern(behind_bastion()),
            "to_lock": lambda: _pattern(rollout.ledger.read("to-lock") or []),
            "to_change": lambda: _pattern(
                [] if rollout.is_halted() else (each for batch in rollout.batches for each in batch)
            ),
            "serial": lambda: as_serial(rollout.batches),
            "tasks_of_batch": tasks_of_batch,
            "to_visit": lambda: rollout.to_visit(host),
            "must_end": must_end,
            "going_back": lambda: _pattern(rollout.going_back()),
            "locked": lambda: _pattern(locked()),
            "to_unlock": to_unlock,
            "to_sum_up": lambda: _pattern(to_sum_up()),
            "has_stopped": lambda: rollout.is_halted() or bool(rollout.casualties()),
        }
        return [questions[term]() for term in terms]


def _pattern(hosts: Iterable[str]) -> str:
    """Return a host pattern that matches exactly these hosts.

    The comma keeps a name with a colon whole. !all is no host, without the warning that an empty pattern gives.
    """
    return "".join(f"{host}," for host in hosts) or "!all"
