#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _run
short_description: One step that concerns a whole run (internal)
version_added: 0.4.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
description:
  - Internal to the playbook C(kubenode.provision.site). The other playbooks choose their nodes with it too.
  - It may change in any release, so use that instead.
options:
  step:
    description: What to do.
    type: str
    choices: [choose, admit, close, sum_up]
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""
