"""The actions that make, switch and erase areas of swap."""

from __future__ import annotations

import os
from functools import partial
from typing import Iterable

from ..engine.actions import Action, Command, command, enable, in_stage, write, write_unit
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from ..host.systemd import Systemd
from . import area, device, file, unit
from .area import Area
from .move import Move

_SETTLE = command("udevadm", "settle", may_fail=True)
# The arguments are /proc/swaps and an area. The kernel writes a blank in a name as \040.
_IS_ON = r'''cut -d" " -f1 "$1" | grep -qxF -- "$(realpath -m "$2" | sed 's/ /\\040/g')"'''


def for_move(root: Root, run: Runner, move: Move, kubelet_units: Iterable[str]) -> list[Action]:
    """Return a move's actions. A device is freed before it is used anew. All else goes once the new swap is on."""
    steps = _Steps(root, run, move)
    creating = steps.creating(move.wanted) if move.wanted and move.wanted.backend == "file" else []
    switching = [steps.forgetting(old) for old in move.existing if old.has_lost_its_device(root)]
    switching += [action for old in move.replaced for action in steps.removing(old)]
    switching += [steps.switching_off(swap) for swap in move.with_other_priority]
    if move.wanted:
        switching += steps.adding(move.wanted, kubelet_units)
    switching += move.others.actions(move.swaps_afterwards())
    erasing = []
    for old in move.unwanted:
        if old not in move.replaced:
            switching += steps.removing(old)
            erasing += steps.erasing(old)
    return creating + in_stage(Stage.SWAP, switching) + erasing


class _Steps:
    def __init__(self, root: Root, run: Runner, move: Move) -> None:
        self._root = root
        self._run = run
        self._move = move

    def adding(self, swap: Area, kubelet_units: Iterable[str]) -> list[Action]:
        root = self._root
        text = unit.text(root, swap, kubelet_units)
        return [
            *(self._formatting(swap) if swap.backend == "device" else []),
            *(self._noting_uuid(swap) if swap.backend == "zram" and not self._move.turns_on else []),
            *write_unit(root, self._run, unit.labeller_path(swap), unit.labeller_text(root, swap)),
            *write_unit(root, self._run, swap.unit_path, text),
            *enable(root, swap.unit, True),
            *([self._switching_on(swap)] if self._move.turns_on else []),
        ]

    def removing(self, swap: Area) -> list[Action]:
        root = self._root
        # A service may hold a zram device or a key although its swap was turned off by hand.
        holds_device = (swap.encrypted or swap.backend == "zram") and root.exists(swap.swap_path)
        turns_off = (self._move.is_on(swap) or holds_device) and not swap.has_lost_its_device(root)
        return [
            *([self.switching_off(swap)] if turns_off else []),
            *enable(root, swap.unit, False),
            *write_unit(root, self._run, swap.unit_path, None),
            *write_unit(root, self._run, unit.labeller_path(swap), None),
        ]

    def forgetting(self, swap: Area) -> Action:
        """Remove the link to a zram device that is no longer ours, so that its unit stops without resetting it."""

        def apply() -> None:
            for path in (swap.store, swap.uuid_note):
                put(os.path.join(self._root.path("/run"), os.path.basename(path)), None)
            Systemd(self._run).stop(swap.unit)

        return Action(apply, change=Change(swap.store, "a link to a device that another tool has reset", "absent"))

    def erasing(self, swap: Area) -> list[Action]:
        path = self._root.path(swap.store)
        if swap.backend == "zram" or not os.path.exists(path) or area.signature(path)[0] != swap.label:
            return []
        if swap.backend == "device":
            wipe = partial(self._on_device, _wiping(path))
            return [Action(wipe, change=Change(swap.store, swap.label, "wiped")).final()]
        return [Action(partial(put, path, None), change=Change(swap.store, "swap file", "absent")).final()]

    def creating(self, swap: Area) -> list[Action]:
        root = self._root
        if root.exists(swap.store):
            file.check_is_ours(root, swap)
            return []
        undo = command("rm", "-f", root.path(swap.store), root.path(file.draft(swap)))
        return [Action(partial(file.create, root, self._run, swap), [undo], Change(swap.store, "absent", "swap file"))]

    def _formatting(self, swap: Area) -> list[Action]:
        path = self._move.device
        old = device.marked(self._root, path)
        if old and old.place == swap.place:
            return []
        # The undo finds the device by its new UUID. Its own name may be another disk's after a reboot.
        back = area.formatting(old, swap.store) if old else _wiping(swap.store)
        undo = [_SETTLE, command(*back, may_fail=True), _SETTLE]
        change = Change(path, old.label if old else "no signature", swap.label)
        return [Action(partial(self._on_device, area.formatting(swap, path)), undo, change)]

    def _noting_uuid(self, swap: Area) -> list[Action]:
        """Note the UUID of a zram device that the unit of release 0.3.0 has turned on, as today's unit would have."""
        if self._root.exists(swap.uuid_note):
            return []
        uuid = area.signature(self._root.path(swap.store))[1]
        return write(self._root, swap.uuid_note, f"{uuid}\n")

    def _on_device(self, words: tuple[str, ...]) -> None:
        self._run(*words)
        _SETTLE.run_with(self._run)

    def _switching_on(self, swap: Area) -> Action:
        def apply() -> None:
            if not self._is_on(swap):
                Systemd(self._run).start(swap.unit)
            self._expect(swap, True)
            self._expect_priority(swap)

        undo = [
            command("systemctl", "stop", swap.unit, may_fail=True),
            command("systemctl", "reset-failed", swap.unit, may_fail=True),
            # Before a device is used anew, it is on for the old area.
            self._checking(swap, False)._replace(may_fail=bool(self._move.replaced)),
        ]
        return Action(apply, undo, Change(f"swap in {swap.store}", "off", "on"), leaves=self._move.swaps_afterwards())

    def switching_off(self, swap: Area) -> Action:
        def apply() -> None:
            Systemd(self._run).stop(swap.unit)
            if self._is_on(swap):  # It was turned on by hand.
                self._run("swapoff", swap.swap_path)
            self._expect(swap, False)

        undo = [
            command("systemctl", "start", swap.unit, may_fail=True),
            command("swapon", swap.swap_path, may_fail=True),
            self._checking(swap, True),
        ]
        why = f"its priority is not {swap.priority}" if swap == self._move.wanted else ""
        change = Change(f"swap in {swap.store}", "on", "off", why)
        return Action(apply, undo, change, leaves=self._move.swaps_afterwards())

    def _checking(self, swap: Area, is_on: bool) -> Command:
        """Return a command that checks the area. A unit stops without an error even if its swap stays on."""
        test = _IS_ON if is_on else f"! {_IS_ON}"
        complaint = f'echo "$2 did not turn {"on" if is_on else "off"}." >&2; exit 1'
        return command(
            "sh", "-c", f"{test} || {{ {complaint}; }}", "check", self._root.path(proc.SWAPS), swap.swap_path
        )

    def _is_on(self, swap: Area) -> bool:
        return any(found.path == swap.real_path(self._root) for found in proc.swap_areas(self._root))

    def _expect(self, swap: Area, is_on: bool) -> None:
        if self._is_on(swap) != is_on:
            raise ProvisionError(
                f"{swap.store} did not turn {'on' if is_on else 'off'}. See `journalctl -u {swap.unit}`."
            )

    def _expect_priority(self, swap: Area) -> None:
        for found in proc.swap_areas(self._root):
            if found.path == swap.real_path(self._root) and swap.priority not in (None, found.priority):
                raise ProvisionError(
                    f"{swap.store} has come on with the priority {found.priority}, but swap_priority is "
                    f"{swap.priority}. Remove the drop-in that overrides it: `systemctl cat {swap.unit}` shows that."
                )


def _wiping(path: str) -> tuple[str, ...]:
    return ("wipefs", "--all", "--types", "swap", path)
