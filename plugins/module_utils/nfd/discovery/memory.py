"""The `memory` source."""

from __future__ import annotations

import re

from ...host import proc
from ...host.errors import ProvisionError
from ...kubelet.config import swap_behavior
from .settings import Settings
from .source import Device, Feature, SourceContext, flag, true_labels


def _swap(machine: SourceContext) -> dict[str, str]:
    if not proc.swap_areas(machine.root):
        return {"enabled": "false"}
    try:
        start = machine.kubelet()
    except ProvisionError as error:
        machine.warn(f"The label memory-swap.behavior is left out. {error}")
        return {"enabled": "true"}
    if not start.certain:
        machine.warn(
            "The kubelet's config changed after it started, so memory-swap.behavior may be ahead of it. "
            "Restart the kubelet."
        )
    return {"enabled": "true", "behavior": swap_behavior(start.config)}


def _swap_labels(swap: dict[str, str], dummy: Settings) -> dict[str, str]:
    labels = {"swap": "true"} if swap["enabled"] == "true" else {}
    return {**labels, "swap.behavior": swap["behavior"]} if "behavior" in swap else labels


def _numa(machine: SourceContext) -> dict[str, str] | None:
    names = machine.root.names("/sys/bus/node/devices") or machine.root.names("/sys/devices/system/node")
    count = sum(1 for name in names if re.fullmatch(r"node\d+", name))
    # A kernel built without NUMA lists no node at all.
    return {"is_numa": flag(count > 1), "node_count": str(count)} if count else None


def _nvdimms(machine: SourceContext) -> list[dict[str, str]]:
    folder = "/sys/bus/nd/devices"
    if not machine.root.exists(folder):
        return []
    return machine.devices(folder, lambda name, device: [{"name": name, **device.attributes("devtype", "mode")}])


def _nvdimm_labels(devices: list[dict[str, str]], dummy: Settings) -> dict[str, str]:
    return true_labels({"nv.present": devices, "nv.dax": any(device.get("devtype") == "nd_dax" for device in devices)})


def _huge_pages(machine: SourceContext) -> dict[str, str]:
    folder = "/sys/kernel/mm/hugepages"
    counts = {}
    for name in machine.root.names(folder):
        match = re.fullmatch(r"hugepages-([1-9]\d*)kB", name)
        if match:
            size = int(match[1])
            units = ["Ki", "Mi", "Gi", "Ti"]
            while size % 1024 == 0 and len(units) > 1:
                size = size // 1024
                units = units[1:]
            counts[f"hugepages-{size}{units[0]}"] = Device(machine.root, f"{folder}/{name}").get("nr_hugepages") or ""
    return {"enabled": flag(any(count not in ("", "0") for count in counts.values())), **counts}


FEATURES = [
    Feature("swap", "attributes", _swap, _swap_labels),
    Feature("numa", "attributes", _numa, lambda found, dummy: true_labels({"numa": found["is_numa"] == "true"})),
    Feature("nv", "instances", _nvdimms, _nvdimm_labels),
    Feature("hugepages", "attributes", _huge_pages),
]
