"""What a lab node can run."""

from __future__ import annotations

import os
from typing import NamedTuple

from .support import LabError


class System(NamedTuple):
    release: str
    login: str
    """The user as whom Ansible connects. Anyone but root has sudo."""
    containerd_from: str = ""
    """The release whose containerd replaces this one's own."""
    more_packages: tuple[str, ...] = ()


SYSTEMS = {
    "debian13": System("trixie", "ops", more_packages=("systemd-cryptsetup",)),
    "debian13-containerd2": System("trixie", "ops", "forky", ("systemd-cryptsetup",)),
    "debian12": System("bookworm", "root"),
}


def chosen() -> System:
    name = os.environ.get("KUBENODE_LAB_SYSTEM") or "debian13"
    if name not in SYSTEMS:
        raise LabError(f"KUBENODE_LAB_SYSTEM is {name}. Use one of: {', '.join(SYSTEMS)}.")
    return SYSTEMS[name]
