"""What the module `_audit` does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..audit.probe import Probe
from ..entry import answer
from ..host.commands import run
from ..run.catalog import NodeSpec
from ..run.machine import Machine

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    given = module.params
    machine = Machine.here(run)

    def call() -> dict[str, object]:
        spec = NodeSpec.from_json(given["spec"])
        found = Probe(machine, spec, given["expected_gpus"], given["cis_skips"], given["upgrade_to"]).look()
        told = {key: found.pop(key) for key in found.keys() & {"for_controller"}}
        return {"audit": {**machine.root.secrets.hide(found), **told}}

    answer(module, call, machine.root.secrets)
