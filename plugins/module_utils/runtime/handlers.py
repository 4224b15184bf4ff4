"""containerd's runtime handlers, and their cgroup drivers. `values` are those of its own dump."""

from __future__ import annotations

import os
from typing import Iterable

from . import dumped, tables
from .dumped import Dump, Key

RUNC = "io.containerd.runc.v2"
SYSTEMD_CGROUP = ("options", "SystemdCgroup")


def table_of(values: Dump, name: str) -> Key:
    return (*_table(values), name)


def names(values: Dump) -> list[str]:
    return named_by(values, values)


def named_by(values: Dump, keys: Iterable[Key]) -> list[str]:
    """Return the handlers to which any of these keys belong."""
    table = _table(values)
    return list(dict.fromkeys(key[len(table)] for key in keys if key[: len(table)] == table and key[len(table) :]))


def default(values: Dump) -> str:
    return dumped.text_at(values, *tables.runtime(values), "containerd", "default_runtime_name")


def kind_of(values: Dump, name: str) -> str:
    return dumped.text_at(values, *table_of(values, name), "runtime_type")


def shim_of(values: Dump, name: str) -> str:
    """Return the path of a handler's shim, or the name that containerd looks for in its PATH."""
    kind = kind_of(values, name)
    by_its_kind = kind if os.path.isabs(kind) else "containerd-shim-" + "-".join(kind.split(".")[-2:])
    return dumped.text_at(values, *table_of(values, name), "runtime_path") or by_its_kind


def is_like_runc(values: Dump, name: str) -> bool:
    """Return whether a handler has runc's shim, as those for crun, youki and NVIDIA's runtime do."""
    return kind_of(values, name) in (RUNC, "io.containerd.runc.v1")


def driver_of(values: Dump, name: str) -> str:
    return "systemd" if values.get((*table_of(values, name), *SYSTEMD_CGROUP)) == "true" else "cgroupfs"


def with_cgroup_driver(values: Dump, model: str, followers: Iterable[str]) -> Dump:
    """Give the driver of the handler `model` to each of the `followers` that is like runc and names none."""
    is_needed = driver_of(values, model) == "systemd"
    keys = [(*table_of(values, name), *SYSTEMD_CGROUP) for name in followers if is_like_runc(values, name)]
    return {**dict.fromkeys(keys if is_needed else (), "true"), **values}


def _table(values: Dump) -> Key:
    return (*tables.runtime(values), "containerd", "runtimes")
