"""What the module `_node` does."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ..engine.plan import Disruption
from ..entry import answer
from ..host.commands import run
from ..proof.node_status import NodeStatus
from ..run import hooks, review, steps, visit, watching
from ..run.catalog import NodeSpec
from ..run.machine import Machine
from ..run.watching import HealthWatch

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    given = module.params
    machine = Machine.here(run)

    def call() -> dict[str, object]:
        if given["step"] in ("owe_hook", "settle_hook"):
            hooks.set_owed(machine.root, given["step"] == "owe_hook")
            return {}
        spec = NodeSpec.from_json(given["spec"])
        if given["step"] == "plan" or module.check_mode:
            said, seen = steps.plan(spec, machine, given["watch"], given["needs_lease"])
            is_settled = module.check_mode or not said.changed
        else:
            max_disruption, approved = Disruption[given["max_disruption"]], given["approved"] or ""
            before = NodeStatus(**given["before"]) if given["before"] else None
            change = partial(
                steps.change, spec, machine, given["supplies"] or {}, max_disruption, approved, given["has_rebooted"]
            )
            if given["watch"]:
                fingerprint, seconds = review.fingerprint(machine.root, spec), spec.options.verify_timeout
                watch = HealthWatch(spec.run_id, fingerprint, spec.goes_back, seconds, given["is_last_check"], before)
                said = watching.change(machine.root, change, partial(visit.status_within, machine.root, run), watch)
            else:
                said = change()
            seen, is_settled = None, not (said.needs or said.ends_boot or said.awaits_tasks)
        if given["facts"] and is_settled:
            return steps.with_facts(said, machine, seen, may_note=not module.check_mode)
        return {"answer": said.to_json()}

    answer(module, call, machine.root.secrets)
