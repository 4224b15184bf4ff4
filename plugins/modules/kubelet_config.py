#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: kubelet_config
short_description: Set kubelet options, verify the restart and undo it on failure
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.from_roles.kubelet
description:
  - Writes one config drop-in with the fields that you set, and restarts the kubelet only if it must.
  - The options describe the whole drop-in. A field that an earlier task set, and this one leaves out, goes back to the
    installer's value.
  - Each option is a variable of the role P(kubenode.provision.kubelet#role) without its prefix C(kubelet_), and
    messages use the variable's name.
  - It restarts the kubelets of all the play's hosts at once, so set C(serial).
"""

EXAMPLES = """
- name: Pull five images at once, and allow 200 pods
  kubenode.provision.kubelet_config:
    max_parallel_image_pulls: 5
    config_extra_args: {maxPods: 200}

- name: Go back to the installer's settings
  kubenode.provision.kubelet_config:
    state: absent
"""

RETURN = """
changes:
  description: One line for each thing that was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: ["kubelet maxParallelImagePulls: 1 → 5"]
restarted:
  description: Whether the kubelet was restarted, or in check mode would be.
  returned: success
  type: bool
checks:
  description: What was checked after the change, and what was not. It is empty in check mode, or with nothing to prove.
  returned: success
  type: str
"""
