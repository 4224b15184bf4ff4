# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: apply_scheduling
short_description: Put one nodeSelector, tolerations and affinity into every pod template
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
description:
  - Reaches pod templates at any depth, custom resources whose CRD is among the manifests, and the resources of
    widespread operators. Any other object that may lead to pods is named in a warning.
  - What a template has already is kept. Required node affinities are combined so that both hold.
  - What runs on every node, such as a DaemonSet, takes only the tolerations, unless an override gives it more.
positional: scheduling, overrides
options:
  _input:
    description: A list of Kubernetes manifests, or YAML text, which is read as Helm reads it.
    type: raw
    required: true
  scheduling:
    description: Any of C(nodeSelector), C(tolerations) and C(affinity), as in a pod's spec.
    type: dict
    required: true
  overrides:
    description:
      - Such blocks for single workloads, each under a name, a pattern such as C(*-exporter), or C(Kind/name).
      - Each key replaces the global one. An empty key opts out of it, and an empty block of all three.
      - Under C(Kind/name), C(path) says where the keys go, such as C(spec.groups.*.placement). It may be a list.
      - One that matches no workload is an error.
    type: dict
    default: {}
"""

EXAMPLES = """
- name: Send all but the DNS server to the infra pool
  ansible.builtin.debug:
    msg: "{{ manifests | kubenode.provision.apply_scheduling(pool, overrides={'dns': {}}) }}"
  vars:
    pool:
      nodeSelector: {example.com/pool: infra}
      tolerations: [{key: example.com/pool, operator: Exists}]
    manifests:
      - {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: []}}
      - {apiVersion: v1, kind: Pod, metadata: {name: dns}, spec: {containers: []}}
"""

RETURN = """
_value:
  description: The manifests, in the same order.
  type: list
  elements: dict
"""

from collections.abc import Callable, Iterator
from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.utils.display import Display

from ..module_utils.host.errors import ProvisionError
from ..plugin_utils.scheduling import helm_yaml, placement


def apply_scheduling(objects: object, scheduling: object, overrides: object = None) -> list[Any]:
    try:
        if isinstance(objects, str):
            objects = helm_yaml.load(objects)
        placed = placement.apply(list(objects) if isinstance(objects, Iterator) else objects, scheduling, overrides)
    except ProvisionError as error:
        raise AnsibleFilterError(str(error)) from None
    for warning in placed.warnings:
        Display().warning(f"apply_scheduling: {warning}")
    return placed.objects


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"apply_scheduling": apply_scheduling}
