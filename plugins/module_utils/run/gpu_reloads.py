"""A reload of systemd can cut running containers off from NVIDIA GPUs, so it calls for a drain."""

from __future__ import annotations

from ..engine.actions import RELOAD
from ..engine.plan import Disruption, Plan
from ..resources.node import Node

_RISK = (
    "This change runs `systemctl daemon-reload` on a node with NVIDIA GPUs. Containers that got theirs from the "
    "legacy runtime hook then lose them until they restart."
)


def plan(node: Node, change: Plan, is_rollback: bool) -> Plan:
    """Call for a drain if the change reloads systemd near GPUs, and refuse it without one while a pod uses a GPU.

    A rollback is only warned of, since it may be what brings the node back.
    """
    if not (node.root.exists("/dev/nvidiactl") and any(RELOAD in action.undo for action in change.actions)):
        return Plan()
    may_refuse = not (is_rollback or node.is_drained or node.options.allow_pod_loss)
    users = node.kubelet.workloads.using_gpus() if may_refuse and node.kubelet.workloads else ""
    refusal = (
        f"{_RISK} These pods use a GPU: {users}. Set kubenode_drain to needed, drain the node with "
        "kubelet_before_restart, or set kubelet_allow_pod_loss to true if they get their GPUs through CDI."
    )
    return Plan(
        disruption=Disruption.DRAIN,
        warnings=[f"{_RISK} Use CDI, or drain the node with kubelet_before_restart."],
        unless_drained=[refusal] if users else [],
        drain_reasons=["systemd reloads near GPUs"],
    )
