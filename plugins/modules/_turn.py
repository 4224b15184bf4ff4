#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _turn
short_description: The steps of a rollout around one host's change (internal)
version_added: 0.3.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.code
description:
  - Internal to the playbooks C(site), C(rollback) and C(reboot).
  - It may change in any release, so use those instead.
options:
  step:
    description: What to do. The action plugin has more steps, and sets the other options.
    type: str
    choices: [lock, unlock, look, look_at_etcd, tell_boot]
    required: true
  holder:
    description: The run that takes, renews or releases the lock.
    type: dict
  dead:
    description: A run that has ended, and whose lock may be taken.
    type: dict
  owes_reboot:
    description: With the lock, note that the run is to reboot this node.
    type: bool
    default: false
  seconds:
    description: How long a fault may take to pass.
    type: int
    default: 0
  were_ready:
    description: The uids of the pods that have to be ready, if they are still there.
    type: list
    elements: str
    default: []
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle

OPTIONS = {
    "_code": bundle.UNLOGGED,
    "step": {"type": "str", "choices": ["lock", "unlock", "look", "look_at_etcd", "tell_boot"], "required": True},
    "holder": {"type": "dict"},
    "dead": {"type": "dict"},
    "owes_reboot": {"type": "bool", "default": False},
    "seconds": {"type": "int", "default": 0},
    "were_ready": {"type": "list", "elements": "str", "default": []},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    bundle.run(module, "turn")


if __name__ == "__main__":
    main()
