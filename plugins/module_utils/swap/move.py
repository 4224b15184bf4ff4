"""The swap that we provide now, and the swap that is to take its place."""

from __future__ import annotations

import os

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from . import area, device, size
from .area import Area
from .others import Others
from .size import MEBIBYTE
from .spec import Spec

# Turning swap off must leave the kubelet at least this much, or it evicts pods.
_MEMORY_RESERVE = 100 * MEBIBYTE
_FILE_IS_A_CHOICE = (
    "This node's swap has to be encrypted to keep pods' Secrets off the disk, and an encrypted swap file can hang a "
    "node that runs out of memory. Set swap_backend to zram or device. For a file, set swap_encrypt to false if "
    "Secrets may reach the disk, or to true to risk the hang."
)


def kernel_keeps_secrets_out(root: Root) -> bool:
    """Return whether tmpfs has the option noswap, which the kubelet gives the volumes of Secrets.

    Linux 6.4 brought it, and a distribution may have added it to an older kernel. Only we see the trial mount.
    """
    if proc.kernel_release(root) >= (6, 4):
        return True
    try:
        return root.run is not None and not root.run(
            "unshare", "--mount", "mount", "-t", "tmpfs", "-o", "noswap", "trial", "/run"
        )
    except ProvisionError:
        return False


class Move:
    def __init__(self, root: Root, run: Runner, spec: Spec) -> None:
        self._root = root
        self._active = {found.path: found for found in proc.swap_areas(root)}
        self.device = spec.device or ""
        self.existing = self._find(spec) if spec.manages_area else []
        for old in self.existing:
            self._check_owner_is_known(old)
        self.wanted = self._choose(run, spec) if spec.wants_area else None
        self.unwanted = [old for old in self.existing if old != self.wanted]
        self.replaced = [old for old in self.unwanted if self._is_on_wanted_device(old)]
        """Those of the unwanted whose device is used anew."""
        ours = {each.real_path(root) for each in (*self.existing, *area.with_units(root))}
        self.others = Others(root, run, ours, disables=spec.others == "disable")
        staying = [self.wanted] if self.wanted and not self.replaced else []
        self.with_other_priority = [swap for swap in staying if self._has_other_priority(swap)]
        """The wanted area, if someone has turned it on with another priority. It goes off and on again."""
        going = [old.real_path(root) for old in (*self.unwanted, *self.with_other_priority)]
        going += [found.path for found in self.others.going]
        self._staying = set(self._active).difference(going)
        self.turns_on = bool(self.wanted and self.wanted.real_path(root) not in self._staying)

    def is_on(self, swap: Area) -> bool:
        return swap.real_path(self._root) in self._active

    def areas_afterwards(self) -> list[proc.SwapArea]:
        """Return what /proc/swaps will list. It does not count an area's first page."""
        areas = [self._active[path] for path in sorted(self._staying)] + self.others.returning
        if self.wanted and self.turns_on:
            page = os.sysconf("SC_PAGE_SIZE")
            priority = -1 if self.wanted.priority is None else self.wanted.priority
            usable = self._bytes(self.wanted) // page * page - page
            areas.append(proc.SwapArea(self.wanted.swap_path, usable, 0, priority))
        return areas

    def swaps_afterwards(self) -> dict[str, str | None]:
        """Return the `leaves` of an action that turns swap on or off."""
        return {proc.SWAPS: proc.swaps_text(self.areas_afterwards())}

    def memory_shortage(self) -> list[str]:
        used = sum(self._active[path].used for path in set(self._active) - self._staying)
        if not used:
            return []
        room = max(0, proc.memory(self._root, "MemAvailable") - _MEMORY_RESERVE)
        # zram is memory itself, and a device that is used anew is off meanwhile.
        is_off_meanwhile = self.replaced or self.with_other_priority
        if self.wanted and self.wanted.backend != "zram" and not is_off_meanwhile and self.turns_on:
            room += self._bytes(self.wanted)
        if used <= room:
            return []
        return [
            f"The swap to be turned off holds {used // MEBIBYTE}M, and only {room // MEBIBYTE}M is free for it, "
            "so processes would be killed. Drain the node first. kubelet_before_restart can drain for you."
        ]

    def _check_owner_is_known(self, swap: Area) -> None:
        """Refuse a zram device of release 0.3.0, which has no noted UUID, if someone else has turned it on."""
        found = self._active.get(swap.real_path(self._root))
        if swap.backend != "zram" or not found or self._root.exists(swap.uuid_note):
            return
        # The priorities that the kernel chooses are negative.
        if swap.priority != (None if found.priority < 0 else found.priority):
            raise ProvisionError(
                f"{found.path} has the priority {found.priority}, which {swap.unit} did not give it, so another tool "
                f"may have taken that device. If so, run `rm {swap.store}`. If it is still ours, run "
                f"`swapoff {found.path}`. Then run again."
            )

    def _has_other_priority(self, swap: Area) -> bool:
        found = self._active.get(swap.real_path(self._root))
        return found is not None and swap.priority not in (None, found.priority)

    def _find(self, spec: Spec) -> list[Area]:
        root = self._root
        found = area.with_units(root)
        for folder in (root.resolved(STATE_DIR), root.resolved(spec.directory)):
            found += [orphan for orphan in area.files_in(root, folder) if orphan not in found]
        marked = device.marked(root, self.device) if self.device else None
        return found + ([marked] if marked and marked.place not in {old.place for old in found} else [])

    def _choose(self, run: Runner, spec: Spec) -> Area:
        root = self._root
        encrypts = spec.encrypt
        if encrypts is None:
            is_encrypted = any(old.encrypted for old in self.existing)
            encrypts = spec.backend != "zram" and (is_encrypted or not kernel_keeps_secrets_out(root))
            if (
                encrypts
                and spec.backend == "file"
                and not any(old.encrypted and old.backend == "file" for old in self.existing)
            ):
                raise ProvisionError(_FILE_IS_A_CHOICE)
        if spec.backend == "device":
            return device.area_for(root, run, self.device, encrypts, spec.priority)
        sizes = [old.mebibytes for old in self.existing if old.backend == spec.backend]
        mebibytes = size.parse(spec.size).mebibytes(proc.memory(root, "MemTotal"), sizes)
        place = root.resolved(spec.directory) if spec.backend == "file" else ""
        return Area(spec.backend, mebibytes, place, encrypts, spec.priority)

    def _bytes(self, swap: Area) -> int:
        if swap.backend == "device":
            return device.size(self._root, self.device) - swap.encrypted * area.CLEAR_BYTES
        return swap.mebibytes * MEBIBYTE

    def _is_on_wanted_device(self, old: Area) -> bool:
        if not (old.backend == "device" and self.wanted and self.wanted.backend == "device"):
            return False
        marked = device.marked(self._root, self.device)
        return bool(marked and marked.place == old.place)
