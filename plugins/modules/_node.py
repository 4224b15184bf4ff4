#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _node
short_description: Plan or change the parts of a node (internal)
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.spec
  - kubenode.provision.common.code
description:
  - The playbooks, the roles and the modules for the kubelet and for swap all run this.
  - It may change in any release, so use those instead.
options:
  step:
    description: What to do. The last two keep the note that C(kubelet_after_restart) has yet to run.
    type: str
    choices: [plan, change, owe_hook, settle_hook]
    required: true
  supplies:
    description: The files that an earlier answer has asked for.
    type: dict
  max_disruption:
    description: Refuse a change that disrupts more than this.
    type: str
    choices: [NONE, LABELS, TUNING, RESTART, DRAIN, REBOOT]
    default: DRAIN
  facts:
    description: Also gather the facts, unless a change is yet to come.
    type: bool
    default: false
  watch:
    description: A plan tells the node's status. A change waits until a node that was well is so again.
    type: bool
    default: false
  needs_lease:
    description: A plan with any change tells the node's status.
    type: bool
    default: false
  is_last_check:
    description: With O(watch), a change after which the node is well has passed, since no soak or gate follows.
    type: bool
    default: true
  approved:
    description: Refuse a change whose lines have another digest.
    type: str
  before:
    description: After a reboot or the user's tasks, the node's status from before those.
    type: dict
  has_rebooted:
    description: Whether this is the call that follows a reboot.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle

OPTIONS = {
    "spec": bundle.UNLOGGED,
    "_code": bundle.UNLOGGED,
    "step": {"type": "str", "choices": ["plan", "change", "owe_hook", "settle_hook"], "required": True},
    "supplies": {"type": "dict", "no_log": True},
    "max_disruption": {
        "type": "str",
        "choices": ["NONE", "LABELS", "TUNING", "RESTART", "DRAIN", "REBOOT"],
        "default": "DRAIN",
    },
    "facts": {"type": "bool", "default": False},
    "watch": {"type": "bool", "default": False},
    "needs_lease": {"type": "bool", "default": False},
    "is_last_check": {"type": "bool", "default": True},
    "approved": {"type": "str"},
    "before": {"type": "dict"},
    "has_rebooted": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    bundle.run(module, "node", may_keep=not module.check_mode)


if __name__ == "__main__":
    main()
