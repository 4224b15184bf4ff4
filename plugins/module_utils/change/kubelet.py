"""The kubelet's part of a change: its files, whether it must restart, and the restart."""

from __future__ import annotations

from typing import Sequence

from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import FileChange
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR
from ..kubelet import config, drop_in, flags, started
from ..kubelet.layout import Layout
from ..kubelet.process import Process
from ..kubelet.restart import Restarter
from .swap import SwapPlan
from .transaction import Step, nothing, state_diff, write, write_unit


def file_steps(root: Root, systemd: Systemd, files: dict[str, str | None]) -> list[Step]:
    steps = []
    for path, text in files.items():
        if path.startswith(UNIT_DIR):
            steps += write_unit(systemd, FileChange.plan(root.path(path), text))
        else:
            for step in write(FileChange.plan(root.path(path), text, 0o600)):
                shown = {key: drop_in.without_secrets(value) for key, value in (step.diff or {}).items()}
                steps.append(step._replace(diff=shown))
    return steps


class Running:
    """The kubelet that runs now, to compare the next one with."""

    def __init__(self, root: Root, process: Process | None) -> None:
        self.process = process
        self.start: started.Start | None = None
        if process:
            try:
                self.start = started.recall(root, root.path(STATE_DIR), process)
            except ProvisionError:
                # A file that it read is damaged by now. If that is ours, this run mends it.
                self.start = started.Start(process.identity(root), {}, None, certain=False)

    def differing_fields(self, after: config.Config) -> set[str]:
        before = config.with_defaults(self.start.config) if self.start else after
        return {field for field in {*before, *after} - {"apiVersion", "kind"} if before.get(field) != after.get(field)}

    def missed_swap(self, swap: SwapPlan, systemd: Systemd) -> bool:
        """Return whether the swap that it saw at its start is not what there will be."""
        if self.start and self.start.swap is not None:
            return self.start.swap != swap.total_afterwards()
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


def with_restart(
    root: Root, layout: Layout, restarter: Restarter, checkpoints: Sequence[str], reasons: list[str], steps: list[Step]
) -> list[Step]:
    """Follow `steps` with a verified restart, and their undoing with another."""
    attempted = False

    def restart(forward: bool = True) -> None:
        nonlocal attempted
        attempted = True
        process = restarter.restart(checkpoints, forward)
        found = config.effective(root, flags.parse(process.command))
        started.note(root.path(STATE_DIR), started.Start(process.identity(root), found, proc.swap_total(root), True))

    def restart_as_before() -> None:
        if attempted:
            restart(forward=False)

    recovery = [("systemctl", "stop", layout.unit), ("rm", "-f", *checkpoints)] if checkpoints else []
    recovery += [("systemctl", "reset-failed", layout.unit), ("systemctl", "restart", "--no-block", layout.unit)]
    shown = state_diff(layout.unit, "not restarted", f"restarted, because {'; '.join(reasons)}")
    return [Step(nothing, restart_as_before, None, recovery), *steps, Step(restart, nothing, shown)]
