"""The rules that tie swap to the kubelet. They hold whichever of the two parts a run has."""

from __future__ import annotations

from ..engine.plan import Draft, Plan, Restart
from ..host import proc
from ..host.root import Root
from ..kubelet import checks, config, started
from ..kubelet.outlook import Next, Running
from ..swap import area, boot, file
from ..swap.spec import Spec
from . import kubelet_restart
from .node import Node


def order(node: Node, draft: Draft) -> tuple[str, str]:
    """At every point of a change, a kubelet that starts must accept the swap that it finds."""
    both_change = draft.acts("kubelet") and draft.acts("swap") and node.kubelet.is_installed
    if both_change and Next(draft.future, node.kubelet.layout).config["failSwapOn"]:
        return ("swap", "kubelet")
    return ("kubelet", "swap")


def plan(swap: Spec | None, node: Node, draft: Draft) -> Plan:
    """Refuse what would stop the kubelet or evict pods, and restart a kubelet that would not see the swap."""
    wants_area = bool(swap and swap.wants_area)
    moves = bool(swap and swap.manages_area) and _areas_differ(node.root, draft.future)
    if not (wants_area or moves or node.kubelet.our_fields or draft.acts("kubelet")):
        return Plan()
    if not node.kubelet.is_installed:
        return _without_kubelet(node.root, draft.future, wants_area and moves)
    kubelet = node.kubelet
    coming = Next(draft.future, kubelet.layout)
    restarts = _restarts(swap, node, draft.future, moves)
    changes = bool(draft.acts("kubelet") or draft.acts("swap") or restarts)
    warnings = checks.check_version(kubelet.layout, kubelet.version, {}) if changes and wants_area else []
    found_on = _paths(draft.future)
    if changes and not found_on and coming.config["failSwapOn"]:
        found_on = [f"{name}, at the next boot" for name in boot.at_boot(draft.future)]
    checks.check_swap(coming.root, coming.config, found_on, alone="kubelet" not in draft.plans)
    if wants_area and moves:
        _check_room(node.root, draft.future, coming.disk_thresholds())
        if config.swap_behavior(coming.config) == "NoSwap":
            warnings.append("No pod may use this swap. If pods are to, set kubelet_swap_behavior to LimitedSwap.")
    # The role kubelet on its own cannot know whether the role swap comes next.
    lets_pods_swap = "memorySwap" in kubelet.our_fields and config.swap_behavior(coming.config) != "NoSwap"
    if changes and lets_pods_swap and "swap" in draft.plans and not found_on:
        warnings.append("kubelet_swap_behavior does nothing while this node has no swap. Set swap_size.")
    restarting = bool(restarts or draft.plans.get("kubelet", Plan()).restarts)
    if changes:
        warnings += _advice(node, coming, restarting)
    if changes and not kubelet.has_joined:
        warnings.append("The kubelet has not joined a cluster, so it is not restarted, and nothing can be verified.")
    elif kubelet.has_joined and not (kubelet.running or restarting):
        warnings.append(f"The kubelet is not running. {kubelet.last_words}")
    # With no note of how much swap the kubelet saw, the next run would restart it for swap that is younger than it.
    noting = kubelet_restart.note_of_the_running_kubelet(node) if moves and not restarting else []
    return Plan(noting, restarts=restarts, warnings=warnings)


def _without_kubelet(now: Root, future: Root, adds_swap: bool) -> Plan:
    if not adds_swap:
        return Plan()
    _check_room(now, future, [config.EVICTION_DEFAULTS[signal] for signal in config.DISK_SIGNALS])
    return Plan(
        warnings=["This host has no kubelet yet. One that keeps failSwapOn true will not start with this swap."]
    )


def _check_room(now: Root, future: Root, thresholds: list[object]) -> None:
    for new in area.with_units(future):
        if new.backend == "file" and not now.exists(new.store):
            file.check_room(now, new, thresholds)


def _restarts(swap: Spec | None, node: Node, future: Root, moves: bool) -> list[Restart]:
    """The kubelet sees only the swap that is on when it starts."""
    kubelet = node.kubelet
    if not kubelet.running:
        return [kubelet_restart.request(node, kubelet_restart.NOT_RUNNING)] if moves and kubelet.has_joined else []
    is_ours = bool(swap and swap.manages_area) or "memorySwap" in kubelet.our_fields
    if is_ours and _missed_swap(kubelet.running, node, future):
        return [kubelet_restart.request(node, "swap changed")]
    return []


def _missed_swap(running: Running, node: Node, future: Root) -> bool:
    if running.start.swap is not None:
        return running.start.swap != proc.swap_total(future)
    if _paths(node.root) != _paths(future):
        return True
    if running.process.started is None:
        return False
    times = (int(node.systemd.show(ours.unit, "ActiveEnterTimestampMonotonic")) for ours in area.with_units(future))
    return any(microseconds / 1e6 > running.process.started + started.CLOCK_SLACK for microseconds in times)


def _advice(node: Node, coming: Next, restarting: bool) -> list[str]:
    running = node.kubelet.running
    behaviors = {config.swap_behavior(running.config if running else {}), config.swap_behavior(coming.config)}
    afterwards = _paths(coming.root)
    if not afterwards or (len(behaviors) == 1 and afterwards == _paths(node.root)):
        return []
    warnings = []
    if restarting and "LimitedSwap" in behaviors:
        warnings.append(
            "The swap settings apply to new pods. Older pods keep their swap limit until they are recreated."
        )
    if node.kubelet.layout.is_control_plane(node.root):
        warnings.append(
            "This is a control plane node, where Kubernetes advises against swap. Set swap_state to absent for it."
        )
    return warnings


def _areas_differ(now: Root, future: Root) -> bool:
    return _paths(now) != _paths(future) or area.with_units(now) != area.with_units(future)


def _paths(root: Root) -> list[str]:
    return sorted(found.path for found in proc.swap_areas(root))
