# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: matches_rule
short_description: Whether a node's features match a Node Feature Discovery rule
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
description:
  - Runs the worker's own rule engine on the controller.
options:
  _input:
    description: The fact C(ansible_facts.node_features), or the spec of a NodeFeature.
    type: dict
    required: true
  rule:
    description:
      - A rule, which needs no name or labels.
      - With a list of rules or a NodeFeatureRule manifest, the test holds if any of the rules matches.
    type: raw
    required: true
"""

EXAMPLES = """
- name: Group the nodes that have an NVIDIA device
  ansible.builtin.group_by:
    key: nvidia
  when: ansible_facts.node_features is kubenode.provision.matches_rule(rule)
  vars:
    rule:
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
"""

RETURN = """
_value:
  description: Whether the rule matches.
  type: bool
"""

from collections.abc import Callable, Mapping

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ..module_utils.host.errors import ProvisionError
from ..module_utils.nfd.labels import custom
from ..module_utils.nfd.rules import engine
from ..plugin_utils.inputs.variables import plain


def matches_rule(facts: object, rule: object) -> bool:
    if not isinstance(facts, Mapping) or not isinstance(facts.get("features"), Mapping):
        raise AnsibleError(
            "matches_rule tests ansible_facts.node_features. Run kubenode.provision.node_features first."
        )
    try:
        rules = custom.checked(plain(rule))
    except ProvisionError as error:
        raise AnsibleError(f"matches_rule: {error}") from None
    results = engine.Engine(rules).run(dict(facts["features"])).values()
    for result in results:
        for problem in result.problems:
            Display().warning(f"matches_rule: Rule {result.rule.name!r}: {problem}")
    return any(result.matched for result in results)


class TestModule:
    def tests(self) -> dict[str, Callable[..., bool]]:
        return {"matches_rule": matches_rule}
