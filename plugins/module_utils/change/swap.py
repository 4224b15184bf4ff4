"""The steps from the swap that we provide now to the swap that is wanted."""

from __future__ import annotations

import os
from functools import partial
from typing import Iterable

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, put
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..swap import area, boot, device, file, size, unit
from ..swap.area import Area
from ..swap.request import Request
from ..swap.size import MEBIBYTE
from . import swap_tuning
from .transaction import Step, enable, nothing, state_diff, write_unit

# Turning swap off must leave the kubelet at least this much, or it evicts pods.
_MEMORY_RESERVE = 100 * MEBIBYTE
_SETTLE = ("udevadm", "settle")


class SwapPlan:
    """With no request, or one that names no area, this only tells what swap the node has."""

    def __init__(self, root: Root, run: Runner, request: Request | None, kubelet_units: Iterable[str]) -> None:
        self._root, self._run, self._systemd = root, run, Systemd(run)
        self._request = request or Request()
        self._active = {found.path: found for found in proc.swap_areas(root)}
        self.is_managed = self._request.wants_area or self._request.absent
        found = self._existing() if self.is_managed else []
        self.wanted = self._choose(found) if self._request.wants_area else None
        self._unwanted = [old for old in found if old != self.wanted]
        self._replaced = [old for old in self._unwanted if self._is_on_wanted_device(old)]
        self._check_memory()
        adding = self._adding(self.wanted, kubelet_units) if self.wanted else []
        # A device has to be free before it is used anew. All else goes only once the new swap is on.
        self.steps = [step for old in self._replaced for step in self._removing(old)] + adding
        self.steps += [step for old in self._unwanted if old not in self._replaced for step in self._removing(old)]
        self.final_steps = [step for old in self._unwanted if old not in self._replaced for step in self._erasing(old)]
        self.tuning = swap_tuning.steps(root, self._systemd, request) if request else []

    def check_room(self, thresholds: Iterable[object]) -> None:
        if self.wanted and self.wanted.backend == "file" and not self._root.exists(self.wanted.store):
            file.check_room(self._root, self.wanted, thresholds)

    def on_now(self) -> list[str]:
        return sorted(self._active)

    def on_afterwards(self) -> list[str]:
        return sorted([*self._staying(), *([self.wanted.swap_path] if self._is_coming() and self.wanted else [])])

    def at_boot_afterwards(self) -> list[str]:
        leaving = {old.unit for old in self._unwanted}
        return [name for name in boot.at_boot(self._root) if name not in leaving]

    def total_afterwards(self) -> int:
        """Return what /proc/swaps will add up to. It does not count an area's first page."""
        page = os.sysconf("SC_PAGE_SIZE")
        coming = self._wanted_bytes() // page * page - page if self._is_coming() else 0
        return coming + sum(self._active[path].size for path in self._staying())

    def _existing(self) -> list[Area]:
        root, request = self._root, self._request
        found = area.with_units(root)
        for folder in (area.real(root, STATE_DIR), area.real(root, request.directory)):
            found += [orphan for orphan in area.files_in(root, folder) if orphan not in found]
        marked = device.marked(root, request.device) if request.device else None
        return found + ([marked] if marked and marked.place not in {old.place for old in found} else [])

    def _choose(self, found: list[Area]) -> Area:
        root, request = self._root, self._request
        if request.backend == "device":
            return device.area_for(root, self._run, request.device or "", request.encrypt, request.priority)
        sizes = [old.mebibytes for old in found if old.backend == request.backend]
        mebibytes = size.parse(request.size).mebibytes(proc.memory(root, "MemTotal"), sizes)
        place = area.real(root, request.directory) if request.backend == "file" else ""
        return Area(request.backend, mebibytes, place, request.encrypt, request.priority)

    def _wanted_bytes(self) -> int:
        if self.wanted and self.wanted.backend == "device":
            return device.size(self._root, self._request.device or "") - self.wanted.encrypted * area.CLEAR_BYTES
        return self.wanted.mebibytes * MEBIBYTE if self.wanted else 0

    def _is_on_wanted_device(self, old: Area) -> bool:
        marked = device.marked(self._root, self._request.device or "") if old.backend == "device" else None
        return bool(self.wanted and self.wanted.backend == "device" and marked and marked.place == old.place)

    def _is_on(self, swap: Area) -> bool:
        return swap.real_path(self._root) in self._active

    def _staying(self) -> set[str]:
        return set(self._active) - {old.real_path(self._root) for old in self._unwanted}

    def _is_coming(self) -> bool:
        return bool(self.wanted and self.wanted.real_path(self._root) not in self._staying())

    def _adding(self, swap: Area, kubelet_units: Iterable[str]) -> list[Step]:
        root = self._root
        unit_file = FileChange.plan(root.path(swap.unit_path), unit.text(root, swap, kubelet_units))
        steps = self._making(swap) + write_unit(self._systemd, unit_file) + enable(root, swap.unit, True)
        return steps + ([self._switch(swap, True)] if self._is_coming() else [])

    def _making(self, swap: Area) -> list[Step]:
        root, path = self._root, self._request.device or ""
        if swap.backend == "file" and root.exists(swap.store):
            file.check_is_ours(root, swap)
        elif swap.backend == "file":
            create, remove = partial(file.create, root, self._run, swap), partial(put, root.path(swap.store), None)
            recovery = [("rm", "-f", swap.store, file.draft(swap))]
            return [Step(create, remove, state_diff(swap.store, "absent", "swap file"), recovery)]
        elif swap.backend == "device":
            old = device.marked(root, path)
            if not old or old.place != swap.place:
                back = partial(area.formatting, old) if old else _wiping
                shown = state_diff(path, old.label if old else "no signature", swap.label)
                forward, undo = (
                    partial(self._on_device, area.formatting(swap, path)),
                    partial(self._on_device, back(path)),
                )
                return [Step(forward, undo, shown, [_SETTLE, back(swap.store), _SETTLE])]
        return []

    def _removing(self, swap: Area) -> list[Step]:
        root = self._root
        # A service may hold a zram device or a key although its swap was turned off by hand.
        is_up = self._is_on(swap) or (
            (swap.store != swap.swap_path or swap.backend == "zram") and root.exists(swap.swap_path)
        )
        off = [self._switch(swap, False)] if is_up else []
        return (
            off
            + enable(root, swap.unit, False)
            + write_unit(self._systemd, FileChange.plan(root.path(swap.unit_path), None))
        )

    def _erasing(self, swap: Area) -> list[Step]:
        path = self._root.path(swap.store)
        if swap.backend == "zram" or not os.path.exists(path) or area.signature(path)[0] != swap.label:
            return []
        if swap.backend == "device":
            return [Step(partial(self._on_device, _wiping(path)), nothing, state_diff(swap.store, swap.label, "wiped"))]
        return [Step(partial(put, path, None), nothing, state_diff(swap.store, "swap file", "absent"))]

    def _on_device(self, command: tuple[str, ...]) -> None:
        self._run(*command)
        self._run(*_SETTLE)

    def _switch(self, swap: Area, on: bool) -> Step:
        def is_on() -> bool:
            return any(found.path == swap.real_path(self._root) for found in proc.swap_areas(self._root))

        def turn(wanted: bool) -> None:
            if not wanted:
                self._systemd.stop(swap.unit)
                if is_on():  # It was turned on by hand.
                    self._run("swapoff", swap.swap_path)
            elif not is_on():
                self._systemd.restart(swap.unit)
            if is_on() != wanted:
                raise ProvisionError(
                    f"{swap.store} did not turn {'on' if wanted else 'off'}. See `journalctl -u {swap.unit}`."
                )

        shown = state_diff(f"swap in {swap.store}", "off", "on", on)
        return Step(
            partial(turn, on), partial(turn, not on), shown, [("systemctl", "stop" if on else "start", swap.unit)]
        )

    def _check_memory(self) -> None:
        used = sum(self._active[path].used for path in set(self._active) - self._staying())
        if not used:
            return
        room = max(0, proc.memory(self._root, "MemAvailable") - _MEMORY_RESERVE)
        # zram is memory itself, and a device that is used anew is off meanwhile.
        if self.wanted and self.wanted.backend != "zram" and not self._replaced and self._is_coming():
            room += self._wanted_bytes()
        if used > room:
            raise ProvisionError(
                f"The swap to be turned off holds {used // MEBIBYTE}M, and only {room // MEBIBYTE}M is free for it, "
                "so processes would be killed. Drain the node first."
            )


def _wiping(path: str) -> tuple[str, ...]:
    return ("wipefs", "--all", "--types", "swap", path)
