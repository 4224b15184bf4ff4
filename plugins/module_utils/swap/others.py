"""`swap_others: disable`: keep the swap of others off, now and at boot. None of their files is edited."""

from __future__ import annotations

import shlex
from functools import cached_property, partial
from typing import Any, Collection, Sequence

from ..engine.actions import Action, Command, command, in_stage, reverting, unlisted, write, write_unit
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host import boot_units, proc
from ..host.commands import Runner
from ..host.errors import ProvisionError, some
from ..host.proc import SwapArea
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..host.units import HEADER, UNIT_DIR
from . import boot, scripts

STORE = Store("swap-others.json", format=1)
_RECORD = f"{STATE_DIR}/{STORE.name}"
_HOLD_TEXT = f"{HEADER}\n# swap_others is disable, so this unit is to be skipped.\n[Unit]\nConditionPathExists=!/\n"


def held_units(root: Root) -> list[str]:
    """Return the units that we keep from starting."""
    units = (name[: -len(".d")] for name in root.names(UNIT_DIR) if name.endswith(".d"))
    return [unit for unit in units if root.exists(boot.hold_of(unit))]


def is_disabled(root: Root) -> bool:
    return root.exists(_RECORD) or bool(held_units(root))


class Others:
    """The swap that is not ours, and what this run does to it."""

    def __init__(self, root: Root, run: Runner, ours: Collection[str], disables: bool) -> None:
        """Find the swap of others that is on, and what this run turns off or back on.

        `ours` are the names that /proc/swaps has for our areas.
        """
        self._root = root
        self._run = run
        self._disables = disables
        self.lines_about_boot: list[Change] = []
        """The lines of `actions` that say what a boot will turn on."""
        self.active = [found for found in proc.swap_areas(root) if found.path not in ours]
        self._noted = STORE.load(root.path(STATE_DIR), _parse) or []
        self.going = self.active if disables else []
        is_off = [found for found in self._noted if found.path not in {each.path for each in self.active}]
        # A unit that we let start again makes its zram device anew.
        self.returning = [] if disables else [each for each in is_off if root.exists(each.path) or "/zram" in each.path]

    def names(self) -> list[str]:
        """Name the swap of others that is on after this run, or else that comes on at boot."""
        if self._disables:
            return []
        on = [found.path for found in (*self.active, *self.returning)]
        return on or [source.name for source in boot.of_others(self._root.after(self._without_holds()), self._starting)]

    def turning_all_off(self) -> list[str]:
        """Name each unit and file that turns all swap off at boot."""
        return boot.turned_off_by(self._root, self._starting)

    @cached_property
    def _starting(self) -> dict[str, boot_units.BootUnit]:
        return boot.starting_units(self._root)

    def actions(self, swaps_afterwards: dict[str, str | None]) -> list[Action]:
        made = self._disabling(swaps_afterwards) if self._disables else reverting(self._giving_back(swaps_afterwards))
        return in_stage(Stage.SWAP, made)

    def _disabling(self, swaps_afterwards: dict[str, str | None]) -> list[Action]:
        sources = boot.of_others(self._root, self._starting)
        for source in sources:
            if not source.is_only_for_swap:
                raise ProvisionError(
                    f"swap_others is disable, but {source.unit} turns swap on at boot, and may do more than that. "
                    "Take the swapon out of it, or disable it."
                )
        self._check_stays_off()
        noted = {found.path: found for found in (*self._noted, *self.going)}
        areas = [{"path": each.path, "size": each.size, "priority": each.priority} for each in noted.values()]
        actions = _unnamed(write(self._root, _RECORD, STORE.text({"areas": areas}))) if self.going else []
        for found in self.going:
            undo = [*(_starting(source.unit) for source in sources), _turning_on(found)]
            change = Change(f"swap in {found.path}", "on", "off")
            actions.append(Action(partial(self._run, "swapoff", found.path), undo, change, leaves=swaps_afterwards))
        # These come last, so that an undo frees the units before it starts them.
        for source in sources:
            holding = write_unit(self._root, self._run, boot.hold_of(source.unit), _HOLD_TEXT)
            actions += self._about_boot(holding, Change(f"swap at boot, from {source.name}", "on", "off"))
        return actions

    def _about_boot(self, actions: list[Action], change: Change) -> list[Action]:
        self.lines_about_boot += [change] if actions else []
        return [each._replace(change=change) for each in actions]

    def _check_stays_off(self) -> None:
        """Refuse swap that something would turn on at boot which we cannot hold back."""
        for file in scripts.turning_on(self._root, boot.commands_of_other_units(self._root) if self.going else {}):
            raise ProvisionError(f"swap_others is disable, but {file} turns swap on again. Take the swapon out of it.")
        unknown = [found.path for found in self.going if not boot.has_source(self._root, self._starting, found.path)]
        if unknown:
            raise ProvisionError(
                f"swap_others is disable, but no line of /etc/fstab and no swap unit has turned on {some(unknown)}. "
                "A script may do that again at the next boot. Take the swapon out of any such script, run "
                f"`swapoff {shlex.join(unknown)}`, and run again."
            )

    def _giving_back(self, swaps_afterwards: dict[str, str | None]) -> list[Action]:
        units = held_units(self._root)
        actions = []
        for unit in units:
            freeing = write_unit(self._root, self._run, boot.hold_of(unit), None)
            actions += self._about_boot(freeing, Change(f"swap at boot, from {unit}", "off", "on").reverted())
        for found in self.returning:
            steps = [*map(_starting, units), _turning_on(found)]
            undo = [command("swapoff", found.path, may_fail=True)]
            change = Change(f"swap in {found.path}", "off", "on")
            actions.append(Action(partial(self._turn_on, found, steps), undo, change, leaves=swaps_afterwards))
        return actions + _unnamed(write(self._root, _RECORD, None))

    def _turn_on(self, swap: SwapArea, steps: Sequence[Command]) -> None:
        for step in steps:
            if swap.path not in {found.path for found in proc.swap_areas(self._root)}:
                step.run_with(self._run)
        if swap.path not in {found.path for found in proc.swap_areas(self._root)}:
            raise ProvisionError(
                f"{swap.path} did not turn on again. Try `swapon {swap.path}`. If it is to stay off, remove {_RECORD}."
            )

    def _without_holds(self) -> dict[str, str | None]:
        return dict.fromkeys(map(boot.hold_of, held_units(self._root)))


def _parse(stored: Any) -> list[SwapArea]:
    return [SwapArea(str(each["path"]), int(each["size"]), 0, int(each["priority"])) for each in stored["areas"]]


def _starting(unit: str) -> Command:
    """Return the command that starts a unit of others again.

    A service is reloaded or restarted, since it may count as active although its swap was turned off.
    """
    return command(
        "systemctl", "reload-or-restart" if unit.endswith(".service") else "start", "--", unit, may_fail=True
    )


def _turning_on(swap: SwapArea) -> Command:
    """Return the command that turns an area on with its priority.

    A negative priority is left out, since the kernel hands those out by itself.
    """
    priority = ("--priority", str(swap.priority)) if swap.priority >= 0 else ()
    return command("swapon", *priority, swap.path, may_fail=True)


def _unnamed(actions: list[Action]) -> list[Action]:
    return unlisted(actions)
