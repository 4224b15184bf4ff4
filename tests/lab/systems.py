"""What a lab node can run."""

from __future__ import annotations

import os
from typing import NamedTuple

from .binaries import KUBERNETES
from .support import LabError

DEFAULT = "debian13"
_OF_A_LIVED_IN_NODE = ("rust-coreutils", "sudo-rs", "tuned")


class System(NamedTuple):
    release: str
    login: str
    """The user as whom Ansible connects. Anyone but root has sudo."""
    kubelet: str = KUBERNETES
    containerd_from: str = ""
    """The release whose containerd replaces this one's own."""
    more_packages: tuple[str, ...] = ()
    has_intermediate_ca: bool = False


SYSTEMS = {
    "debian13": System("trixie", "ops", more_packages=("systemd-cryptsetup",), has_intermediate_ca=True),
    # These packages are only unpacked. The test of a lived-in node turns them on.
    "debian13-containerd2": System(
        "trixie", "ops", containerd_from="forky", more_packages=("systemd-cryptsetup", *_OF_A_LIVED_IN_NODE)
    ),
    "debian13-uefi": System("trixie", "ops", more_packages=("dosfstools", "systemd-boot")),
    "debian12": System("bookworm", "root", kubelet="1.30.3"),
}


def chosen(name: str = DEFAULT, kubelet: str = "") -> System:
    """Return the system of that name, unless the environment names another, or another kubelet."""
    name = os.environ.get("KUBENODE_LAB_SYSTEM") or name
    if name not in SYSTEMS:
        raise LabError(f"KUBENODE_LAB_SYSTEM is {name}. Use one of: {', '.join(SYSTEMS)}.")
    system = SYSTEMS[name]
    return system._replace(kubelet=os.environ.get("KUBENODE_LAB_KUBELET") or kubelet or system.kubelet)
