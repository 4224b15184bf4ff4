"""One area of swap of ours. Its name holds all that defines it, so a new one can come on before the old goes."""

from __future__ import annotations

import json
import os
import re
from typing import NamedTuple

from ..host.root import Root
from ..host.store import check_format
from ..host.unit_syntax import escaped
from ..host.units import UNIT_DIR
from .size import MEBIBYTE

SERVICE_PREFIX = "kubenode-swap-"
_FORMAT = 1
_DESCRIPTION = re.compile(r"(?m)^# kubenode-swap-format-([0-9]+): (.*)")
# An encrypted area starts with a plain header of this size, by which it is found and known to be ours.
CLEAR_BYTES = MEBIBYTE
_FILE_NAME = re.compile(r"swapfile\.([1-9][0-9]*)M(\.crypt)?(?:\.p([0-9]+))?")


class Area(NamedTuple):
    backend: str
    mebibytes: int
    """0 for a device, which is used whole."""
    place: str
    """A file's folder, with links resolved, or the UUID that we gave a device."""
    encrypted: bool
    priority: int | None

    @property
    def label(self) -> str:
        return "kubenode-crypt" if self.encrypted else "kubenode-swap"

    @property
    def store(self) -> str:
        """Return the file or device that holds the pages. A device's own name may differ after a reboot."""
        if self.backend == "file":
            return f"{self.place}/swapfile.{self.mebibytes}M{self._variant}"
        return f"/dev/disk/by-uuid/{self.place}" if self.backend == "device" else f"/run/{self.name}"

    @property
    def uuid_note(self) -> str:
        """Return the file in which a zram device's unit notes the UUID of the swap that it has made."""
        return f"{self.store}.uuid"

    @property
    def name(self) -> str:
        place = re.sub(r"[^A-Za-z0-9-]", "_", self.place)[-60:]
        size = f"{self.mebibytes}M" if self.mebibytes else ""
        return SERVICE_PREFIX + "-".join(filter(None, (self.backend, place, size))) + self._variant

    @property
    def swap_path(self) -> str:
        return f"/dev/mapper/{self.name}" if self.encrypted else self.store

    @property
    def unit(self) -> str:
        return (
            f"{escaped(self.store)}.swap" if self.backend == "file" and not self.encrypted else f"{self.name}.service"
        )

    @property
    def unit_path(self) -> str:
        return f"{UNIT_DIR}/{self.unit}"

    def description(self) -> str:
        where = {"file": f"{self.mebibytes}M in {self.store}", "zram": f"{self.mebibytes}M of zram"}
        words = [where.get(self.backend, "the whole device")]
        words += ["encrypted"] if self.encrypted else []
        words += [] if self.priority is None else [f"priority {self.priority}"]
        return ", ".join(words)

    def real_path(self, root: Root) -> str:
        """Return the name under which /proc/swaps lists the area."""
        return self.swap_path if self.has_lost_its_device(root) else root.resolved(self.swap_path)

    def has_lost_its_device(self, root: Root) -> bool:
        """Return whether another tool has reset our zram device, so that its number may be someone else's by now."""
        device = root.resolved(self.store)
        if self.backend != "zram" or not device.startswith("/dev/zram"):
            return False
        size = root.read_optional(f"/sys/block/{os.path.basename(device)}/disksize")
        if int(size or 0) != self.mebibytes * MEBIBYTE:
            return True
        label, uuid = signature(root.path(device))
        # The unit of release 0.3.0 has noted no UUID. Until a run does, any swap with no label counts as its own.
        noted = (root.read_optional(self.uuid_note) or uuid).strip()
        return bool(label) or not uuid or uuid != noted

    @property
    def _variant(self) -> str:
        return (".crypt" if self.encrypted else "") + ("" if self.priority is None else f".p{self.priority}")


def with_units(root: Root) -> list[Area]:
    names = [name for name in root.names(UNIT_DIR) if re.fullmatch(rf".*\.swap|{SERVICE_PREFIX}.*\.service", name)]
    areas = []
    for path in (f"{UNIT_DIR}/{name}" for name in names):
        for number, text in _DESCRIPTION.findall(root.read_optional(path) or ""):
            check_format({"format": int(number)}, _FORMAT, path)
            stored = json.loads(text)
            where = (stored["backend"], stored["mebibytes"], stored["place"])
            areas.append(Area(*where, stored["encrypted"], stored["priority"]))
    return areas


def stored_line(area: Area) -> str:
    """Return the comment in an area's unit from which `with_units` reads it."""
    where = {"backend": area.backend, "mebibytes": area.mebibytes, "place": area.place}
    stored = {**where, "encrypted": area.encrypted, "priority": area.priority}
    return f"# kubenode-swap-format-{_FORMAT}: {json.dumps(stored)}"


def files_in(root: Root, folder: str) -> list[Area]:
    """List our files, also those whose unit has gone."""
    matches = filter(None, map(_FILE_NAME.fullmatch, root.names(folder)))
    areas = (Area("file", int(m[1]), folder, bool(m[2]), int(m[3]) if m[3] else None) for m in matches)
    return [area for area in areas if signature(root.path(area.store))[0] == area.label]


def signature(path: str) -> tuple[str, str]:
    """Return the label and the UUID in a swap header, or empty texts if there is none."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        page = stream.read(os.sysconf("SC_PAGE_SIZE")) or b""
    if not page.endswith(b"SWAPSPACE2"):
        return "", ""
    digits = page[1036:1052].hex()
    uuid = "-".join(digits[start:end] for start, end in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32)))
    return page[1052:1068].rstrip(b"\0").decode("ascii", "replace"), uuid


def formatting(area: Area, path: str) -> tuple[str, ...]:
    """Return the command that writes the area's header to `path`."""
    uuid = ("--uuid", area.place) if area.backend == "device" else ()
    return (
        "mkswap",
        "--force",
        "--label",
        area.label,
        *uuid,
        path,
        *([str(CLEAR_BYTES // 1024)] if area.encrypted else []),
    )
