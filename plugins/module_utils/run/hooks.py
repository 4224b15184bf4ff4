"""The node's side of the user's hooks, which most often drain the node and uncordon it."""

from __future__ import annotations

from ..engine.actions import RELOAD
from ..engine.plan import Disruption, Plan
from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root

BEFORE_HOOK = "kubelet_before_restart"
AFTER_HOOK = "kubelet_after_restart"
OWED_FILE = f"{STATE_DIR}/after-hook-owed"
_OWED_TEXT = b"A run began its hooks on this node, and has not finished kubelet_after_restart.\n"
_GPU_RISK = (
    "This change runs `systemctl daemon-reload` on a node with NVIDIA GPUs. Containers that got theirs from the "
    "legacy runtime hook then lose them until they restart. Use CDI, or drain the node with kubelet_before_restart."
)


def plan_for_reloads(root: Root, plan: Plan) -> Plan:
    """Call for a drain if the plan reloads systemd on a node with GPUs."""
    if root.exists("/dev/nvidiactl") and any(RELOAD in action.undo for action in plan.actions):
        return Plan(disruption=Disruption.DRAIN, warnings=[_GPU_RISK], drain_reasons=["systemd reloads near GPUs"])
    return Plan()


def is_owed(root: Root) -> bool:
    return root.exists(OWED_FILE)


def set_owed(root: Root, owed: bool) -> None:
    """Write or remove the note by which a later run, from any controller, finishes what this one began."""
    put(root.path(OWED_FILE), _OWED_TEXT if owed else None)
    remove_empty_folders(root.path(STATE_DIR))
