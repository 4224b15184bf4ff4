#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: feature_file
short_description: Write a Node Feature Discovery label file
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.libraries
description:
  - Writes one file in C(features.d), in a single step, so that no reader sees half of it.
  - Names and values are checked against the rules of Kubernetes first.
options:
  name:
    description: The file's name. Where two files give the same label, the name that sorts later wins.
    type: str
    required: true
  labels:
    description:
      - The labels. A name without a prefix gets C(feature.node.kubernetes.io/).
      - Booleans and whole numbers become text. Quote anything with a decimal point or a leading zero.
      - Required unless O(state=absent).
    type: dict
  expires:
    description:
      - When the labels end. Give a time such as V(2030-01-31T12:00:00Z), a duration such as V(2h), or V(reboot).
      - A duration counts from when these labels were written. A later run renews it only once it is over.
    type: str
  state:
    description: Whether the file exists.
    type: str
    choices: [present, absent]
    default: present
  directory:
    description: The folder of label files. It is made if it is missing.
    type: path
    default: /etc/kubernetes/node-feature-discovery/features.d
  wait:
    description: Return only once the Node has the file's labels, and has lost those that this call took out of it.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds O(wait) may take.
    type: int
    default: 60
  kubeconfig:
    description: The node's credentials, for O(wait). By default, the kubelet's.
    type: path
"""

EXAMPLES = """
- name: Tell workloads that the node is configured
  kubenode.provision.feature_file:
    name: configured
    labels:
      configuration-complete: true
      example.com/driver: "1.10"
    wait: true

- name: Withdraw those labels
  kubenode.provision.feature_file:
    name: configured
    state: absent
"""

RETURN = """
path:
  description: The label file.
  returned: success
  type: str
"""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.engine.transaction import apply_final
from ..module_utils.entry import LIBRARIES, answer
from ..module_utils.host.root import Root
from ..module_utils.nfd.label_files.folder import FEATURES_DIR
from ..module_utils.parts.feature_files import Spec, plan_on

OPTIONS = {
    "name": {"type": "str", "required": True},
    "labels": {"type": "dict"},
    "expires": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "directory": {"type": "path", "default": FEATURES_DIR},
    "wait": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 60},
    "kubeconfig": {"type": "path"},
    **LIBRARIES,
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    given = module.params

    def call() -> dict[str, object]:
        file = {key: given[key] for key in ("name", "labels", "expires")}
        timeout = given["wait_timeout"] if given["wait"] and not module.check_mode else None
        spec = Spec([file], wait_timeout=timeout, directory=given["directory"], kubeconfig=given["kubeconfig"])
        plan = plan_on(spec, Root())
        if not module.check_mode:
            apply_final(plan)
            for wait in plan.waits:
                wait()
        path = os.path.join(given["directory"], given["name"])
        return {"changed": bool(plan.actions), "diff": plan.diffs(), "path": path}

    answer(module, call)


if __name__ == "__main__":
    main()
