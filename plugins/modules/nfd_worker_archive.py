#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: nfd_worker_archive
short_description: Write the worker as one executable file
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.archive
description:
  - Builds C(kubenode-nfd-worker) on the controller and writes it on the host. It runs on Python 3.8 or newer.
  - The same collection and PyYAML give the same bytes.
  - To install the worker as a service, use the role P(kubenode.provision.nfd_worker#role) instead.
options:
  dest:
    description: The file to write. Missing folders are made.
    type: path
    required: true
"""

EXAMPLES = """
- name: Put the worker into a machine image
  kubenode.provision.nfd_worker_archive:
    dest: /opt/image/usr/local/bin/kubenode-nfd-worker
"""

RETURN = """
dest:
  description: The file.
  returned: success
  type: str
"""

import base64
import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.bundle import UNLOGGED
from ..module_utils.entry import answer
from ..module_utils.host.files import FileChange
from ..module_utils.nfd.worker.program import executable


def main() -> None:
    module = AnsibleModule(
        argument_spec={"dest": {"type": "path", "required": True}, "_archive": UNLOGGED}, supports_check_mode=True
    )

    def call() -> dict[str, object]:
        program = executable(base64.b64decode(module.params["_archive"]), "/usr/bin/env python3")
        change = FileChange.plan(os.path.abspath(module.params["dest"]), program, 0o755)
        if change.changed and not module.check_mode:
            change.apply()
        return {"changed": change.changed, "diff": [change.diff()] if change.changed else [], "dest": change.path}

    answer(module, call)


if __name__ == "__main__":
    main()
