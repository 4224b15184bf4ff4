#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _change
short_description: One step in the change of a host (internal)
version_added: 0.3.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
description:
  - Internal to the playbooks and the roles. It may change in any release, so use them instead.
options:
  step:
    description: What to do.
    type: str
    choices: [plan, begin, change, finish, prune]
    required: true
  role:
    description: The role that runs on its own. Without one, the step is that of a rollout between the hooks.
    type: str
"""

EXAMPLES = """
- name: Use a role
  ansible.builtin.import_role:
    name: kubenode.provision.nfd_worker
"""

RETURN = ""
