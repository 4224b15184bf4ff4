"""containerd's limit on downloads. `values` are those of its own dump."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from .settings import CRI, IMAGES, images_table

TRANSFER = "plugins.io.containerd.transfer.v1.local"
_KEY = "max_concurrent_downloads"
_MODE = f"{IMAGES}.use_local_image_pull"
LAYERS_OF_AN_IMAGE = 3
# An imported 0, which would mean no limit, counts as unset.
_MOST = 1024
# With any other value of these, the CRI plugin pulls by itself. Its dump does not show that.
_FOR_TRANSFER = {
    "use_local_image_pull": "false",
    "disable_snapshot_annotations": "true",
    "discard_unpacked_layers": "false",
    "image_pull_with_sync_fs": "false",
    _KEY: "3",
}


class Limit(NamedTuple):
    key: str
    most: int
    """0 is no limit."""
    is_shared: bool
    """From 2.1 on it holds for the whole node. Before, each image has it for its own layers."""


def limit_of(values: Mapping[str, str]) -> Limit:
    key = f"{TRANSFER if uses_transfer(values) else images_table(values)}.{_KEY}"
    return Limit(key, int(values.get(key, 0)), _MODE in values)


def uses_transfer(values: Mapping[str, str]) -> bool:
    has_inline_registries = has_inline(values, "mirrors", "configs", "auths")
    return (
        all(values.get(f"{IMAGES}.{key}") == value for key, value in _FOR_TRANSFER.items())
        and not has_inline_registries
    )


def has_inline(values: Mapping[str, str], *tables: str) -> bool:
    beginnings = tuple(f"{plugin}.registry.{table}." for plugin in (CRI, IMAGES) for table in tables)
    return any(key.startswith(beginnings) for key in values)


def settings_for(values: Mapping[str, str], pulls: int) -> dict[str, int]:
    """Return the limits among the installer's `values` that must be raised for this many pulls at once."""
    limit = limit_of(values)
    needed = min(pulls * LAYERS_OF_AN_IMAGE, _MOST)
    settings = {limit.key: needed} if limit.is_shared and 0 < limit.most < needed else {}
    unpacks = f"{TRANSFER}.max_concurrent_unpacks"
    # Up to 1, each pull unpacks its layers in turn, with no limit for the node. Above, it is one for the node.
    if uses_transfer(values) and 1 < int(values.get(unpacks, 0)) < min(pulls, _MOST):
        settings[unpacks] = min(pulls, _MOST)
    return settings
