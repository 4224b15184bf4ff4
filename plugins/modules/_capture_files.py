#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _capture_files
short_description: Write the files of variables (internal)
version_added: 0.4.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
description:
  - Internal to the playbook C(kubenode.provision.capture).
  - It may change in any release, so use that instead.
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.capture
"""

RETURN = ""
