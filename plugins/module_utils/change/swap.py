"""The steps from the swap that we provide now to the swap that is wanted."""

from __future__ import annotations

from functools import partial

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, put
from ..host.root import Root
from ..host.systemd import Systemd
from ..swap import boot, file
from ..swap.size import MEBIBYTE, Size
from .transaction import Step, enable, nothing, reloading, state_diff, write


class SwapPlan:
    """With `manage` false, this only tells what swap the node has. With no size, ours is removed."""

    def __init__(self, root: Root, run: Runner, manage: bool, size: Size | None) -> None:
        self._root, self._run, self._systemd = root, run, Systemd(run)
        self._active = {area.path: area for area in proc.swap_areas(root)}
        found = file.existing(root) if manage else []
        self.wanted: file.SwapFile | None = None
        if size:
            mebibytes = size.mebibytes(proc.memory(root, "MemTotal"), [swap.mebibytes for swap in found])
            self.wanted = file.SwapFile(file.real_folder(root), mebibytes)
        self._unwanted = [swap for swap in found if swap != self.wanted]
        for swap in found:
            if root.exists(swap.path):
                file.check_is_swap(root, swap)
        self._check_memory()
        self.steps = self._adding(self.wanted) if self.wanted else []
        for swap in self._unwanted:
            self.steps += self._removing(swap)
        self.final_steps = [
            Step(partial(put, root.path(swap.path), None), nothing, state_diff(swap.path, "swap file", "absent"))
            for swap in self._unwanted
            if root.exists(swap.path)
        ]

    def on_afterwards(self) -> list[str]:
        paths = set(self._active) - {swap.path for swap in self._unwanted}
        return sorted(paths | ({self.wanted.path} if self.wanted else set()))

    def at_boot_afterwards(self) -> list[str]:
        leaving = {swap.unit for swap in self._unwanted}
        return [name for name in boot.at_boot(self._root) if name not in leaving]

    def on_now(self) -> list[str]:
        return sorted(self._active)

    def total_afterwards(self, page: int) -> int:
        """Return what /proc/swaps will add up to. It does not count a file's first page."""
        on = self.on_afterwards()
        total = sum(area.size for path, area in self._active.items() if path in on)
        if self.wanted and self.wanted.path not in self._active:
            total += self.wanted.mebibytes * MEBIBYTE - page
        return total

    def _adding(self, swap: file.SwapFile) -> list[Step]:
        root, steps = self._root, []
        if not root.exists(swap.path):
            file.check_room(root, swap)
            create, remove = partial(file.create, root, self._run, swap), partial(put, root.path(swap.path), None)
            steps.append(Step(create, remove, state_diff(swap.path, "absent", "swap file")))
        unit = write(FileChange.plan(root.path(swap.unit_path), swap.unit_text()))
        steps += reloading(self._systemd, unit + enable(root, swap.unit, True))
        if swap.path not in self._active:
            steps.append(self._switch(swap, True))
        return steps

    def _removing(self, swap: file.SwapFile) -> list[Step]:
        root = self._root
        unit = enable(root, swap.unit, False) + write(FileChange.plan(root.path(swap.unit_path), None))
        return ([self._switch(swap, False)] if swap.path in self._active else []) + reloading(self._systemd, unit)

    def _switch(self, swap: file.SwapFile, on: bool) -> Step:
        def turn(wanted: bool) -> None:
            (self._systemd.start if wanted else self._systemd.stop)(swap.unit)
            if any(area.path == swap.path for area in proc.swap_areas(self._root)) != wanted:
                raise ProvisionError(
                    f"{swap.path} did not turn {'on' if wanted else 'off'}. See `journalctl -u {swap.unit}`."
                )

        return Step(partial(turn, on), partial(turn, not on), state_diff(f"swap in {swap.path}", "off", "on", on))

    def _check_memory(self) -> None:
        used = sum(self._active[swap.path].used for swap in self._unwanted if swap.path in self._active)
        if not used:
            return
        room = proc.memory(self._root, "MemAvailable") + (self.wanted.mebibytes * MEBIBYTE if self.wanted else 0)
        if used > room:
            raise ProvisionError(
                f"The swap to be turned off holds {used // MEBIBYTE}M, and only {room // MEBIBYTE}M is free, "
                "so processes would be killed. Drain the node first."
            )
