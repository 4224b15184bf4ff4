"""The rules that tie the machine's swap to the kubelet's fields. They hold whichever of the two a run changes."""

from __future__ import annotations

from typing import Collection

from ..checks import kubelet_setup
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet import config, started
from ..kubelet.setup import Setup
from ..swap import area, boot, others
from . import kubelet_restart
from .node import Node

_ORDER_MATTERS = "Set kubelet_fail_swap_on to false, and use the site playbook or run the kubelet role before this one."
_ON_KUBESPRAY = (
    "Put `kubelet_fail_swap_on: false` in the inventory, without which Kubespray's next run would turn swap off."
)
_TOLERATE_OR_REMOVE = (
    "Set kubelet_fail_swap_on to false and kubelet_state to present, or remove the swap first. "
    "The site playbook does that in the same step: swap_state: absent for ours, and swap_others: disable for any other."
)


def moves(now: Root, future: Root) -> bool:
    """Return whether the plan turns swap on or off, now or at boot."""
    frees_a_unit = others.held_units(now) != others.held_units(future)
    return frees_a_unit or _paths(now) != _paths(future) or area.with_units(now) != area.with_units(future)


def has_ours(root: Root) -> bool:
    return bool(area.with_units(root))


def restart_reasons(node: Node, future: Root) -> list[str]:
    """Ask for a restart if the kubelet would not see the swap. It sees only what is on when it starts."""
    kubelet = node.kubelet
    if not kubelet.running:
        return [kubelet_restart.NOT_RUNNING] if kubelet.has_joined and moves(node.root, future) else []
    return ["swap changed"] if _has_missed_swap(node, future) else []


def check(node: Node, coming: Setup, our_fields: Collection[str], changes: bool) -> None:
    """Refuse swap that would stop the kubelet. With `changes`, that includes swap which the next boot turns on."""
    layout, swap = node.kubelet.layout, _paths(coming.root)
    if changes and not swap and coming.config["failSwapOn"]:
        swap = [f"{name}, at the next boot" for name in boot.at_boot(coming.root)]
    if swap and coming.config["failSwapOn"]:
        fix = _TOLERATE_OR_REMOVE if our_fields else _ORDER_MATTERS
        if layout.name == "kubespray" and has_ours(coming.root) and "failSwapOn" not in our_fields:
            fix = _ON_KUBESPRAY
        raise ProvisionError(
            f"The node would have swap ({', '.join(swap)}) while failSwapOn is true, so the kubelet would not start. "
            f"{fix}"
        )
    if config.swap_behavior(coming.config) == "LimitedSwap" and not proc.has_cgroup_v2(coming.root):
        raise ProvisionError(
            "kubelet_swap_behavior is LimitedSwap, but this node uses cgroup v1, so the kubelet would not start. "
            "Put systemd.unified_cgroup_hierarchy=1 in node_boot_kernel_args, or use NoSwap."
        )
    if changes and _moves_ours(node, coming):
        kubelet_setup.check_version(layout, node.kubelet.version, {})


def advice(node: Node, coming: Setup, is_restarting: bool) -> list[str]:
    """Warn of what a change of the swap, or of the pods' share in it, does not do."""
    kubelet = node.kubelet
    behavior = config.swap_behavior(coming.config)
    behaviors = {config.swap_behavior(kubelet.running.config if kubelet.running else {}), behavior}
    afterwards = _paths(coming.root)
    warnings = []
    if _moves_ours(node, coming) and behavior == "NoSwap":
        warnings.append("No pod may use this swap. If pods are to, set kubelet_swap_behavior to LimitedSwap.")
    if not afterwards or (len(behaviors) == 1 and afterwards == _paths(node.root)):
        return warnings
    if is_restarting and "LimitedSwap" in behaviors:
        warnings.append("The swap settings apply to new pods. Older pods keep their swap limit, so recreate them.")
    if kubelet.layout.is_control_plane(node.root):
        warnings.append(
            "This is a control plane node, where Kubernetes advises against swap. Set swap_state to absent for it."
        )
    return warnings


def _moves_ours(node: Node, coming: Setup) -> bool:
    return has_ours(coming.root) and moves(node.root, coming.root)


def _has_missed_swap(node: Node, future: Root) -> bool:
    start, process = node.kubelet.start, node.kubelet.process
    if start and start.swap is not None:
        return start.swap != proc.swap_total(future)
    # An area that gets another priority goes off and on again, which a later run could not tell from a new area.
    if _priorities(node.root) != _priorities(future):
        return True
    if not process or process.started is None:
        return False
    times = (int(node.systemd.show(ours.unit, "ActiveEnterTimestampMonotonic")) for ours in area.with_units(future))
    return any(microseconds / 1e6 > process.started + started.CLOCK_SLACK for microseconds in times)


def _priorities(root: Root) -> dict[str, int]:
    return {found.path: found.priority for found in proc.swap_areas(root)}


def _paths(root: Root) -> list[str]:
    return sorted(found.path for found in proc.swap_areas(root))
