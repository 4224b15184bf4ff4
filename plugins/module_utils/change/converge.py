"""Carry out a plan under the node's lock, and clear away what is no longer needed."""

from __future__ import annotations

import os
from typing import Callable

from ..host.commands import Runner
from ..host.errors import ChangeError, ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.lock import changing
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..kubelet import drop_in, layout, started
from ..swap import area
from ..worker import service
from . import recovery, swap_tuning
from .transaction import RELOAD, Plan, execute

_GPU_RISK = (
    "This change runs `systemctl daemon-reload` on a node with NVIDIA GPUs. Containers that got theirs from the "
    "legacy runtime hook then lose them until they restart. Use CDI, or drain the node with kubelet_before_restart."
)


def converge(root: Root, run: Runner, make_plan: Callable[[], Plan], dry_run: bool) -> Plan:
    if dry_run:
        return _with_gpu_warning(root, make_plan())
    with changing(root):
        recovery.finish(root, run)
        plan = _with_gpu_warning(root, make_plan())
        if plan.changed:
            try:
                execute(plan.steps)
                _finish(plan)
            finally:
                _tidy(root)
        return plan


def _with_gpu_warning(root: Root, plan: Plan) -> Plan:
    if root.exists("/dev/nvidiactl") and any(RELOAD in step.recovery for step in plan.steps):
        return plan._replace(warnings=[*plan.warnings, _GPU_RISK])
    return plan


def _finish(plan: Plan) -> None:
    try:
        for step in plan.final_steps:
            step.do()
    except (OSError, ProvisionError) as error:
        raise ChangeError(f"The change is done, but clearing up after it failed: {error}") from None


def _tidy(root: Root) -> None:
    try:
        found = layout.find(root)
        kubelet_folder = os.path.normpath(found.next_flags(root).get("config-dir", "") if found else "")
        in_use = drop_in.is_present(root, found) or area.with_units(root) or root.exists(service.PROGRAM)
        if not in_use:
            put(root.path(f"{STATE_DIR}/{started.RECORD}"), None)
    except (ProvisionError, OSError):
        return  # When in doubt, an empty folder may stay.
    unit_folders = map(os.path.dirname, (drop_in.unit_drop_in(found), swap_tuning.SLICE_DROP_IN))
    folders = [drop_in.OWN_FOLDER, *unit_folders, CONFIG_DIR, *([] if in_use else [STATE_DIR])]
    # A kubelet does not start without the folder that its flag names, even an empty one.
    remove_empty_folders(*(root.path(folder) for folder in folders if folder != kubelet_folder))
