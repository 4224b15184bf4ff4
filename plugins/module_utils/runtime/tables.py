"""Where each release of containerd keeps the settings of its CRI plugin. containerd 2 has split its table in three."""

from __future__ import annotations

from .dumped import Dump, Key

CRI = ("plugins", "io.containerd.grpc.v1.cri")
IMAGES = ("plugins", "io.containerd.cri.v1.images")
RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
TRANSFER = ("plugins", "io.containerd.transfer.v1.local")
# These have also changed their place within the table.
_MOVED: dict[Key, Key] = {
    (*CRI, "sandbox_image"): (*IMAGES, "pinned_images", "sandbox"),
    **{
        (*CRI, "containerd", name): (*IMAGES, name)
        for name in ("snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers")
    },
}


def is_split(values: Dump) -> bool:
    """containerd 2 prints version 3 or later, whatever its file has."""
    return int(values[("version",)]) >= 3


def images(values: Dump) -> Key:
    return IMAGES if is_split(values) else CRI


def runtime(values: Dump) -> Key:
    return RUNTIME if is_split(values) else CRI


def placed(values: Dump, key: Key) -> Key:
    """Return the key that this containerd has for a setting, whichever release's table it was written for."""
    if not is_split(values):
        moved_back = {new: old for old, new in _MOVED.items()}
        return moved_back.get(key) or ((*CRI, *key[2:]) if key[:2] in (IMAGES, RUNTIME) else key)
    if key[:2] != CRI or key in _MOVED:
        return _MOVED.get(key, key)
    known = {each[:3] for each in values}
    return next(((*table, *key[2:]) for table in (CRI, IMAGES, RUNTIME) if (*table, *key[2:3]) in known), key)
