#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _role
short_description: One step of a role that runs on its own (internal)
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
description:
  - Internal to the roles. It may change in any release, so use them instead.
options:
  step:
    description: What to do.
    type: str
    choices: [check, plan, change, prune, settle_hook]
    required: true
  role:
    description: The role whose variables to read, as its C(meta/argument_specs.yml) lists them.
    type: str
"""

EXAMPLES = """
- name: Use a role
  ansible.builtin.import_role:
    name: kubenode.provision.nfd_worker
"""

RETURN = ""
