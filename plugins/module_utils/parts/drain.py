"""`kubenode_drain`: which plans get a drain, and what a plan says of it."""

from __future__ import annotations

from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host.errors import ProvisionError
from ..kubelet import drain
from .node import Node

DRAINED = Change("Node", "in service", "drained", "kubenode_drain asks for it")
_UNCORDONED = Change("Node", "cordoned", "uncordoned")
_LEAST = {"needed": Disruption.DRAIN, "always": Disruption.RESTART}


def is_due(node: Node, plan: Plan) -> bool:
    """A kubelet that is down ends no pod, so a drain would never finish."""
    least = _LEAST.get(node.kubelet.options.drain)
    if least is None or plan.disruption < least or not node.kubelet.is_installed:
        return False
    return bool(node.kubelet.running and node.kubelet.workloads)


def before(node: Node, plan: Plan) -> Plan:
    """Return the plan as it is shown. The one that is carried out is made anew, on the drained node."""
    workloads = node.kubelet.workloads
    unowned = workloads.without_controller() if workloads else ""
    if unowned and not node.kubelet.options.allow_pod_loss:
        raise ProvisionError(
            f"A drain would end {unowned} for good, since no controller would start it elsewhere. "
            "Delete it yourself, or set kubelet_allow_pod_loss to true."
        )
    is_cordoned = bool(workloads and workloads.node["spec"].get("unschedulable"))
    after = [] if is_cordoned else [_UNCORDONED]
    return plan._replace(summary=[DRAINED, *plan.changes(), *after], unless_drained=[])


def plan_uncordon(node: Node) -> Plan:
    """This ends the run that cordoned the node, or a later one if that did not get so far."""
    if not (node.root.exists(drain.NOTE) and node.kubelet.is_installed and node.kubelet.running):
        return Plan()
    workloads = node.kubelet.workloads
    if not workloads:
        return Plan()
    return Plan([Action(lambda: drain.uncordon(node.root, workloads.api), change=_UNCORDONED).final()])
