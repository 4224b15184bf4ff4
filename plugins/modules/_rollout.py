#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _rollout
short_description: One step of a rollout for one host (internal)
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
description:
  - Internal to the playbooks C(site), C(rollback) and C(reboot).
  - It may change in any release, so use those instead.
options:
  step:
    description: What to do.
    type: str
    choices: [plan, lock, owe_reboot, renew, check, enter_gate, pass_gate, change, soak, confirm, plan_revert, unlock]
    required: true
  visited:
    description: The host with the lock, to which the task is delegated.
    type: str
  number:
    description: Which of the host's visits the check is to make.
    type: int
  phase:
    description: Whether the gate is that before the change, or that after it.
    type: str
    choices: [before, after]
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""
