"""Huge pages that are set aside now and at each boot. Sizes are in bytes."""

from __future__ import annotations

import os
import re
from typing import Collection, Iterator, Mapping, NamedTuple

from ..engine.actions import Action, reverting, set_kernel_value, write
from ..host import conf_folders, proc
from ..host.errors import ProvisionError
from ..host.page_pool import counts, default_size, path_of, resource, total
from ..host.quantities import binary
from ..host.root import Root
from ..host.store import Store
from ..host.units import HEADER
from . import sysctl_keys, tuned

FILE = "/etc/tmpfiles.d/kubenode-hugepages.conf"
SYSCTL = "vm.nr_hugepages"
_NOTE = "# Without this file: "
_WHEN_SHORT = (
    "The kernel found no more free memory in pieces of that size, or pages that were to go are in use. "
    "Ask for another number, or set kubenode_reboot to needed, which reserves them at a boot."
)
STORE = Store("kubenode-huge-pages.json", format=1)
"""It is in /run, since it holds only for this boot."""


def problems(root: Root, wanted: Mapping[int, int], must_stay_free: float, at_boot: Collection[int]) -> Iterator[str]:
    """Say why the kernel cannot give these huge pages: it lacks the size, or too little memory would be left.

    The sizes `at_boot` are reserved before any pod runs.
    """
    present = counts(root)
    for size in sorted(wanted.keys() - present.keys()):
        offered = f"Use {' or '.join(map(binary, present))}." if present else "Remove it."
        yield f"node_tuning_hugepages has {binary(size)}, a size that this kernel does not offer. {offered}"
    more = sum(size * (count - present[size]) for size, count in wanted.items() if size in present)
    free = proc.memory(root, "MemAvailable") - must_stay_free
    if any(count > present.get(size, 0) for size, count in wanted.items() if size in at_boot):
        free = proc.memory(root, "MemTotal") - total(root) - must_stay_free
    if more > max(free, 0):
        yield (
            f"node_tuning_hugepages asks for {more / 2**20:.0f}Mi more, but only {max(free, 0) / 2**20:.0f}Mi can be "
            "taken before pods are evicted. Ask for fewer, or drain the node first."
        )


class Rival(NamedTuple):
    text: str
    wins_at_boot: bool


def in_files(root: Root) -> list[tuple[str, int, str]]:
    """Return the file, the size and the count wherever another file than ours sets huge pages."""
    usual_size = default_size(root)
    found = [(each.file, usual_size, each.value) for each in sysctl_keys.in_any_file(root) if each.name == SYSCTL]
    for file in set(conf_folders.files(root, "tmpfiles.d")) - {FILE}:
        lines = re.findall(
            r"(?m)^w\S*\s+\S+/hugepages-(\d+)kB/nr_hugepages\s.*?(\d+)\s*$", root.read_optional(file) or ""
        )
        found += [(file, int(kibibytes) * 1024, count) for kibibytes, count in lines]
    return sorted(found)


def rivals(root: Root, wanted: Mapping[int, int]) -> list[Rival]:
    """Return each other file that gives one of these sizes another number of pages."""
    return [
        Rival(f"{file} sets the huge pages of {binary(size)} to {count}", _comes_after_ours(root, file))
        for file, size, count in in_files(root)
        if str(wanted.get(size, count)) != count
    ]


def _comes_after_ours(root: Root, file: str) -> bool:
    """Return whether a boot applies this file after ours.

    systemd applies sysctl files before tmpfiles.d, and tuned applies them again afterwards.
    """
    return (
        os.path.basename(file) > os.path.basename(FILE) if "/tmpfiles.d/" in file else tuned.applies_files_again(root)
    )


def found_short(root: Root) -> dict[int, int]:
    """Return, for each size, a count that the kernel has failed to give in this boot."""
    return STORE.load(root.path("/run"), lambda stored: dict(stored["counts"])) or {}


def actions(root: Root, wanted: Mapping[int, int], at_boot: Collection[int]) -> list[Action]:
    if not (wanted or root.exists(FILE)):
        return []
    present = counts(root)
    noted = re.findall(rf"(?m)^{_NOTE}(\d+)\nw! \S+-(\d+)kB/", root.read_optional(FILE) or "")
    originals = {int(kibibytes) * 1024: int(count) for count, kibibytes in noted}
    without_us = {size: originals.get(size, 0 if size in at_boot else present[size]) for size in wanted}
    # The largest pages come first, while memory is least broken up.
    lines = [
        f"{_NOTE}{without_us[size]}\nw! {path_of(size)} - - - - {wanted[size]}" for size in sorted(wanted, reverse=True)
    ]
    steps = reverting(write(root, FILE, "\n".join([HEADER, *lines, ""]) if wanted else None), not wanted)
    targets = {size: count for size, count in {**originals, **wanted}.items() if size in present}
    for size in sorted(targets, key=lambda size: (targets[size] > present[size], -size)):
        setting = set_kernel_value(root, resource(size), path_of(size), str(targets[size]), _WHEN_SHORT)
        if targets[size] > present[size]:
            setting = [_noting_shortage(root, action, size, targets[size]) for action in setting]
        steps += reverting(setting, size not in wanted)
    return steps


def _noting_shortage(root: Root, action: Action, size: int, count: int) -> Action:
    def apply() -> None:
        try:
            action.apply()
        except ProvisionError:
            STORE.save(root.path("/run"), {"counts": [*{**found_short(root), size: count}.items()]}, durable=False)
            raise

    return action._replace(apply=apply)
