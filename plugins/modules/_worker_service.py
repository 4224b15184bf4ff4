#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _worker_service
short_description: Install or remove the worker's service (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.request
  - kubenode.provision.common.archive
  - kubenode.provision.common.libraries
description:
  - Internal to the role P(kubenode.provision.nfd_worker#role).
  - It may change in any release, so use that instead.
"""

EXAMPLES = """
- name: Use the role
  ansible.builtin.import_role:
    name: kubenode.provision.nfd_worker
"""

RETURN = ""

import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.change import worker, worker_removal
from ..module_utils.change.converge import converge
from ..module_utils.change.transaction import Plan
from ..module_utils.entry import OPAQUE, REQUEST, answer, request_of
from ..module_utils.host import systemd
from ..module_utils.host.commands import run
from ..module_utils.host.payload import unpack
from ..module_utils.host.root import Root

OPTIONS = {**REQUEST, "_archive": OPAQUE}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    root, request = Root(), request_of(module)

    def plan() -> Plan:
        manager = systemd.connect(root, run)
        if request["state"] == "pruned":
            return worker_removal.plan_prune(root, manager)
        if request["state"] == "absent":
            return worker_removal.plan_absent(root, manager)
        wanted = worker.Wanted(unpack(module.params["_archive"]), request["config"], sys.executable)
        return worker.plan(root, manager, wanted)

    answer(module, lambda: converge(root, run, plan, module.check_mode).result())


if __name__ == "__main__":
    main()
