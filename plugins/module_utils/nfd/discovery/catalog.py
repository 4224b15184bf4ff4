"""Every source that reads the machine itself."""

from __future__ import annotations

from . import cpu, fake, kernel, memory, network, pci, storage, system, usb

SOURCES = {
    "cpu": cpu.FEATURES,
    "fake": fake.FEATURES,
    "kernel": kernel.FEATURES,
    "memory": memory.FEATURES,
    "network": network.FEATURES,
    "pci": pci.FEATURES,
    "storage": storage.FEATURES,
    "system": system.FEATURES,
    "usb": usb.FEATURES,
}
