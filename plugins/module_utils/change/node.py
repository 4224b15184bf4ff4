"""One transaction over the kubelet's config and swap, with at most one restart."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..kubelet import checks, config, drop_in, layout, started
from ..swap import size
from . import kubelet
from .swap import SwapPlan
from .transaction import Plan, Step, write

# It exists while a transaction runs, so the next run can tell that one was cut short.
UNFINISHED = f"{STATE_DIR}/change-unfinished"


class Wanted(NamedTuple):
    manage_kubelet: bool = False
    drop_in: str | None = None
    manage_swap: bool = False
    swap_size: str | None = None
    verify_timeout: float = 120


def plan(root: Root, run: Runner, wanted: Wanted) -> Plan:
    """Run every check, and change nothing."""
    systemd = Systemd(run)
    swap = SwapPlan(root, run, wanted.manage_swap, size.parse(wanted.swap_size) if wanted.swap_size else None)
    has_files = wanted.manage_kubelet and drop_in.is_present(root)
    if not (wanted.drop_in or has_files or swap.wanted or swap.steps or swap.final_steps or root.exists(UNFINISHED)):
        return Plan([], [], [])
    found = layout.detect(root)
    if found is None and not wanted.drop_in:
        # There is no kubelet to break, and the files of one that was uninstalled can go.
        files = drop_in.plan(root, None).files if has_files else {}
        steps = (
            kubelet.file_steps(root, systemd, files) + swap.steps + write(FileChange.plan(root.path(UNFINISHED), None))
        )
        warnings = ["This host has no kubelet yet. One that keeps failSwapOn true will not start with this swap."]
        return Plan(steps, swap.final_steps, warnings if swap.wanted and steps else [])
    checks.check_layout(root, found)
    return _KubeletNode(root, run, wanted, swap).plan()


class _KubeletNode:
    def __init__(self, root: Root, run: Runner, wanted: Wanted, swap: SwapPlan) -> None:
        self._root, self._run, self._wanted, self._swap = root, run, wanted, swap
        self._systemd = Systemd(run)
        self._target = drop_in.plan(root, wanted.drop_in) if wanted.manage_kubelet else drop_in.DropIns("", {})
        self._settings = drop_in.settings_in(wanted.drop_in, "The drop-in")
        self._future = root.after(self._target.files)
        self._after = config.with_defaults(config.effective(self._future, drop_in.next_flags(self._future)))
        self._running = kubelet.Running(root)
        self._unfinished = root.exists(UNFINISHED)

    def plan(self) -> Plan:
        self._check_future()
        files = kubelet.file_steps(self._root, self._systemd, self._target.files)
        # At every point in between, a kubelet that starts must accept the swap that it finds.
        steps = self._swap.steps + files if self._after["failSwapOn"] else files + self._swap.steps
        reasons = self._restart_reasons(bool(files))
        if (steps or reasons) and (self._wanted.drop_in or self._swap.wanted):
            checks.check_version(self._future, self._run, self._settings)
        if reasons:
            if not self._unfinished:
                self._running.check_no_foreign_edits(self._after, drop_in.next_flags(self._future), self._our_fields())
            steps = kubelet.with_restart(self._root, self._systemd, self._wanted.verify_timeout, reasons, steps)
        return Plan(self._marked(steps), self._swap.final_steps, self._warnings(bool(reasons)))

    def _check_future(self) -> None:
        if self._wanted.drop_in:
            drop_in.check_not_overridden(self._future, self._target.path, self._settings)
        checks.check_pulls(self._future)
        swap = self._swap.on_afterwards()
        if not swap and not self._fails_on_swap_now():
            swap = [f"{name}, at the next boot" for name in self._swap.at_boot_afterwards()]
        checks.check_swap(self._future, self._after, swap, alone=not self._wanted.manage_kubelet)

    def _fails_on_swap_now(self) -> bool:
        # Our own drop-in may be damaged, and this run is what mends it.
        with contextlib.suppress(ProvisionError):
            return bool(config.effective(self._root, drop_in.next_flags(self._root)).get("failSwapOn", True))
        return False

    def _our_fields(self) -> set[str]:
        fields = set(self._settings)
        for path in set(self._target.files) - {drop_in.UNIT_DROP_IN}:
            with contextlib.suppress(ProvisionError):
                fields |= set(drop_in.settings_in(self._root.read_optional(path), path))
        # The default of each pull field depends on the other.
        pulls = {"serializeImagePulls", "maxParallelImagePulls"}
        return fields | pulls if fields & pulls else fields

    def _restart_reasons(self, files_change: bool) -> list[str]:
        running, fields = self._running, self._our_fields()
        if self._unfinished:
            return ["an earlier change was cut short"]
        if not running.start:
            return ["it is not running"] if files_change or self._swap.steps else []
        differing = sorted(running.differing_fields(self._after) & fields)
        reasons = [f"{', '.join(differing)} changed"] if differing else []
        if fields and not differing and not running.start.certain:
            reasons.append("its config files changed after it started")
        if (self._wanted.manage_swap or "memorySwap" in fields) and running.missed_swap(self._swap, self._systemd):
            reasons.append("swap changed")
        return reasons

    def _marked(self, steps: list[Step]) -> list[Step]:
        if not steps:
            return []
        marker, start = FileChange.plan(self._root.path(UNFINISHED), ""), self._running.start
        return [
            # Our own writes are about to hide what the running kubelet read.
            *([Step(lambda: started.note(self._root.path(STATE_DIR), start))] if start and start.certain else []),
            Step(marker.apply, marker.revert),
            *steps,
            Step(marker._replace(after=None).apply),
        ]

    def _warnings(self, restarts: bool) -> list[str]:
        if not self._running.start:
            return [] if restarts else ["The kubelet is not running. See `journalctl -u kubelet`."]
        behaviors = {config.swap_behavior(self._running.start.config), config.swap_behavior(self._after)}
        swap_moves = len(behaviors) > 1 or self._swap.on_now() != self._swap.on_afterwards()
        if restarts and swap_moves and "LimitedSwap" in behaviors and self._swap.on_afterwards():
            return ["The swap settings apply to new pods. Older pods keep their swap limit until they are recreated."]
        return []
