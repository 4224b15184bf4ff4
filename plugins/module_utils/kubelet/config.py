"""The kubelet's effective config: main file, then drop-ins, then flags."""

from __future__ import annotations

import os
import re
from typing import Any, Dict, Iterator

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.secrets import HIDDEN
from .flags import apply as apply_flags

Config = Dict[str, Any]

SECRET_FIELD = "staticPodURLHeader"
SECRET_FIELDS = (SECRET_FIELD, "staticPodURL")
# maxParallelImagePulls is an int32, and before 1.32 a drop-in cannot unset it.
UNLIMITED = 2147483647
PULL_PAIR = {"serializeImagePulls", "maxParallelImagePulls"}
AT_REGISTRATION = {"registerWithTaints", "registerNode"}
"""A restart would not make these take effect."""
DISK_SIGNALS = ("nodefs.available", "imagefs.available")
EVICTION_DEFAULTS = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
}


def root_dir(flags: dict[str, str]) -> str:
    return flags.get("root-dir", "/var/lib/kubelet")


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
    return apply_flags(flags, config)


def eviction_thresholds(root: Root, flags: dict[str, str]) -> dict[str, str]:
    """Return `evictionHard` as the kubelet has it. Only a main file gets the defaults, and before any drop-in."""
    paths = files(root, flags)
    config = read(root, paths.pop(0)) if flags.get("config") else {"evictionHard": {}}
    if config.get("evictionHard") is None or config.get("mergeDefaultEvictionSettings"):
        config = merge({"evictionHard": EVICTION_DEFAULTS}, {"evictionHard": config.get("evictionHard") or {}})
    for path in paths:
        config = merge(config, read(root, path))
    return dict(apply_flags(flags, config).get("evictionHard") or {})


def leaves(config: Config, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    for field, value in config.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, field))
        else:
            yield (*above, field), value


def value_at(config: object, path: tuple[str, ...]) -> object:
    for name in path:
        config = config.get(name) if isinstance(config, dict) else None
    return config


def merge(base: Config, patch: Config) -> Config:
    """Return `base` with `patch` over it: maps merge, lists are replaced, and null unsets."""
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


def pod_slots(config: Config, cores: int) -> int:
    maximum: int = config.get("maxPods") or 110
    for_the_cores: int = (config.get("podsPerCore") or 0) * cores
    return min(maximum, for_the_cores or maximum)


def swap_behavior(config: Config) -> str:
    section = config.get("memorySwap")
    return str((section.get("swapBehavior") if isinstance(section, dict) else None) or "NoSwap")


def without_secrets(config: Config) -> Config:
    hidden = {SECRET_FIELD: HIDDEN} if config.get(SECRET_FIELD) else {}
    if isinstance(config.get("staticPodURL"), str):
        # A URL can hold a password before its host, and a token in its query.
        hidden["staticPodURL"] = re.sub(r"(?<=//)[^/]*(?=@)|(?<=\?).*", HIDDEN, config["staticPodURL"])
    return {**config, **hidden}


def _drop_ins(root: Root, folder: str) -> Iterator[str]:
    for name in root.names(folder):
        path = os.path.normpath(os.path.join(folder, name))
        if os.path.isdir(root.path(path)) and not os.path.islink(os.path.join(root.path(folder), name)):
            yield from _drop_ins(root, path)
        elif name.endswith(".conf"):
            yield path
