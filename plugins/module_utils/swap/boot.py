"""The swap that will come on at the next boot."""

from __future__ import annotations

import os

from ..host.root import Root
from ..host.units import UNIT_DIR
from .area import SERVICE_PREFIX

_ZRAM_GENERATOR = ("/etc/systemd/zram-generator.conf", "/usr/lib/systemd/zram-generator.conf")


def at_boot(root: Root) -> list[str]:
    """Name each enabled unit, line of /etc/fstab and generator that turns swap on."""
    # Kubespray and many guides turn swap off for good by masking its target.
    is_masked = os.path.islink(os.path.join(root.path(UNIT_DIR), "swap.target"))
    folders = [name for name in root.names(UNIT_DIR) if name.endswith((".wants", ".requires"))]
    units = [
        unit
        for folder in folders
        if not (is_masked and folder.startswith("swap.target."))
        for unit in root.names(f"{UNIT_DIR}/{folder}")
        if unit.endswith(".swap") or unit.startswith(SERVICE_PREFIX)
    ]
    if is_masked:
        return units
    rows = (line.split() for line in (root.read_optional("/etc/fstab") or "").splitlines())
    lines = [
        f"{row[0]} in /etc/fstab"
        for row in rows
        if row[2:3] == ["swap"] and not row[0].startswith("#") and "noauto" not in "".join(row[3:4]).split(",")
    ]
    settings = [path for path in _ZRAM_GENERATOR if root.exists(path)][:1]
    return lines + units + [f"zram in {path}" for path in settings if "\n[zram" in f"\n{root.read(path)}"]
