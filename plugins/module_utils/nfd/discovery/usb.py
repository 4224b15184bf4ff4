"""The `usb` source."""

from __future__ import annotations

import os

from .settings import Settings
from .source import Device, Feature, SourceContext

_FOLDER = "/sys/bus/usb/devices"
_FILES = {"class": "bDeviceClass", "vendor": "idVendor", "device": "idProduct", "serial": "serial"}


def _device(dummy: str, device: Device) -> list[dict[str, str]]:
    # The folder also lists interfaces, which have no product id.
    if device.get("idProduct") is None:
        return []
    found = {name: value for name, value in zip(_FILES, map(device.get, _FILES.values())) if value}
    if found.get("class") != "00":
        return [found]
    # Class 00 means that each interface has a class of its own.
    classes = (device.get(f"{name}/bInterfaceClass") for name in sorted(os.listdir(device.path)))
    return [{**found, "class": value} for value in classes if value is not None]


def _devices(machine: SourceContext) -> list[dict[str, str]]:
    return machine.devices(_FOLDER, _device) if machine.root.exists(_FOLDER) else []


def _labels(devices: list[dict[str, str]], settings: Settings) -> dict[str, str]:
    return {f"{name}.present": "true" for name in map(settings.usb.name, devices) if name is not None}


FEATURES = [Feature("device", "instances", _devices, _labels)]
