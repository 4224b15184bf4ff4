"""What the module `_turn` does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..entry import answer
from ..host import proc, rollout_lock
from ..host.commands import run
from ..host.rollout_lock import Holder
from ..host.root import Root
from ..run import turn

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    given = module.params
    root = Root().live(run)

    def call() -> dict[str, object]:
        if given["step"] == "tell_boot":
            return {"boot": proc.boot_id(root)}
        if given["step"] == "lock":
            other = rollout_lock.take(root, Holder(**given["holder"]), given["dead"] and Holder(**given["dead"]))
            if given["owes_reboot"] and not other:
                turn.set_reboot_owed(root)
            return {"other": other and other._asdict()}
        if given["step"] == "unlock":
            rollout_lock.release(root, Holder(**given["holder"]))
            return {}
        if given["step"] == "look_at_etcd":
            return {"fault": turn.fault_of_etcd(root, run, given["seconds"])}
        found = turn.standing_within(root, run, given["seconds"], given["were_ready"])
        if given["holder"]:
            rollout_lock.take(root, Holder(**given["holder"]))
        return {"standing": found._replace(labels={}, ready_pods=())._asdict()}

    answer(module, call)
