#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _node_change
short_description: Change the kubelet and swap in one transaction (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.request
  - kubenode.provision.common.libraries
description:
  - Internal to the roles P(kubenode.provision.kubelet#role) and P(kubenode.provision.swap#role).
  - It may change in any release, so use them instead.
"""

EXAMPLES = """
- name: Use the role
  ansible.builtin.import_role:
    name: kubenode.provision.kubelet
"""

RETURN = ""


from ansible.module_utils.basic import AnsibleModule

from ..module_utils.change import node
from ..module_utils.change.converge import converge
from ..module_utils.entry import REQUEST, answer, request_of
from ..module_utils.host.commands import run
from ..module_utils.host.root import Root


def main() -> None:
    module = AnsibleModule(argument_spec=REQUEST, supports_check_mode=True)
    root, wanted = Root(), node.Wanted.from_json(request_of(module))
    answer(module, lambda: converge(root, run, lambda: node.plan(root, run, wanted), module.check_mode).result())


if __name__ == "__main__":
    main()
