"""The lines of /etc/fstab."""

from __future__ import annotations

from typing import NamedTuple

from .root import Root

_LINK_FOLDERS = {"UUID": "by-uuid", "LABEL": "by-label", "PARTUUID": "by-partuuid", "PARTLABEL": "by-partlabel"}


class FstabEntry(NamedTuple):
    source: str
    target: str
    kind: str
    options: list[str]

    @property
    def path(self) -> str:
        """The path of the device or file. A source such as UUID=... stands for a link that udev makes."""
        tag, dummy, value = self.source.partition("=")
        return (
            f"/dev/disk/{_LINK_FOLDERS[tag]}/" + value.strip("\"'")
            if tag in _LINK_FOLDERS
            else self.source.replace("\\040", " ")
        )


def entries(root: Root) -> list[FstabEntry]:
    rows = (line.split() for line in (root.read_optional("/etc/fstab") or "").splitlines())
    found = (FstabEntry(row[0], row[1], row[2], "".join(row[3:4]).split(",")) for row in rows if row[2:])
    return [entry for entry in found if not entry.source.startswith("#")]


def at_boot(root: Root) -> list[FstabEntry]:
    return [entry for entry in entries(root) if "noauto" not in entry.options]


def mounted_by_itself(root: Root) -> list[FstabEntry]:
    """Return the lines that are mounted at boot, or at their first use."""
    return [entry for entry in entries(root) if "noauto" not in entry.options or "x-systemd.automount" in entry.options]
