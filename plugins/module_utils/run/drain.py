"""`kubenode_drain`: which plans get a drain, and what a plan says of it."""

from __future__ import annotations

from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..resources.node import Node
from . import cordon

_UNCORDONED = Change("Node", "cordoned", "uncordoned")
_LEAST = {None: Disruption.REBOOT, "needed": Disruption.DRAIN, "always": Disruption.RESTART}


def is_due(node: Node, plan: Plan) -> bool:
    """Return whether the plan gets a drain. A kubelet that is down ends no pod, so its drain would never finish."""
    least = _LEAST.get(node.options.drain)
    if least is None or plan.disruption < least or not node.kubelet.running:
        return False
    if node.kubelet.api_fault:
        raise ProvisionError(
            f"The node cannot be drained now. {node.kubelet.api_fault} "
            "Wait for the API server, or set kubenode_drain: never."
        )
    return bool(node.kubelet.workloads)


def before(node: Node, plan: Plan) -> Plan:
    """Return the plan as it is shown. The one that is carried out is made anew, on the drained node."""
    workloads = node.kubelet.workloads
    unowned = workloads.without_controller() if workloads else ""
    if unowned and not node.options.allow_pod_loss:
        raise ProvisionError(
            f"A drain would end {unowned} for good, since no controller would start it elsewhere. "
            "Delete it yourself, or set kubelet_allow_pod_loss to true."
        )
    is_cordoned = bool(workloads and workloads.node["spec"].get("unschedulable"))
    after = [] if is_cordoned else [_UNCORDONED]
    restarts = [f"{each.restarts} restarts" for each in plan.actions if each.restarts and each.stage < Stage.PROOF]
    why = " and ".join(plan.drain_reasons or restarts)
    if workloads and workloads.with_empty_dir():
        why += f"; that loses the emptyDir data of {workloads.with_empty_dir()}"
    return plan._replace(
        summary=[Change("Node", "in service", "drained", why), *plan.changes(), *after], unless_drained=[]
    )


def plan_uncordon(node: Node) -> Plan:
    """Uncordon a node that a run of ours has cordoned: at the end of that run, or else of a later one."""
    if not (node.root.exists(cordon.NOTE) and node.kubelet.running):
        return Plan()
    workloads = node.kubelet.workloads
    if not workloads:
        return Plan()
    return Plan([Action(lambda: cordon.uncordon(node.root, workloads.api), change=_UNCORDONED).final()])
