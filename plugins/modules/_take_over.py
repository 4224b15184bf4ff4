#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _take_over
short_description: Adopt a stock master's labels (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.libraries
description:
  - Internal to the playbook C(kubenode.provision.take_over).
  - It may change in any release, so use that instead.
options:
  drop:
    description: The variable C(kubenode_take_over_drop).
    type: list
    elements: str
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.take_over
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import LIBRARIES, answer
from ..module_utils.host.root import Root
from ..module_utils.nfd.worker.publish.take_over import take_over

OPTIONS = {**LIBRARIES, "drop": {"type": "list", "elements": "str", "required": True}}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    answer(module, lambda: take_over(Root(), module.params["drop"], module.check_mode))


if __name__ == "__main__":
    main()
