#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _audit
short_description: Look at a node (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.spec
  - kubenode.provision.common.code
description:
  - Internal to the playbook C(kubenode.provision.audit).
  - It may change in any release, so use that instead.
options:
  expected_gpus:
    description: The variable C(kubenode_expected_gpus).
    type: int
  cis_skips:
    description: The CIS checks to leave out. Without this option, none is run.
    type: list
    elements: str
  upgrade_to:
    description: The major and the minor number of C(kubenode_audit_upgrade_to).
    type: list
    elements: int
    default: []
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.audit
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle

OPTIONS = {
    "spec": bundle.UNLOGGED,
    "_code": bundle.UNLOGGED,
    "expected_gpus": {"type": "int"},
    "cis_skips": {"type": "list", "elements": "str"},
    "upgrade_to": {"type": "list", "elements": "int", "default": []},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    bundle.run(module, "audit")


if __name__ == "__main__":
    main()
