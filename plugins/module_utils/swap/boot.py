"""The swap that will come on at the next boot."""

from __future__ import annotations

from ..host.root import Root
from ..host.units import UNIT_DIR


def at_boot(root: Root) -> list[str]:
    """Name each line of /etc/fstab and each enabled unit that turns swap on."""
    rows = (line.split() for line in (root.read_optional("/etc/fstab") or "").splitlines())
    lines = [
        f"{row[0]} in /etc/fstab"
        for row in rows
        if row[2:3] == ["swap"] and not row[0].startswith("#") and "noauto" not in "".join(row[3:4]).split(",")
    ]
    folders = [f"{UNIT_DIR}/{name}" for name in root.names(UNIT_DIR) if name.endswith((".wants", ".requires"))]
    return lines + [unit for folder in folders for unit in root.names(folder) if unit.endswith(".swap")]
