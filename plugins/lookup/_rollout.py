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
from ..plugin_utils.rollout.ledger import Ledger
from ..plugin_utils.rollout.rollout import Rollout

_BASTION = "bastion"


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any], **options: object) -> list[object]:
        rollout = Rollout(Ledger.of_this_run())

        def behind_bastion() -> list[str]:
            return (
                [host for host in rollout.nodes() if host != _BASTION] if _BASTION in variables["groups"]["all"] else []
            )

        def must_end() -> bool:
            """With no host left to sum up on, Ansible ends the playbook by itself."""
            return rollout.stops_after_batch_of(variables["inventory_hostname"]) and rollout.reporter() is not None

        questions: dict[str, Callable[[], object]] = {
            "nodes": lambda: _pattern(rollout.nodes()),
            "behind_bastion": lambda: _pattern(behind_bastion()),
            "to_change": lambda: _pattern(host for batch in rollout.batches() for host in batch),
            "serial": lambda: as_serial(rollout.batches()),
            "must_end": must_end,
            "reporter": lambda: _pattern(filter(None, [rollout.reporter()])),
            "has_stopped": lambda: bool(rollout.casualties()),
        }
        return [questions[term]() for term in terms]


def _pattern(hosts: Iterable[str]) -> str:
    """The comma keeps a name with a colon whole. !all is no host, without the warning that an empty pattern gives."""
    return "".join(f"{host}," for host in hosts) or "!all"
