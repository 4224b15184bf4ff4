#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _visit
short_description: What a rollout asks of a host besides its plan and its change (internal)
version_added: 0.3.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.code
description:
  - Internal to the playbooks C(site), C(rollback), C(reboot) and C(maintain).
  - It may change in any release, so use those instead.
options:
  step:
    description: What to do.
    type: str
    choices: [look, judge, look_at_quorum, lock, renew, unlock, owe_reboot, tell_boot, tell_unfinished]
    required: true
  given:
    description: The options of that step in JSON. As one text, they stay out of the node's journal.
    type: str
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle

LOOKING = ("look", "judge", "look_at_quorum")
BOOKKEEPING = ("lock", "renew", "unlock", "owe_reboot", "tell_boot", "tell_unfinished")
OPTIONS = {
    "_code": bundle.UNLOGGED,
    "step": {"type": "str", "choices": [*LOOKING, *BOOKKEEPING], "required": True},
    "given": bundle.UNLOGGED,
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    bundle.run(module, "visit" if module.params["step"] in LOOKING else "bookkeeping")


if __name__ == "__main__":
    main()
