#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: kubelet_facts
short_description: Gather facts about a node's kubelet
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.root
  - kubenode.provision.common.libraries
description:
  - Finds the kubelet from its process, or from its systemd unit if it is not running.
  - On a host with no kubelet, the facts are null and the config is empty.
"""

EXAMPLES = """
- name: Gather facts about the kubelet
  kubenode.provision.kubelet_facts:

- name: Show the name of its Node
  ansible.builtin.debug:
    var: ansible_facts.kubelet.node_name
"""

RETURN = """
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    kubelet:
      description: What was found.
      type: dict
      contains:
        layout:
          description: One of V(kubeadm), V(kubespray), V(k3s), V(rke2), V(systemd) and V(unknown).
          type: str
        version:
          description: The version of the kubelet's program.
          type: str
          sample: 1.34.3
        node_name:
          description: The name in the kubelet's client certificate.
          type: str
        config:
          description:
            - The main config file, the drop-ins and the flags, merged as the kubelet merges them.
            - Defaults are not filled in, and C(staticPodURLHeader) is hidden.
          type: dict
        pulls:
          description:
            - C(at_once) is how many image pulls can run, and C(limited_by) is V(slots), V(rate) or V(runtime).
            - C(slots), C(per_second) and C(burst) are the kubelet's limits, and C(downloads) is that of the C(runtime).
            - C(downloads_are_shared) is true if that holds for the whole node, and false if for each image.
            - A limit that is null does not exist.
          type: dict
          version_added: 0.2.0
        history:
          description:
            - The last 20 changes that this collection made to the node, oldest first.
            - Each has C(time), C(outcome), C(error) and C(changes), with C(what), C(before), C(after) and C(why).
            - The outcome is V(kept), V(undone), V(undo failed) or V(incomplete).
            - C(more_changes) counts the changes past the first 100.
          type: list
          elements: dict
          version_added: 0.2.0
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.entry import LIBRARIES, answer
from ..module_utils.host.commands import run
from ..module_utils.host.root import Root
from ..module_utils.run.facts import gather


def main() -> None:
    module = AnsibleModule(
        argument_spec={"root": {"type": "path", "default": "/"}, **LIBRARIES}, supports_check_mode=True
    )

    def call() -> dict[str, object]:
        facts, warnings = gather(Root.checked(module.params["root"]).live(run), run)
        return {"ansible_facts": {"kubelet": facts}, "warnings": warnings}

    answer(module, call)


if __name__ == "__main__":
    main()
