"""The devices that drivers of Dynamic Resource Allocation publish for a node, in ResourceSlices."""

from __future__ import annotations

import collections
from typing import Any

from .client import ApiError
from .node import NodeApi

_VERSIONS = ("v1", "v1beta2", "v1beta1")


def counted_in(node: dict[str, Any], api: NodeApi) -> dict[str, Any]:
    """Return a Node with each driver's devices among what is allocatable, as if a device plugin had put them there."""
    status = node.get("status", {})
    counts = {f"{driver}/devices in ResourceSlices": str(count) for driver, count in _counts(_slices(api)).items()}
    return {**node, "status": {**status, "allocatable": {**(status.get("allocatable") or {}), **counts}}}


def _slices(api: NodeApi) -> list[Any]:
    """Return the node's slices, or none if the cluster has no such API or the credentials may not read it."""
    for version in _VERSIONS:
        path = f"/apis/resource.k8s.io/{version}/resourceslices?fieldSelector=spec.nodeName%3D{api.segment}"
        try:
            return list(api.client.request("GET", path)["items"])
        except ApiError as error:
            if error.status not in (403, 404):
                raise
    return []


def _counts(slices: list[Any]) -> dict[str, int]:
    """Count each driver's devices. Only the newest generation of a pool counts."""
    pools = [((each["spec"]["driver"], each["spec"]["pool"]["name"]), each["spec"]) for each in slices]
    newest = {
        pool: spec["pool"]["generation"] for pool, spec in sorted(pools, key=lambda each: each[1]["pool"]["generation"])
    }
    counts: dict[str, int] = collections.Counter()
    for pool, spec in pools:
        if spec["pool"]["generation"] == newest[pool]:
            counts[spec["driver"]] += len(spec.get("devices") or [])
    return counts
