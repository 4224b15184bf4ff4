#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _site_plan
short_description: Check a node, and say what it needs (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.request
  - kubenode.provision.common.libraries
description:
  - Internal to the playbook C(kubenode.provision.site).
  - It may change in any release, so use that instead.
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""

import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.change import site
from ..module_utils.entry import REQUEST, answer, request_of
from ..module_utils.host.commands import run
from ..module_utils.host.root import Root


def main() -> None:
    module = AnsibleModule(argument_spec=REQUEST, supports_check_mode=True)
    answer(module, lambda: site.plan(Root(), run, request_of(module), sys.executable))


if __name__ == "__main__":
    main()
