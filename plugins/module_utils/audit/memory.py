"""Whether reservations, eviction and swap work together on a running node."""

from __future__ import annotations

import glob
import math
import os
import re
from typing import Any, Iterator

from ..api.node import NodeApi
from ..host import proc
from ..host.errors import some
from ..host.quantities import amount
from ..host.root import Root
from ..kubelet import allocatable, config
from ..kubelet.setup import Setup
from ..kubelet.workloads import full_name
from ..resources.node import Node
from ..swap.size import MEBIBYTE
from .findings import Finding

_CRITICAL_PRIORITY = 2_000_000_000
# This is where either cgroup driver puts the containers of Burstable pods.
_SWAP_LIMITS = "kubepods*/*burstable*/*/*/memory.swap.max"


def findings(node: Node) -> Iterator[Finding]:
    running = node.kubelet.running
    if not running:
        return
    yield from _small_reservation(node, running)
    if proc.swap_total(node.root):
        yield from _early_eviction(node.root, running)
        yield from _stale_limits(node, running)


def _small_reservation(node: Node, running: Setup) -> Iterator[Finding]:
    """Yield a finding if the system's daemons use more memory than is reserved for them.

    A node that reserves nothing, as kubeadm leaves it, has no reservation to be wrong.
    """
    reserved = allocatable.reserved(running.config, "memory")
    if not reserved:
        return
    runtime = node.kubelet.runtime(running.config)
    daemons = [each.pid for each in (node.kubelet.process, runtime) if each]
    used = allocatable.memory_in_use(node.root, daemons, ["/system.slice"])
    if used > reserved:
        in_use, set_aside = (allocatable.shown("memory", each) for each in (used, reserved))
        problem = f"The system's daemons use {in_use} of memory and {set_aside} is reserved, so pods may starve them."
        fix = "Set `kubelet_reservation: auto`, or raise `systemReserved` in `kubelet_config_extra_args`."
        yield Finding("reservation", problem, fix)


def _early_eviction(root: Root, running: Setup) -> Iterator[Finding]:
    pages = re.findall(r"(?m)^\s+low\s+(\d+)", root.read_optional("/proc/zoneinfo") or "")
    swaps_below = sum(map(int, pages)) * os.sysconf("SC_PAGE_SIZE")
    evicts_below = allocatable.evicts_below(running)
    if config.swap_behavior(running.config) == "LimitedSwap" and 0 < swaps_below < evicts_below:
        evicts, swaps = (allocatable.shown("memory", each) for each in (evicts_below, swaps_below))
        problem = f"The kubelet evicts pods when {evicts} of memory is left, but the kernel swaps only below {swaps}."
        yield Finding("eviction", problem, "Set `swap_tune: true`.")


def _stale_limits(node: Node, running: Setup) -> Iterator[Finding]:
    """Yield a finding if pods have a swap limit that the present settings would not give them.

    A container keeps the limit that it was created with.
    """
    root = node.root
    limits = _swap_limits(root)
    if not limits:
        return
    may_swap = config.swap_behavior(running.config) == "LimitedSwap"
    share = proc.swap_total(root) / proc.memory(root, "MemTotal") if may_swap else 0
    stale = {
        full_name(pod)
        for pod in NodeApi(node.kubelet.layout.kubeconfig(root)).pods()
        for container, request in _requests_that_earn_swap(pod).items()
        if container in limits and not math.isclose(limits[container], request * share, rel_tol=0.05, abs_tol=MEBIBYTE)
    }
    if stale:
        problem = f"These pods have the swap limit of earlier settings: {some(sorted(stale))}."
        yield Finding("swap_limit", problem, "Recreate them, as with `kubectl rollout restart`.")


def _swap_limits(root: Root) -> dict[str, float]:
    """Map the id of each container to its limit in bytes."""
    top = root.path("/sys/fs/cgroup")
    limits = {}
    for path in glob.glob(os.path.join(glob.escape(top), _SWAP_LIMITS)):
        container = re.search(r"(?<!conmon-)\b([0-9a-f]{64})[^/]*/[^/]+$", path)
        text = root.read_optional(f"/sys/fs/cgroup{path[len(top) :]}")
        if container and text:
            limits[container[1]] = math.inf if text.startswith("max") else int(text)
    return limits


def _requests_that_earn_swap(pod: dict[str, Any]) -> dict[str, float]:
    """Map the id of each container to its memory request, or to 0 where the kubelet gives it no swap."""
    is_static = "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    is_critical = is_static or pod["spec"].get("priority", 0) >= _CRITICAL_PRIORITY
    requests = {}
    for container in pod["spec"]["containers"]:
        request, limit = (
            amount(config.value_at(container, ("resources", kind, "memory"))) for kind in ("requests", "limits")
        )
        requests[container["name"]] = 0 if is_critical or request == limit else request
    statuses = pod["status"].get("containerStatuses", [])
    return {status.get("containerID", "").rpartition("/")[2]: requests[status["name"]] for status in statuses}
