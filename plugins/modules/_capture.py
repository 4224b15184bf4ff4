#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _capture
short_description: Read what people have set on a node (internal)
version_added: 0.4.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.spec
  - kubenode.provision.common.code
description:
  - Internal to the playbook C(kubenode.provision.capture).
  - It may change in any release, so use that instead.
options:
  given:
    description: What the inventory sets through Kubespray's variables, and the run's salt for secrets, as JSON.
    type: str
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.capture
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle

OPTIONS = {
    "spec": bundle.UNLOGGED,
    "_code": bundle.UNLOGGED,
    "given": bundle.UNLOGGED,
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    bundle.run(module, "capture")


if __name__ == "__main__":
    main()
