"""A swap file and its systemd unit.

The size is part of the name, so that a resize can turn the new file on before the old one goes.
"""

from __future__ import annotations

import os
import re
import shutil
from typing import NamedTuple

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import make_folder, put, sync_folder
from ..host.root import STATE_DIR, Root
from ..host.units import UNIT_DIR
from .size import MEBIBYTE

DRAFT = f"{STATE_DIR}/.swapfile.tmp"
# Below this share of free disk, a kubelet with default settings evicts pods.
_EVICTION_SHARE = 0.15
_UNIT_TEXT = """\
# Managed by kubenode.provision, which overwrites any edit.
[Unit]
Description=Swap file of {mebibytes} MiB
# The kubelet sees only the swap that is on when it starts, and the worker must not report none meanwhile.
Before=kubelet.service kubenode-nfd-worker.service

[Swap]
What={path}
# Turning swap off reads all of it back.
TimeoutSec=30min

[Install]
# Not swap.target, which Kubernetes nodes often have masked.
WantedBy=multi-user.target
"""


class SwapFile(NamedTuple):
    folder: str
    """The state folder with links resolved: systemd and /proc/swaps know a file by its real path."""
    mebibytes: int

    @property
    def path(self) -> str:
        return f"{self.folder}/swapfile.{self.mebibytes}M"

    @property
    def unit(self) -> str:
        escaped = re.sub(rb"[^A-Za-z0-9:_./]", lambda match: b"\\x%02x" % match[0][0], os.fsencode(self.path[1:]))
        return escaped.decode().replace("/", "-") + ".swap"

    @property
    def unit_path(self) -> str:
        return f"{UNIT_DIR}/{self.unit}"

    def unit_text(self) -> str:
        return _UNIT_TEXT.format(mebibytes=self.mebibytes, path=self.path.replace("%", "%%"))


def real_folder(root: Root) -> str:
    return os.path.join("/", os.path.relpath(os.path.realpath(root.path(STATE_DIR)), os.path.realpath(root.folder)))


def existing(root: Root) -> list[SwapFile]:
    """List our swap files, also those of which only the file or only the unit is left."""
    folder = real_folder(root)
    found = (re.search(r"swapfile\.([1-9][0-9]*)M", name) for name in root.names(folder) + root.names(UNIT_DIR))
    candidates = sorted({SwapFile(folder, int(match[1])) for match in found if match})
    return [swap for swap in candidates if root.exists(swap.path) or root.exists(swap.unit_path)]


def check_is_swap(root: Root, swap: SwapFile) -> None:
    with open(root.path(swap.path), "rb") as stream:
        first_page = stream.read(os.sysconf("SC_PAGE_SIZE"))
    if not first_page.endswith(b"SWAPSPACE2"):
        raise ProvisionError(f"{swap.path} exists and is not a swap file. Move it away.")


def check_room(root: Root, swap: SwapFile) -> None:
    folder = root.path(swap.folder)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    disk = shutil.disk_usage(folder)
    room = max(0, int(disk.free - disk.total * _EVICTION_SHARE) // MEBIBYTE)
    if swap.mebibytes > room:
        raise ProvisionError(
            f"swap_size is {swap.mebibytes}M, which would leave less than {_EVICTION_SHARE:.0%} of the disk of "
            f"{swap.folder} free, where the kubelet starts to evict pods. Use at most {room}M, or free some space."
        )


def create(root: Root, run: Runner, swap: SwapFile) -> None:
    """Make the file under another name first, so that one with the final name is always whole."""
    draft = root.path(DRAFT)
    make_folder(os.path.dirname(draft))
    put(draft, None)
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            os.posix_fallocate(stream.fileno(), 0, swap.mebibytes * MEBIBYTE)
        run("mkswap", draft)
        os.rename(draft, root.path(swap.path))
        sync_folder(os.path.dirname(draft))
    finally:
        put(draft, None)
