"""The options of the sources, with stock NFD's defaults."""

from __future__ import annotations

from typing import NamedTuple

PCI_FIELDS = ("class", "vendor", "device", "subsystem_vendor", "subsystem_device")
USB_FIELDS = ("class", "vendor", "device", "serial")


class DeviceFilter(NamedTuple):
    classes: tuple[str, ...]
    fields: tuple[str, ...]

    def name(self, device: dict[str, str]) -> str | None:
        """Return the device's part of its label, or None if its class gets no label."""
        if device.get("class", "").startswith(self.classes):
            return "_".join(device.get(field, "") for field in self.fields)
        return None


class Settings(NamedTuple):
    cpuid_hidden: tuple[str, ...] = (
        *("AVX10", "BMI1", "BMI2", "CLMUL", "CMOV", "CX16", "ERMS", "F16C", "HTT", "LZCNT", "MMX", "MMXEXT", "NX"),
        *("POPCNT", "RDRAND", "RDSEED", "RDTSCP", "SGX", "SGXLC", "SSE", "SSE2", "SSE3", "SSE4", "SSE42", "SSSE3"),
        "TDX_GUEST",
    )
    cpuid_only: tuple[str, ...] = ()
    kconfig_file: str = ""
    kconfig_options: tuple[str, ...] = ("NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT")
    pci: DeviceFilter = DeviceFilter(("03", "0b40", "12"), ("class", "vendor"))
    usb: DeviceFilter = DeviceFilter(("0e", "ef", "fe", "ff"), ("class", "vendor", "device"))
