"""The `pci` source."""

from __future__ import annotations

import re

from .settings import Settings
from .source import Device, Feature, SourceContext

_OPTIONAL = ("subsystem_vendor", "subsystem_device", "sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version")


def _function(dummy: str, device: Device) -> list[dict[str, str]]:
    values = {name: device.read(name) for name in ("class", "vendor", "device")}
    values.update((name, value) for name, value in zip(_OPTIONAL, map(device.get, _OPTIONAL)) if value is not None)
    found = {name: value[2:] if value.startswith("0x") else value for name, value in values.items()}
    if "subsystem_vendor" not in found:
        # Partial copies of sysfs often lack these two, and the modalias has them as well.
        match = re.search(
            "sv0000(?P<subsystem_vendor>.{4})sd0000(?P<subsystem_device>.{4})", device.get("modalias") or ""
        )
        found.update({name: value.lower() for name, value in match.groupdict().items()} if match else {})
    # The class's last byte is the programming interface.
    return [{**found, "class": found["class"][:4]}]


def _devices(machine: SourceContext) -> list[dict[str, str]]:
    buses = machine.root.names("/sys/bus")
    has_no_pci = bool(buses) and "pci" not in buses
    return [] if has_no_pci else machine.devices("/sys/bus/pci/devices", _function)


def _labels(devices: list[dict[str, str]], settings: Settings) -> dict[str, str]:
    labels = {}
    for device in devices:
        name = settings.pci.name(device)
        if name is not None:
            labels[f"{name}.present"] = "true"
            if "sriov_totalvfs" in device:
                labels[f"{name}.sriov.capable"] = "true"
    return labels


FEATURES = [Feature("device", "instances", _devices, _labels)]
