#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _cluster
short_description: Change NFD's side of the cluster (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
description:
  - Internal to the role P(kubenode.provision.nfd_cluster#role) and the playbook C(kubenode.provision.take_over).
  - It may change in any release, so use that instead.
options:
  step:
    description: V(deploy) applies the role's variables. The others are steps of the hand-over.
    type: str
    choices: [deploy, stop_masters, verdict]
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.nfd_cluster
"""

RETURN = ""
