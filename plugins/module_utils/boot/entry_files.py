"""The files of the Boot Loader Specification, one for each entry. Red Hat's GRUB and systemd-boot read these."""

from __future__ import annotations

import os
import re

from ..engine.actions import Action
from .arguments import Edit
from .loader import BootLoader

_FOR_NEW_KERNELS = "/etc/kernel/cmdline"
_OPTIONS = re.compile(r"(?m)^options[ \t].*\n?")


def field(text: str, name: str) -> str:
    """Return the value of an entry's field. The values of a field that is there several times are joined."""
    return " ".join(value.strip() for value in re.findall(rf"(?m)^{name}[ \t]+(.*)", text))


def edited(text: str, edit: Edit) -> str:
    options = field(text, "options")
    new = edit.applied_to_text(options)
    return text if new == options else f"{_OPTIONS.sub('', text).rstrip()}\noptions {new}\n"


def of_this_system(loader: BootLoader, folder: str) -> dict[str, str]:
    """Return the text of each entry whose kernel has its modules here. That leaves rescue entries out."""
    root = loader.root
    texts = {f"{folder}/{name}": root.read(f"{folder}/{name}") for name in root.names(folder) if name.endswith(".conf")}
    return {path: text for path, text in texts.items() if field(text, "version") in root.names("/lib/modules")}


def of_kernel(loader: BootLoader, folder: str, kernel: str) -> str:
    """Return the path of a kernel's entry, or an empty text."""
    return next((path for path, text in of_this_system(loader, folder).items() if field(text, "version") == kernel), "")


def has_initramfs(loader: BootLoader, text: str, partition: str) -> bool:
    """Return whether an entry names an initramfs that is there. Its path begins at the `partition`, or at /."""
    paths = [path for path in field(text, "initrd").split() if "init" in os.path.basename(path) and "$" not in path]
    return any(loader.root.exists(top + path) for path in paths for top in (partition, ""))


def after_trial(loader: BootLoader) -> list[Action]:
    is_needed = not loader.root.exists(_FOR_NEW_KERNELS)
    return loader.rewriting(_FOR_NEW_KERNELS, " ".join(_of_next_boot(loader)) + "\n") if is_needed else []


def for_new_kernels(loader: BootLoader, edit: Edit) -> list[Action]:
    """Return the actions that put the edit in /etc/kernel/cmdline, for kernels that are installed later.

    Without this file, kernel-install copies the running kernel's arguments, which may be those of a trial.
    """
    present = loader.root.read_optional(_FOR_NEW_KERNELS)
    lines = [line for line in (present or "").splitlines() if not line.startswith("#")]
    words = " ".join(lines).split() or _of_next_boot(loader)
    if edit.applied(words) == words and (present or not (edit.added or edit.removed)):
        return []
    return loader.rewriting(_FOR_NEW_KERNELS, " ".join(edit.applied(words)) + "\n")


def _of_next_boot(loader: BootLoader) -> list[str]:
    return [word for word in loader.next_boot().words if not word.startswith("$")]
