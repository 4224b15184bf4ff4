"""What a lab node can run, and what runs it."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from .binaries import KUBERNETES
from .containerd_releases import FROM_DEBIAN
from .support import LabError

DEFAULT = "debian13"


class Need(enum.Enum):
    """What User-Mode Linux lacks. A node that must have one of these runs under QEMU."""

    BOOT_LOADER = "boot-loader"
    HUGE_PAGES = "huge-pages"
    SEVERAL_CPUS = "several-cpus"
    NUMA = "numa"
    PCI = "pci"
    PACKET_FILTER = "packet-filter"
    DEBIANS_KERNEL = "debians-kernel"


class System(NamedTuple):
    release: str
    login: str
    """The user as whom Ansible connects. Anyone but root has sudo."""
    containerd: str
    kubelet: str = KUBERNETES
    more_packages: tuple[str, ...] = ()
    has_intermediate_ca: bool = False
    accelerator: str = "uml"
    """`uml`, or QEMU's `kvm` or `tcg`."""
    cpus: int = 1

    @property
    def is_uml(self) -> bool:
        return self.accelerator == "uml"


# These packages are only unpacked. The test of a lived-in node turns them on.
_OF_A_LIVED_IN_NODE = ("rust-coreutils", "sudo-rs", "tuned")
_APT = ("apt", "diffutils", "dpkg", "python3-apt")
SYSTEMS = {
    "debian13": System(
        "trixie",
        "ops",
        "2.3",
        more_packages=("systemd-cryptsetup", *_OF_A_LIVED_IN_NODE, *_APT),
        has_intermediate_ca=True,
    ),
    "debian13-uefi": System("trixie", "ops", "2.3", more_packages=("dosfstools", "systemd-boot")),
    "debian12": System("bookworm", "root", "1.6", kubelet="1.30.3"),
}


def chosen(name: str = DEFAULT, kubelet: str = "", containerd: str = "", needs: Collection[Need] = ()) -> System:
    """Return the system of that name with these versions. The environment may name others."""
    name = os.environ.get("KUBENODE_LAB_SYSTEM") or name
    if name not in SYSTEMS:
        raise LabError(f"KUBENODE_LAB_SYSTEM is {name}. Use one of: {', '.join(SYSTEMS)}.")
    system = SYSTEMS[name]
    accelerator = _accelerator(needs)
    # An emulated CPU that has nothing to do still makes a boot a fifth slower.
    has_two_cpus = accelerator == "kvm" or Need.SEVERAL_CPUS in needs
    return system._replace(
        kubelet=os.environ.get("KUBENODE_LAB_KUBELET") or kubelet or system.kubelet,
        containerd=os.environ.get("KUBENODE_LAB_CONTAINERD") or containerd or system.containerd,
        accelerator=accelerator,
        cpus=2 if has_two_cpus else 1,
    )


def with_no_compiler(needs: Collection[Need] = ()) -> System:
    """Return the default system with the containerd of its own Debian release."""
    release = chosen().release
    return chosen(containerd=next(version for version, of in FROM_DEBIAN.items() if of == release), needs=needs)


def _accelerator(needs: Collection[Need]) -> str:
    named = os.environ.get("KUBENODE_LAB_ACCEL")
    if named and named not in ("kvm", "tcg", "uml"):
        raise LabError(f"KUBENODE_LAB_ACCEL is {named}. Use kvm, tcg or uml.")
    return named or ("kvm" if _has_kvm() else "tcg" if needs else "uml")


def _has_kvm() -> bool:
    # Some sandboxes offer a /dev/kvm that opens and then runs no guest, so the CPU must agree too.
    can_open = os.access("/dev/kvm", os.R_OK | os.W_OK)
    return can_open and bool(re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()))
