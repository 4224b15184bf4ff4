"""What follows from the kubelet's settings: more fields of its own, and changes to the machine."""

from __future__ import annotations

import math

from ..engine.plan import Draft, Plan
from ..host.root import Root
from ..host.times import parse_duration
from ..kubelet import config, drop_in, protected, pulls, reservation
from ..kubelet.outlook import Next
from ..tuning import logind, sysctls
from . import kubelet_restart
from .node import Node

_SYSCTL_FILE = sysctls.file_of("kubelet")
FILES = (_SYSCTL_FILE, logind.FILE)


def derived_fields(node: Node, settings: config.Config, formula: str | None, raises_rate: bool) -> config.Config:
    """Return the fields whose values depend on this node. What the user has set wins."""
    slots = settings.get("maxParallelImagePulls") if raises_rate else None
    if not (formula or slots):
        return {}
    paths = drop_in.paths(node.root, node.kubelet.found)
    others = Next(node.root.after(dict.fromkeys(paths)), node.kubelet.layout).config
    derived = pulls.rate_for(slots, {**others, **settings}) if isinstance(slots, int) else {}
    explicit = settings.get("kubeReserved", {})
    if formula and explicit is not None:
        present = {field: value for path in paths for field, value in drop_in.settings_at(node.root, path).items()}
        earlier = config.value_at(present, ("kubeReserved", "memory"))
        sized = reservation.for_node(node.root, formula, config.merge(others, settings), earlier)
        derived["kubeReserved"] = {**sized, **explicit}
    return derived


def plan(node: Node, future: Root, settings: config.Config) -> Plan:
    """Nothing is added where the machine has what is needed already."""
    steps = Draft(future)
    lacking = protected.lacking(future, _SYSCTL_FILE) if settings.get("protectKernelDefaults") else {}
    steps.add("sysctls", sysctls.plan(future, _SYSCTL_FILE, lacking))
    seconds = _shutdown_seconds(settings)
    delaying = logind.actions(future, node.run, seconds)
    # A kubelet that found the delay too short at its start has given up on graceful shutdowns.
    restarts = (
        [kubelet_restart.request(node, "logind's delay changed")]
        if delaying and seconds and node.kubelet.running
        else []
    )
    steps.add("logind", Plan(delaying, restarts))
    return steps.merged([])


def _shutdown_seconds(settings: config.Config) -> int:
    by_priority = settings.get("shutdownGracePeriodByPodPriority") or []
    summed = sum(step.get("shutdownGracePeriodSeconds") or 0 for step in by_priority)
    return summed or math.ceil(parse_duration(str(settings.get("shutdownGracePeriod"))) or 0)
