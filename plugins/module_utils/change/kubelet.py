"""The kubelet's part of a change: its files, whether it must restart, and the restart."""

from __future__ import annotations

import os

from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import FileChange
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..kubelet import config, drop_in, flags, layout, started
from ..kubelet.process import find_kubelet
from ..kubelet.restart import Restarter
from .swap import SwapPlan
from .transaction import Step, nothing, reloading, state_diff, write


def file_steps(root: Root, systemd: Systemd, files: dict[str, str | None]) -> list[Step]:
    steps = []
    for path, text in files.items():
        if path == drop_in.UNIT_DROP_IN:
            steps += reloading(systemd, write(FileChange.plan(root.path(path), text)))
        else:
            for step in write(FileChange.plan(root.path(path), text, 0o600)):
                shown = {key: drop_in.without_secrets(value) for key, value in (step.diff or {}).items()}
                steps.append(step._replace(diff=shown))
    return steps


class Running:
    """The kubelet that runs now, to compare the next one with."""

    def __init__(self, root: Root) -> None:
        self.process = find_kubelet(root)
        self.start: started.Start | None = None
        if self.process:
            try:
                self.start = started.recall(root, root.path(STATE_DIR), self.process)
            except ProvisionError:
                # A file that it read is damaged by now. If that is ours, this run mends it.
                self.start = started.Start(self.process.identity(root), {}, None, certain=False)

    def differing_fields(self, after: config.Config) -> set[str]:
        before = config.with_defaults(self.start.config) if self.start else after
        return {field for field in {*before, *after} - {"apiVersion", "kind"} if before.get(field) != after.get(field)}

    def missed_swap(self, swap: SwapPlan, systemd: Systemd) -> bool:
        """Return whether the swap that it saw at its start is not what there will be."""
        if self.start and self.start.swap is not None:
            return self.start.swap != swap.total_afterwards(os.sysconf("SC_PAGE_SIZE"))
        if swap.on_now() != swap.on_afterwards():
            return True
        if not (swap.wanted and self.process and self.process.started):
            return False
        turned_on = int(systemd.show(swap.wanted.unit, "ActiveEnterTimestampMonotonic")) / 1e6
        return turned_on > self.process.started + started.CLOCK_SLACK

    def check_no_foreign_edits(self, after: config.Config, next_flags: dict[str, str], ours: set[str]) -> None:
        """A restart would also apply what someone else has edited since the last, and we could not undo that."""
        if not (self.process and self.start and self.start.certain):
            return
        given = flags.parse(self.process.command)
        edits = sorted(self.differing_fields(after) - ours)
        edits += [
            f"--{flag}"
            for flag in sorted({*given, *next_flags} - {"config-dir"})
            if given.get(flag) != next_flags.get(flag)
        ]
        if edits:
            raise ProvisionError(
                f"The kubelet's own settings were edited after it started ({', '.join(edits)}). A restart would apply "
                "that too, and we could not undo it. Revert the edit, or restart the kubelet, and run again."
            )


def with_restart(root: Root, systemd: Systemd, timeout: float, reasons: list[str], steps: list[Step]) -> list[Step]:
    """Follow `steps` with a verified restart, and their undoing with another."""
    restarter, attempted = Restarter(root, systemd, timeout), False

    def restart() -> None:
        nonlocal attempted
        attempted = True
        found, swap = config.effective(root, drop_in.next_flags(root)), proc.swap_total(root)
        process = restarter.restart()
        started.note(root.path(STATE_DIR), started.Start(process.identity(root), found, swap, certain=True))

    def restart_as_before() -> None:
        if attempted:
            restart()

    shown = state_diff(layout.UNIT, "not restarted", f"restarted, because {'; '.join(reasons)}")
    return [Step(nothing, restart_as_before), *steps, Step(restart, nothing, shown)]
