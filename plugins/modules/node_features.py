#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: node_features
short_description: Gather a node's features and labels as facts
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.root
  - kubenode.provision.common.libraries
description:
  - Runs the same discovery as the worker. It needs neither the worker nor a cluster.
  - What cannot be read is left out, with a warning.
options:
  features_dir:
    description: The folder of label files. By default, the usual one below O(root).
    type: path
  config:
    description: Keys of C(nfd-worker.conf), as in C(nfd_worker_config). By default, the installed worker's.
    type: dict
  rules:
    description: Rules, as in C(nfd_worker_rules). By default, the installed worker's, unless O(config) is given.
    type: raw
"""

EXAMPLES = """
- name: Gather the node's features
  kubenode.provision.node_features:

- name: Show its kernel
  ansible.builtin.debug:
    var: ansible_facts.node_features.labels['feature.node.kubernetes.io/kernel-version.full']
"""

RETURN = """
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    node_features:
      description: What was discovered.
      type: dict
      contains:
        labels:
          description: Each label's full name and its value.
          type: dict
          sample: {feature.node.kubernetes.io/memory-swap: "true"}
        annotations:
          description: Those that rules give.
          type: dict
          version_added: 0.2.0
        extended_resources:
          description: Those that rules give, with their amounts.
          type: dict
          version_added: 0.2.0
        taints:
          description: Those of the rules that match, as V(key=value:Effect). Only C(node_admin_rule_taints) sets them.
          type: list
          elements: str
          version_added: 0.2.0
        features:
          description: The C(flags), C(attributes) and C(instances), as in the spec of a NodeFeature.
          type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.entry import LIBRARIES, answer
from ..module_utils.host.root import Root
from ..module_utils.nfd.labels import custom
from ..module_utils.nfd.labels.collector import collect
from ..module_utils.nfd.rules.shapes import within
from ..module_utils.nfd.worker.config import config_file

OPTIONS = {
    "root": {"type": "path", "default": "/"},
    "features_dir": {"type": "path"},
    "config": {"type": "dict"},
    "rules": {"type": "raw"},
    **LIBRARIES,
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    given = module.params

    def call() -> dict[str, object]:
        root = Root.checked(given["root"])
        config = (
            config_file.installed(root) if given["config"] is None else config_file.parse(given["config"], "config")
        )
        chosen = config.labels
        if given["rules"] is not None:
            with within("rules"):
                chosen = chosen._replace(rules=custom.checked(given["rules"]))
        report = collect(root, chosen, features_dir=given["features_dir"])
        return {"ansible_facts": {"node_features": report.facts()}, "warnings": report.warnings}

    answer(module, call)


if __name__ == "__main__":
    main()
