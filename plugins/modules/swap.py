#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: swap
short_description: Provide swap that the kubelet accepts
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.from_roles.swap
description:
  - Makes swap that comes on at each boot, and restarts the kubelet so that it sees it. A change that fails is undone.
  - The kubelet's C(failSwapOn) and C(LimitedSwap) follow, unless you set them. On Kubespray, run
    M(kubenode.provision.kubelet_config) first.
  - Each option is a variable of the role P(kubenode.provision.swap#role) without its prefix C(swap_), and messages
    use the variable's name.
  - It restarts the kubelets of all the play's hosts at once, so set C(serial).
"""

EXAMPLES = """
- name: Provide compressed swap in memory
  kubenode.provision.swap:
    backend: zram
    size: 25%

- name: Remove the swap
  kubenode.provision.swap:
    state: absent
"""

RETURN = """
changes:
  description: One line for each thing that was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: ["swap: none → 1024M of zram"]
restarted:
  description: Whether the kubelet was restarted, or in check mode would be.
  returned: success
  type: bool
checks:
  description: What was checked after the change, and what was not. It is empty in check mode, or with nothing to prove.
  returned: success
  type: str
"""
