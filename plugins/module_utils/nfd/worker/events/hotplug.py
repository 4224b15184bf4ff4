"""Learn that a device came or went."""

from __future__ import annotations

import contextlib
import socket

from ....host.root import Root

# For each of the kernel's subsystems, the source or feature that reads it, and the folder that lists it.
_SUBSYSTEMS = {
    "pci": ("pci", "/sys/bus/pci/devices"),
    "usb": ("usb", "/sys/bus/usb/devices"),
    "net": ("network", "/sys/class/net"),
    "block": ("storage", "/sys/block"),
    "nd": ("memory.nv", "/sys/bus/nd/devices"),
    "node": ("memory.numa", "/sys/bus/node/devices"),
    "cpu": ("cpu.topology", "/sys/bus/cpu/devices"),
    "module": ("kernel.loadedmodule", "/sys/module"),
}
_UEVENTS = 15
_FROM_KERNEL = 1


class Hotplug:
    """Listens to the kernel's events. For a copy of a machine, or in a sandbox without them, it compares listings."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self.channel = _listen() if root.folder == "/" else None
        self._listings = {} if self.channel else self._list()

    def changed(self) -> set[str]:
        """Name the sources and features to read again."""
        if self.channel:
            return self._drain(self.channel)
        before = self._listings
        self._listings = self._list()
        return {source for source, listing in self._listings.items() if listing != before[source]}

    def close(self) -> None:
        if self.channel:
            self.channel.close()

    def _list(self) -> dict[str, int]:
        listings = {}
        for source, folder in _SUBSYSTEMS.values():
            listings[source] = 0
            with contextlib.suppress(OSError):
                listings[source] = hash(tuple(self._root.names(folder)))
        return listings

    def _drain(self, channel: socket.socket) -> set[str]:
        sources: set[str] = set()
        while True:
            try:
                lines = channel.recv(8192).decode("utf-8", "replace").split("\0")
            except BlockingIOError:
                return sources
            except OSError:  # Events were lost.
                return {source for source, dummy in _SUBSYSTEMS.values()}
            fields = dict(line.split("=", 1) for line in lines if "=" in line)
            # Every pod brings a virtual network device. Those wait for the rescan.
            if fields.get("SUBSYSTEM") in _SUBSYSTEMS and "/virtual/net/" not in fields.get("DEVPATH", ""):
                sources.add(_SUBSYSTEMS[fields["SUBSYSTEM"]][0])


def _listen() -> socket.socket | None:
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _UEVENTS) as channel:
            channel.bind((0, _FROM_KERNEL))
            channel.setblocking(False)
            return channel.dup()
    except OSError:
        return None
