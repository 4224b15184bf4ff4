"""The mode of transparent huge pages, now and at each boot."""

from __future__ import annotations

import os
import re

from ..engine.actions import Action, reverting, set_kernel_value, write
from ..host import conf_folders
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER
from . import tuned

FILE = "/etc/tmpfiles.d/kubenode-transparent-hugepages.conf"
_PATH = "/sys/kernel/mm/transparent_hugepage/enabled"
_NOTE = "# Without this file: "


def mode(root: Root, path: str = _PATH) -> str | None:
    """Return the mode in effect, or None if the kernel has no such file.

    The kernel lists all modes, with the present one in brackets.
    """
    text = root.read_optional(path)
    return text and re.sub(r"(?s).*\[(\w+)\].*", r"\1", text).strip()


def actions(root: Root, wanted: str | None) -> list[Action]:
    noted = re.search(rf"(?m)^{_NOTE}(\w+)", root.read_optional(FILE) or "")
    original = noted[1] if noted else mode(root)
    if wanted:
        _check(root, wanted)
    text = f"{HEADER}\n{_NOTE}{original}\nw! {_PATH} - - - - {wanted}\n" if wanted else None
    target = wanted or original
    setting = set_kernel_value(root, "transparent huge pages", _PATH, target, read=mode) if target else []
    return reverting([*setting, *write(root, FILE, text)], not wanted)


def in_files(root: Root) -> list[tuple[str, str]]:
    """Return the file and the mode wherever another file of tmpfiles.d than ours sets it."""
    files = [
        file for file in conf_folders.files(root, "tmpfiles.d") if os.path.basename(file) != os.path.basename(FILE)
    ]
    pattern = rf"(?m)^w\S*\s+{_PATH}\s.*?(\w+)\s*$"
    return [(file, value) for file in files for value in re.findall(pattern, root.read_optional(file) or "")]


def _check(root: Root, wanted: str) -> None:
    if not mode(root):
        raise ProvisionError("This kernel has no transparent huge pages. Unset node_tuning_transparent_hugepages.")
    rivals = [
        (each.file, each.value)
        for each in tuned.section(root, "vm")
        if each.name.startswith("transparent_hugepage") and not each.name.endswith("defrag")
    ][-1:]
    for file, value in [*rivals, *in_files(root)]:
        if value != wanted:
            raise ProvisionError(f"{file} sets transparent huge pages to {value} at boot. Remove it there.")
