"""The folders in which containerd looks for hosts.toml files. `values` are those of its own dump.

`config_path` may list several, with colons between them. The CRI plugin reads them all when it pulls by itself. The
transfer service takes the whole list for the name of one folder, and so reads none.
"""

from __future__ import annotations

from typing import Callable

from . import downloads, dumped, tables
from .dumped import Dump, Key

USUAL = "/etc/containerd/certs.d"
_DEFAULT = f"{USUAL}:/etc/docker/certs.d"
_HAS_UNDUMPED_DEFAULT_SINCE = (2, 2, 2)


def key_in(values: Dump) -> Key:
    return (*tables.images(values), "registry", "config_path")


def config_path(values: Dump, release: Callable[[], tuple[int, ...]]) -> str:
    """Return the `config_path` that containerd runs with, which may be a default that its dump does not show."""
    named = dumped.text_at(values, *key_in(values))
    if named or not tables.is_split(values) or dumped.below(values, (*tables.IMAGES, "registry", "mirrors")):
        return named
    return _DEFAULT if release() >= _HAS_UNDUMPED_DEFAULT_SINCE else ""


def listed_in(path: str) -> list[str]:
    return [folder for folder in path.split(":") if folder]


def read_of(path: str, values: Dump) -> list[str]:
    """Return the folders of a `config_path` that containerd reads when it has these settings."""
    return [] if ":" in path and downloads.uses_transfer(values) else listed_in(path)


def read(values: Dump, release: Callable[[], tuple[int, ...]]) -> list[str]:
    """Return the folders that containerd reads, in its order."""
    return read_of(config_path(values, release), values)
