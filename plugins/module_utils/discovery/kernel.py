"""The `kernel` source."""

from __future__ import annotations

import re

from .source import Feature, Machine

_VERSION = re.compile(r"(?P<major>\d+)(?:\.(?P<minor>\d+))?(?:\.(?P<revision>\d+))?(?:-.*)?")


def _version(machine: Machine) -> dict[str, str]:
    release = machine.root.read("/proc/sys/kernel/osrelease").strip()
    full = re.sub(r"[^-A-Za-z0-9_.]", "_", release).strip("-_.")
    match = _VERSION.fullmatch(full)
    return {"full": full, **(match.groupdict("") if match else {})}


FEATURES = [
    Feature("version", "attributes", _version, lambda found: {f"version.{key}": found[key] for key in found}),
]
