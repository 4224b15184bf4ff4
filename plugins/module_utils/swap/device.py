"""A whole disk or partition as swap."""

from __future__ import annotations

import errno
import os
import stat
import uuid

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from .area import Area, signature


def marked(root: Root, path: str) -> Area | None:
    """Return the area whose header the device has, if it is one of ours."""
    label, found = signature(root.path(path)) if _is_device(root, path) else ("", "")
    areas = (Area("device", 0, found, encrypted, None) for encrypted in (False, True))
    return next((area for area in areas if area.label == label), None)


def area_for(root: Root, run: Runner, path: str, encrypted: bool, priority: int | None) -> Area:
    if not _is_device(root, path):
        raise ProvisionError(f"swap_device is {path}, which is no block device. Choose one from `lsblk --paths`.")
    present = marked(root, path)
    if not present:
        _check_unused(root, run, path)
    elif present.encrypted == encrypted:
        return present._replace(priority=priority)
    # The same in every run, so that check mode shows the unit as it will be.
    seed = f"{root.read_optional('/etc/machine-id')} {present.place if present else root.resolved(path)} {encrypted}"
    made = uuid.uuid5(uuid.NAMESPACE_OID, seed)
    while root.exists(f"/dev/disk/by-uuid/{made}"):
        made = uuid.uuid5(made, seed)
    return Area("device", 0, str(made), encrypted, priority)


def size(root: Root, path: str) -> int:
    with open(root.path(path), "rb") as stream:
        return stream.seek(0, os.SEEK_END)


def _is_device(root: Root, path: str) -> bool:
    return root.exists(path) and stat.S_ISBLK(os.stat(root.path(path)).st_mode)


def _check_unused(root: Root, run: Runner, path: str) -> None:
    kinds = sorted(set(run("wipefs", "--noheadings", "--output", "TYPE", root.path(path)).split()))
    if kinds:
        raise ProvisionError(
            f"swap_device is {path}, which holds a signature of {' and '.join(kinds)}. "
            f"If nothing on it is needed, run `wipefs --all {path}`."
        )
    try:
        os.close(os.open(root.path(path), os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        raise ProvisionError(
            f"swap_device is {path}, which is in use. See `lsblk {path}`, and choose another."
        ) from None
