"""The kubelet's effective config: main file, then drop-ins, then flags."""

from __future__ import annotations

import os
from typing import Any, Dict, Iterator

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import Root
from .flags import config_fields

Config = Dict[str, Any]

SECRET_FIELD = "staticPodURLHeader"
HIDDEN = "(hidden)"


def files(root: Root, flags: dict[str, str]) -> list[str]:
    """List the config files in the order in which the kubelet reads them."""
    main = [os.path.join("/", flags["config"])] if flags.get("config") else []
    return main + (list(_drop_ins(root, os.path.join("/", flags["config-dir"]))) if flags.get("config-dir") else [])


def read(root: Root, path: str) -> Config:
    try:
        return parse_mapping(root.read(path), path)
    except OSError as error:
        raise ProvisionError(f"Cannot read the kubelet's config {path}: {error.strerror}.") from None


def effective(root: Root, flags: dict[str, str]) -> Config:
    config: Config = {}
    for path in files(root, flags):
        config = merge(config, read(root, path))
    return merge(config, config_fields(flags))


def merge(base: Config, patch: Config) -> Config:
    """Maps merge, lists are replaced, and null unsets."""
    merged = dict(base)
    for field, value in patch.items():
        if value is None:
            merged.pop(field, None)
        elif isinstance(value, dict):
            merged[field] = merge(merged[field] if isinstance(merged.get(field), dict) else {}, value)
        else:
            merged[field] = value
    return merged


def with_defaults(config: Config) -> Config:
    """Fill in the kubelet's defaults for the fields that we reason about."""
    cap = config.get("maxParallelImagePulls")
    serial = config.get("serializeImagePulls", not (isinstance(cap, int) and cap > 1))
    defaults = {"failSwapOn": True, "healthzBindAddress": "127.0.0.1", "healthzPort": 10248, "port": 10250}
    pulls = {"serializeImagePulls": serial, "maxParallelImagePulls": 1 if serial and cap is None else cap}
    return merge({**defaults, **config, **pulls}, {"memorySwap": {"swapBehavior": swap_behavior(config)}})


def swap_behavior(config: Config) -> str:
    section = config.get("memorySwap")
    return str((section.get("swapBehavior") if isinstance(section, dict) else None) or "NoSwap")


def without_secrets(config: Config) -> Config:
    return {**config, SECRET_FIELD: HIDDEN} if config.get(SECRET_FIELD) else config


def _drop_ins(root: Root, folder: str) -> Iterator[str]:
    for name in root.names(folder):
        path = os.path.normpath(os.path.join(folder, name))
        if os.path.isdir(root.path(path)) and not os.path.islink(os.path.join(root.path(folder), name)):
            yield from _drop_ins(root, path)
        elif name.endswith(".conf"):
            yield path
