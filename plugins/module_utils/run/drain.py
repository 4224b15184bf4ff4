"""`kubenode_drain`: which plans get a drain, and what a plan says of it."""

from __future__ import annotations

from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..resources.node import Node
from . import cordon, maintenance_note

_UNCORDONED = Change("Node", "cordoned", "uncordoned")
_LEAST = {None: Disruption.REBOOT, "needed": Disruption.DRAIN, "always": Disruption.RESTART}


def is_due(node: Node, plan: Plan) -> bool:
    """Return whether the plan gets a drain. A kubelet that is down ends no pod, so its drain would never finish."""
    least = _LEAST.get(node.options.drain)
    if least is None or plan.disruption < least or not node.kubelet.running:
        return False
    # On a node that `maintain` has left drained, the next tasks may be what mends it.
    if node.kubelet.api_fault and not (maintenance_note.is_open(node.root) and node.root.exists(cordon.NOTE)):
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
    unsafe = workloads.unsafe_to_evict() if workloads else ""
    if unsafe and not node.options.allow_pod_loss:
        raise ProvisionError(
            f"A drain would lose the emptyDir data of {unsafe}, which is marked as not safe to evict. "
            "Let it finish or delete it yourself, or set kubelet_allow_pod_loss to true."
        )
    is_cordoned = bool(workloads and workloads.node["spec"].get("unschedulable"))
    after = [] if is_cordoned and not node.root.exists(cordon.NOTE) else [_UNCORDONED]
    held = workloads.held_by_budgets() if workloads else ""
    warning = f"A disruption budget lets nothing go now of {held}. The drain waits for that, and fails if it stays so."
    restarts = [f"{each.restarts} restarts" for each in plan.actions if each.restarts and each.stage < Stage.PROOF]
    why = " and ".join(plan.drain_reasons or restarts)
    if workloads and workloads.with_empty_dir():
        why += f"; that loses the emptyDir data of {workloads.with_empty_dir()}"
    lines = [each for each in plan.changes() if each != _UNCORDONED]
    return plan._replace(
        disruption=max(plan.disruption, Disruption.DRAIN),
        summary=[Change("Node", "in service", "drained", why), *lines, *after],
        warnings=[*plan.warnings, *([warning] if held else [])],
        unless_drained=[],
    )


def plan_uncordon(node: Node, ends_maintenance: bool = False) -> Plan:
    """Uncordon a node that a run of ours has cordoned: at the end of that run, or else of a later one."""
    if not (node.root.exists(cordon.NOTE) and node.kubelet.running):
        return Plan()
    if maintenance_note.is_open(node.root) and not ends_maintenance:
        return Plan(warnings=["It stays cordoned, because `maintain` has not finished on it. Run that again."])
    workloads = node.kubelet.workloads
    if not workloads:
        return Plan()
    return Plan([Action(lambda: cordon.uncordon(node.root, workloads.api), change=_UNCORDONED).final()])
