"""Find out which boot loader a machine has."""

from __future__ import annotations

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import debian_grub, red_hat_grub
from .loader import Loader
from .systemd_boot import SystemdBoot

_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_RED_HATS_EFI_CONFIG = "/etc/grub2-efi.cfg"


def find(root: Root, run: Runner) -> Loader:
    if not root.exists("/run/ostree-booted"):
        if "systemd-boot" in (root.read_optional(_LOADER_INFO) or "").replace("\0", ""):
            return SystemdBoot(root, run)
        if root.exists(debian_grub.CONFIG) and root.exists("/etc/debian_version"):
            return debian_grub.DebianGrub(root, run, debian_grub.CONFIG, "grub")
        if root.exists("/boot/grub2") and root.names(red_hat_grub.ENTRIES):
            is_efi = root.exists("/sys/firmware/efi") and root.exists(_RED_HATS_EFI_CONFIG)
            config = root.resolved(_RED_HATS_EFI_CONFIG) if is_efi else "/boot/grub2/grub.cfg"
            return red_hat_grub.RedHatGrub(root, run, config, "grub2")
    raise ProvisionError(
        "Kernel arguments can be set only with systemd-boot, or with the GRUB of Debian, Ubuntu or the Red Hat family. "
        "This node has none of those, so set them where its image is built."
    )
