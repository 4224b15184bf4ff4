"""The stored form of each part's `Spec`. Its keys are a format: a field that is renamed has to keep its key."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Mapping

from .catalog import PARTS

KEYS_OF_0_3 = {
    "node_boot": ("kernel_args",),
    "node_tuning": (
        *("sysctls", "limits", "modules", "hugepages", "kubespray"),
        *("blocked_modules", "module_options", "transparent_hugepages"),
    ),
    "kubelet": (
        *("settings", "is_absent", "says_unlimited", "reservation"),
        *("raises_rate", "raises_downloads", "kubespray"),
    ),
    "swap": (
        *("state", "backend", "size", "directory", "device", "encrypt", "priority", "swappiness"),
        *("protect_system", "system_io_latency", "tune", "others", "kubesprays_sysctls", "removes_area"),
    ),
    "node_runtime": ("config",),
    "image_pulls": ("pulls", "max_downloads", "is_unmanaged", "mirrors", "logins", "preload", "kubespray"),
    "nfd_worker": ("state", "config"),
    "feature_files": ("files", "purge", "wait_timeout", "directory", "kubeconfig"),
    "node_admin": ("labels", "taints", "rule_taints", "is_absent"),
}
"""The keys that release 0.3.0 wrote, in its order. A field that has come since is stored under its own name."""


def write(part: str, spec: Any) -> dict[str, Any]:
    """Return a spec as it reads back from JSON, so that two of them can be compared."""
    keys = dict.fromkeys([*KEYS_OF_0_3.get(part, ()), *spec._fields])
    return dict(json.loads(json.dumps({key: getattr(spec, key) for key in keys})))


def read(part: str, stored: Mapping[str, Any] | None) -> Any:
    """Return a part's spec, or None if none is stored or it is damaged."""
    with contextlib.suppress(TypeError, KeyError):
        return None if stored is None else PARTS[part].spec(**stored)
    return None
