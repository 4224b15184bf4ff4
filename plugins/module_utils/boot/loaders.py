"""Find out which boot loader a machine has."""

from __future__ import annotations

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import debian_grub, red_hat_grub
from .loader import BootLoader
from .systemd_boot import SystemdBoot

_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_RED_HATS_CONFIG = "/boot/grub2/grub.cfg"
_RED_HATS_EFI_CONFIG = "/etc/grub2-efi.cfg"
_OF_A_RASPBERRY_PI = ("/boot/firmware/cmdline.txt", "/boot/cmdline.txt")


def find(root: Root, run: Runner, ignores_pin: bool = False) -> BootLoader:
    if not root.exists("/run/ostree-booted"):
        if "systemd-boot" in (root.read_optional(_LOADER_INFO) or "").replace("\0", ""):
            return SystemdBoot(root, run, ignores_pin)
        if root.exists(debian_grub.CONFIG) and root.exists("/etc/debian_version"):
            return debian_grub.DebianGrub(root, run, ignores_pin, debian_grub.CONFIG, "grub")
        if root.exists("/boot/grub2") and root.names(red_hat_grub.ENTRIES):
            return red_hat_grub.RedHatGrub(root, run, ignores_pin, _red_hats_config(root), "grub2")
    file = next(filter(root.exists, _OF_A_RASPBERRY_PI), None)
    advice = f"Add them to the one line of {file}, and reboot." if file else "Set them where its image is built."
    raise ProvisionError(
        "Kernel arguments can be set only with systemd-boot, or with the GRUB of Debian, Ubuntu or the Red Hat family. "
        f"This node has none of those. {advice}"
    )


def _red_hats_config(root: Root) -> str:
    """Return the config that has the menu. The one for UEFI may only lead on to the other."""
    text = root.read_optional(_RED_HATS_EFI_CONFIG) if root.exists("/sys/firmware/efi") else None
    is_stub = text and "configfile" in text and "blscfg" not in text
    return root.resolved(_RED_HATS_EFI_CONFIG) if text and not is_stub else _RED_HATS_CONFIG
