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
  - kubenode.provision.common.libraries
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

from ..module_utils import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.entry import LIBRARIES, answer
from ..module_utils.host import proc, rollout_lock
from ..module_utils.host.commands import run
from ..module_utils.host.rollout_lock import Holder
from ..module_utils.host.root import Root
from ..module_utils.run import turn

OPTIONS = {
    **LIBRARIES,
    "step": {"type": "str", "choices": ["lock", "unlock", "look", "look_at_etcd", "tell_boot"], "required": True},
    "holder": {"type": "dict"},
    "dead": {"type": "dict"},
    "owes_reboot": {"type": "bool", "default": False},
    "seconds": {"type": "int", "default": 0},
    "were_ready": {"type": "list", "elements": "str", "default": []},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    given = module.params
    root = Root().live(run)

    def call() -> dict[str, object]:
        if given["step"] == "tell_boot":
            return {"boot": proc.boot_id(root)}
        if given["step"] == "lock":
            other = rollout_lock.take(root, Holder(**given["holder"]), given["dead"] and Holder(**given["dead"]))
            if given["owes_reboot"] and not other:
                turn.set_reboot_owed(root)
            return {"other": other and other._asdict()}
        if given["step"] == "unlock":
            rollout_lock.release(root, Holder(**given["holder"]))
            return {}
        if given["step"] == "look_at_etcd":
            return {"fault": turn.fault_of_etcd(root, run, given["seconds"])}
        found = turn.standing_within(root, run, given["seconds"], given["were_ready"])
        if given["holder"]:
            rollout_lock.take(root, Holder(**given["holder"]))
        return {"standing": found._replace(labels={}, ready_pods=())._asdict()}

    answer(module, call)


if __name__ == "__main__":
    main()
