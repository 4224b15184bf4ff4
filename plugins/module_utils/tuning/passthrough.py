"""The `ids` of the drivers that keep PCI devices for virtual machines. They take only a device that has no driver."""

from __future__ import annotations

import os
from typing import Mapping

from ..host import proc
from ..host.errors import ProvisionError, some
from ..host.root import Root
from . import modules

_DEVICES = "/sys/bus/pci/devices"
_DRIVERS = ("vfio_pci", "pci_stub")


def check(root: Root, options: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Refuse an id whose devices all have another driver, and return a warning for one of which only some have."""
    warnings = []
    barred = modules.barred_by(proc.kernel_arguments(root))
    for module in _DRIVERS:
        for given in filter(None, options.get(module, {}).get("ids", "").split(",")):
            drivers = {
                device: _driver_of(root, device) for device in root.names(_DEVICES) if _fits(root, device, given)
            }
            taken = {device: driver for device, driver in drivers.items() if driver not in ("", module, *barred)}
            if not taken:
                continue
            holders = some(f"{driver} has {device}" for device, driver in taken.items())
            said = (
                f"{module} is to take {given}, but {holders}. "
                "It takes only a device with no driver, so put "
                f"{modules.argument_barring(root, min(taken.values()))} in node_boot_kernel_args, or bind the device "
                "with driverctl."
            )
            if taken == drivers:
                raise ProvisionError(f"node_tuning_module_options: {said}")
            warnings.append(said)
    return warnings


def _fits(root: Root, device: str, given: str) -> bool:
    ids = [(root.read_optional(f"{_DEVICES}/{device}/{name}") or "").strip()[2:] for name in ("vendor", "device")]
    return ids == [part.zfill(4) for part in given.lower().split(":")[:2]]


def _driver_of(root: Root, device: str) -> str:
    link = f"{_DEVICES}/{device}/driver"
    return modules.plain(os.path.basename(root.resolved(link))) if root.exists(link) else ""
