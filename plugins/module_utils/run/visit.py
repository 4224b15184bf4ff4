"""What a rollout asks of a node's health around its change."""

from __future__ import annotations

from typing import Any, Callable, Collection, Mapping, NamedTuple

from ..host.commands import Runner
from ..host.root import Root
from ..host.waiting import until, until_no_fault
from ..kubelet.view import Kubelet
from ..proof import etcd, node_status
from ..proof.node_status import NodeStatus
from . import verdict, watching

_INTERVAL = 2


class Visited(NamedTuple):
    """The steps of the module `_visit` that look at the node. Each is a method, which gets the step's options."""

    root: Root
    look: watching.Look
    fault_of_etcd: Callable[[float], str]

    def answer(self, step: str, given: Mapping[str, Any]) -> dict[str, Any]:
        steps: dict[str, Callable[..., dict[str, Any]]] = {
            "look": self._look,
            "judge": self._judge,
            "look_at_quorum": self._look_at_quorum,
        }
        return steps[step](**given)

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


def status_within(root: Root, run: Runner, seconds: float, were_ready: Collection[str] = ()) -> NodeStatus:
    """Return the node's status, after giving a node that is not well `seconds` to recover."""
    return until(
        lambda: node_status.of_kubelet(Kubelet(root, run), were_ready), seconds, _INTERVAL, lambda each: not each.fault
    )


def fault_of_etcd(root: Root, run: Runner, seconds: float) -> str:
    layout = Kubelet(root, run).found
    return until_no_fault(lambda: etcd.fault(root, layout), seconds, _INTERVAL)
