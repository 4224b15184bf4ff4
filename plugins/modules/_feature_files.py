#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _feature_files
short_description: Write all label files in one module run (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.diff
  - kubenode.provision.common.request
  - kubenode.provision.common.libraries
description:
  - Internal to the role P(kubenode.provision.feature_files#role).
  - It may change in any release, so use that or M(kubenode.provision.feature_file) instead.
"""

EXAMPLES = """
- name: Use the role
  ansible.builtin.import_role:
    name: kubenode.provision.feature_files
"""

RETURN = ""


from ansible.module_utils.basic import AnsibleModule

from ..module_utils.entry import REQUEST, answer, request_of
from ..module_utils.host.root import Root
from ..module_utils.labels.ensure import Wait, ensure_files
from ..module_utils.labels.folder import FEATURES_DIR
from ..module_utils.labels.managed import LabelFile


def main() -> None:
    module = AnsibleModule(argument_spec=REQUEST, supports_check_mode=True)
    request = request_of(module)
    files = [LabelFile(*file) for file in request["files"]]
    wait = Wait(request["wait_timeout"], None) if request["wait_timeout"] else None
    for warning in request["warnings"]:
        module.warn(warning)
    answer(module, lambda: ensure_files(Root(), FEATURES_DIR, files, request["purge"], wait, module.check_mode))


if __name__ == "__main__":
    main()
