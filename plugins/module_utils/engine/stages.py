"""The order in which the actions of a change run."""

from __future__ import annotations

import enum
import re

from ..host.units import WANTS

# A boot reads these before our recovery unit can run, so a harmful one could not be taken back.
_READ_EARLY_AT_BOOT = re.compile(
    r"/(etc|usr/lib|usr/local/lib)/(sysctl|modules-load|modprobe|tmpfiles|udev/rules)\.d/.*"
    rf"|/etc/(sysctl\.conf|modules|fstab|crypttab|default/grub(\.d/.*)?)|/etc/kernel/cmdline|/(boot|efi)/.*|{WANTS}/.*"
)


class Stage(enum.IntEnum):
    BASELINE = enum.auto()
    """See what works before the change."""
    PREPARE = enum.auto()
    """What belongs to one part, unless that part names a later stage."""
    SYSCTLS = enum.auto()
    UNLOADING = enum.auto()
    """A module goes once its sysctls have their first values back."""
    RUNTIME = enum.auto()
    """containerd's config and restart."""
    DOWNLOADS = enum.auto()
    """Their size is unknown, so they get the disk space that all else has left."""
    CONFIG = enum.auto()
    SWAP = enum.auto()
    CONFIG_WITHOUT_SWAP = enum.auto()
    """The config of a kubelet that would not start while swap is on."""
    RESTARTS = enum.auto()
    PROOF = enum.auto()
    BOOT_FILES = enum.auto()
    """Live first, lasting last: what a boot reads early is written only once the live values are proven."""
    WORKER = enum.auto()
    """No label moves until the node is proven."""
    ONE_WAY = enum.auto()
    """Values that the kernel keeps until the next boot. From here on the change is kept, and nothing is undone."""
    PROOF_OF_ONE_WAY = enum.auto()
    FINAL = enum.auto()


def is_read_early_at_boot(path: str) -> bool:
    return bool(_READ_EARLY_AT_BOOT.fullmatch(path))
