#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _cluster
short_description: Change NFD's side of the cluster (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.request
  - kubenode.provision.common.libraries
description:
  - Internal to the role P(kubenode.provision.nfd_cluster#role) and the playbook C(kubenode.provision.take_over).
  - It may change in any release, so use that instead.
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.nfd_cluster
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster import deploy, masters, objects
from ..module_utils.entry import REQUEST, answer, request_of


def main() -> None:
    module = AnsibleModule(argument_spec=REQUEST, supports_check_mode=True)
    request = request_of(module)

    def call() -> dict[str, object]:
        cluster, step = objects.connect(request["kubeconfig"]), request["step"]
        if step == "verdict":
            return masters.verdict(cluster)
        if step == "stop_masters":
            return masters.stop(cluster, request["timeout"], module.check_mode)
        wanted = deploy.Wanted(request["manifests"], request["prune_job"], request["timeout"])
        return (deploy.present if step == "present" else deploy.absent)(cluster, wanted, module.check_mode)

    answer(module, call)


if __name__ == "__main__":
    main()
