"""containerd's limit on downloads. `values` are those of its own dump."""

from __future__ import annotations

from typing import NamedTuple

from . import dumped, tables
from .dumped import Dump, Key
from .tables import IMAGES, TRANSFER

KEY = "max_concurrent_downloads"
_MODE = "use_local_image_pull"
LAYERS_OF_AN_IMAGE = 3
_MOST = 1024
# With any other value of these, the CRI plugin pulls by itself. Its dump does not show that.
_FOR_TRANSFER = {
    _MODE: "false",
    "disable_snapshot_annotations": "true",
    "discard_unpacked_layers": "false",
    "image_pull_with_sync_fs": "false",
    KEY: "3",
}


class Limit(NamedTuple):
    key: Key
    maximum: int
    """0 is no limit."""
    is_shared: bool
    """From 2.1 on it holds for the whole node. Before, each image has it for its own layers."""


def limit_of(values: Dump) -> Limit:
    key = (*(TRANSFER if uses_transfer(values) else tables.images(values)), KEY)
    return Limit(key, int(values.get(key, 0)), (*IMAGES, _MODE) in values)


def uses_transfer(values: Dump) -> bool:
    has_inline = any(dumped.below(values, (*IMAGES, "registry", name)) for name in ("mirrors", "configs", "auths"))
    return not has_inline and all(values.get((*IMAGES, key)) == value for key, value in _FOR_TRANSFER.items())


def settings_for(values: Dump, pulls: int) -> dict[Key, int]:
    """Return the limits among these `values` that must be raised for this many pulls at once."""
    limit = limit_of(values)
    needed = min(pulls * LAYERS_OF_AN_IMAGE, _MOST)
    settings = {limit.key: needed} if limit.is_shared and 0 < limit.maximum < needed else {}
    unpacks = (*TRANSFER, "max_concurrent_unpacks")
    # Up to 1, each pull unpacks its layers in turn, with no limit for the node. Above, it is one for the node.
    if uses_transfer(values) and 1 < int(values.get(unpacks, 0)) < min(pulls, _MOST):
        settings[unpacks] = min(pulls, _MOST)
    return settings
