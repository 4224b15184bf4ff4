"""The `network` source."""

from __future__ import annotations

import os

from .settings import Settings
from .source import Device, Feature, SourceContext, true_labels

_COMMON = ("operstate", "speed", "mtu")


def _interfaces(machine: SourceContext, physical: bool) -> list[dict[str, str]]:
    def read(name: str, interface: Device) -> list[dict[str, str]]:
        if name == "bonding_masters" or os.path.exists(f"{interface.path}/device") != physical:
            return []
        sriov = ("device/sriov_numvfs", "device/sriov_totalvfs") if physical else ()
        return [{"name": name, **interface.attributes(*_COMMON, *sriov)}]

    return machine.devices("/sys/class/net", read)


def _labels(devices: list[dict[str, str]], dummy: Settings) -> dict[str, str]:
    def any_has(attribute: str) -> bool:
        return any(device.get(attribute, "").isdigit() and device[attribute].strip("0") for device in devices)

    return true_labels({"sriov.capable": any_has("sriov_totalvfs"), "sriov.configured": any_has("sriov_numvfs")})


FEATURES = [
    Feature("device", "instances", lambda machine: _interfaces(machine, physical=True), _labels),
    Feature("virtual", "instances", lambda machine: _interfaces(machine, physical=False)),
]
