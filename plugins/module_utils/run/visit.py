"""What a rollout asks of a node around its change."""

from __future__ import annotations

from typing import Any, Callable, Collection, Mapping, NamedTuple

from ..host import proc, rollout_lock
from ..host.commands import Runner
from ..host.errors import NewerFormatError
from ..host.files import put
from ..host.rollout_lock import Holder, Unfinished
from ..host.root import Root
from ..host.waiting import until, until_no_fault
from ..kubelet.view import Kubelet
from ..proof import etcd, node_status
from ..proof.node_status import NodeStatus
from . import verdict, watching

REBOOT_OWED_FILE = "/run/kubenode-reboot-owed"
"""It marks a node that `kubenode_reboot_all` has yet to come to. The node's reboot removes it."""
_INTERVAL = 2


class Visited(NamedTuple):
    """The node's side of the module `_visit`. Each step is a method, which gets the step's options."""

    root: Root
    look: watching.Look
    fault_of_etcd: Callable[[float], str]

    def answer(self, step: str, given: Mapping[str, Any]) -> dict[str, Any]:
        steps: dict[str, Callable[..., dict[str, Any]]] = {
            "lock": self._lock,
            "renew": self._renew,
            "unlock": self._unlock,
            "look": self._look,
            "judge": self._judge,
            "look_at_quorum": self._look_at_quorum,
            "owe_reboot": self._owe_reboot,
            "tell_unfinished": self._tell_unfinished,
            "tell_boot": lambda: {"boot": proc.boot_id(self.root)},
        }
        return steps[step](**given)

    def _lock(self, holder: Mapping[str, Any], dead: Mapping[str, Any] | None = None) -> dict[str, Any]:
        try:
            attempt = rollout_lock.take(self.root, Holder.from_json(holder), Holder.from_json(dead) if dead else None)
        except NewerFormatError as error:
            # A run goes on without a host whose module fails, so this must not be a failure.
            return {"refusal": str(error)}
        return {"refusal": "", **attempt.to_json()}

    def _renew(self, holder: Mapping[str, Any], unfinished: Mapping[str, Any]) -> dict[str, Any]:
        return {"is_held": rollout_lock.renew(self.root, Holder.from_json(holder), Unfinished.from_json(unfinished))}

    def _unlock(self, holder: Mapping[str, Any], unfinished: Mapping[str, Any] | None) -> dict[str, Any]:
        note = Unfinished.from_json(unfinished) if unfinished else None
        rollout_lock.release(self.root, Holder.from_json(holder), note)
        return {}

    def _look(self, seconds: float, were_ready: Collection[str] | None) -> dict[str, Any]:
        """Tell whether the node owes a verdict, and unless `were_ready` is None, why it is not well."""
        owed = verdict.load(self.root)
        fault = "" if were_ready is None else self.look(seconds, were_ready).fault
        return {"fault": fault, "owes_verdict": bool(owed and not owed.takes_back)}

    def _judge(self, seconds: float, settles: bool) -> dict[str, Any]:
        return {"fault": watching.fault_since_change(self.root, self.look, seconds, settles)}

    def _look_at_quorum(self, seconds: float) -> dict[str, Any]:
        """Tell whether this control plane works, and if it does, which members of its etcd do not."""
        own = self.look(0, ())
        # A member that systemd runs counts for the quorum, whatever becomes of the kubelet beside it.
        is_working = etcd.is_running(self.root) if etcd.has_unit(self.root) else own.is_well
        return {"is_working": is_working, "name": own.name, "fault": self.fault_of_etcd(seconds) if is_working else ""}

    def _tell_unfinished(self) -> dict[str, Any]:
        note = rollout_lock.unfinished_run(self.root)
        return {"unfinished": note.to_json() if note else None}

    def _owe_reboot(self) -> dict[str, Any]:
        put(self.root.path(REBOOT_OWED_FILE), b"", durable=False)
        return {}


def status_within(root: Root, run: Runner, seconds: float, were_ready: Collection[str] = ()) -> NodeStatus:
    """Return the node's status, after giving a node that is not well `seconds` to recover."""
    return until(
        lambda: node_status.of_kubelet(Kubelet(root, run), were_ready), seconds, _INTERVAL, lambda each: not each.fault
    )


def fault_of_etcd(root: Root, run: Runner, seconds: float) -> str:
    layout = Kubelet(root, run).found
    return until_no_fault(lambda: etcd.fault(root, layout), seconds, _INTERVAL)
