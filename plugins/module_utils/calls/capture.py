"""What the module `_capture` does."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..capture import reading
from ..entry import answer
from ..host.commands import run
from ..run.catalog import NodeSpec
from ..run.machine import Machine

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    machine = Machine.here(run)

    def call() -> dict[str, object]:
        given = json.loads(module.params["given"])
        node = machine.look(NodeSpec.from_json(module.params["spec"]), {})
        items = reading.read(node, reading.Kubesprays(**given["kubesprays"]), given["salt"])
        # As one text, nothing in it can be taken for Jinja or for one of Ansible's own keys.
        return {"found": json.dumps(items)}

    answer(module, call, machine.root.secrets)
