"""Making a swap file."""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import make_folder, put, sync_folder
from ..host.root import Root
from .area import CLEAR_BYTES, Area, formatting, signature
from .size import MEBIBYTE
from .unit import SELINUX_CONTEXT

_NO_COPY_ON_WRITE = 0x00800000
# FS_IOC_SETFLAGS. POWER numbers its ioctls in another way.
_SET_FLAGS = 0x80086602 if os.uname().machine.startswith("ppc") else 0x40086602


def draft(area: Area) -> str:
    return f"{area.place}/.swapfile.tmp"


def check_is_ours(root: Root, area: Area) -> None:
    path = root.path(area.store)
    if not os.path.isfile(path) or signature(path)[0] != area.label:
        raise ProvisionError(f"{area.store} exists and is not a swap file of ours. Move it away.")


def create(root: Root, run: Runner, area: Area) -> None:
    """Make the file under another name first, so that one with the final name is always whole."""
    path = root.path(draft(area))
    make_folder(os.path.dirname(path))
    put(path, None)
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            # btrfs needs this, and takes it only while the file is empty. Others refuse it.
            with contextlib.suppress(OSError):
                fcntl.ioctl(stream, _SET_FLAGS, struct.pack("II", _NO_COPY_ON_WRITE, 0))
            os.posix_fallocate(stream.fileno(), 0, area.mebibytes * MEBIBYTE + area.encrypted * CLEAR_BYTES)
        run(*formatting(area, path))
        if root.exists("/sys/fs/selinux/enforce"):
            run("chcon", SELINUX_CONTEXT, path)
        os.rename(path, root.path(area.store))
        sync_folder(os.path.dirname(path))
    finally:
        put(path, None)
