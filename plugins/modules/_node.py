#!/usr/bin/python
# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
module: _node
short_description: Plan or change the parts of a node (internal)
version_added: 0.2.0
author: The kubenode.provision project (@kubenode)
extends_documentation_fragment:
  - kubenode.provision.common
  - kubenode.provision.common.spec
  - kubenode.provision.common.libraries
description:
  - The playbooks, the roles and the modules for the kubelet and for swap all run this.
  - It may change in any release, so use those instead.
options:
  step:
    description: What to do. The last two keep the note that C(kubelet_after_restart) has yet to run.
    type: str
    choices: [plan, change, owe_hook, settle_hook]
    required: true
  supplies:
    description: The files that an earlier answer has asked for.
    type: dict
  most:
    description: Refuse a change that disrupts more than this.
    type: str
    choices: [NONE, LABELS, TUNING, RESTART, DRAIN, REBOOT]
    default: DRAIN
  facts:
    description: Also gather the facts, unless a change is yet to come.
    type: bool
    default: false
  watch:
    description: A plan tells how the node stands in its cluster. A change waits until a node that was well is so again.
    type: bool
    default: false
  approved:
    description: Refuse a change whose lines have another digest.
    type: str
  before_boot:
    description: Only in the call that follows a reboot. It holds how the node stood in its cluster before that.
    type: dict
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = ""

from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils.engine.plan import Disruption
from ..module_utils.entry import LIBRARIES, SPEC, answer
from ..module_utils.host.commands import run
from ..module_utils.proof.standing import Standing
from ..module_utils.run import hooks, steps
from ..module_utils.run.catalog import NodeSpec
from ..module_utils.run.machine import Machine

OPTIONS = {
    **SPEC,
    **LIBRARIES,
    "step": {"type": "str", "choices": ["plan", "change", "owe_hook", "settle_hook"], "required": True},
    "supplies": {"type": "dict", "no_log": True},
    "most": {"type": "str", "choices": [level.name for level in Disruption], "default": "DRAIN"},
    "facts": {"type": "bool", "default": False},
    "watch": {"type": "bool", "default": False},
    "approved": {"type": "str"},
    "before_boot": {"type": "dict"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    given = module.params
    machine = Machine.here(run)

    def call() -> dict[str, object]:
        if given["step"] in ("owe_hook", "settle_hook"):
            hooks.set_owed(machine.root, given["step"] == "owe_hook")
            return {}
        spec = NodeSpec.from_json(given["spec"])
        if given["step"] == "plan" or module.check_mode:
            said = steps.plan(spec, machine, given["watch"])
            is_settled = module.check_mode or not said.changed
        else:
            most, approved = Disruption[given["most"]], given["approved"] or ""
            before = Standing(**given["before_boot"]) if given["before_boot"] else None
            change = partial(steps.change, spec, machine, given["supplies"] or {}, most, approved, bool(before))
            said = steps.watched(change, machine, spec.options.verify_timeout, before) if given["watch"] else change()
            is_settled = not (said.needs or said.ends_boot)
        return steps.with_facts(said, machine) if given["facts"] and is_settled else {"answer": said.to_json()}

    answer(module, call, machine.root.secrets)


if __name__ == "__main__":
    main()
