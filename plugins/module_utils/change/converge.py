"""Carry out a plan under the node's lock, and clear away what is no longer needed."""

from __future__ import annotations

import os
from typing import Callable

from ..host.errors import ChangeError, ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.lock import changing
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..kubelet import drop_in, started
from ..swap import file
from ..worker import service
from .transaction import Plan, execute


def converge(root: Root, make_plan: Callable[[], Plan], dry_run: bool) -> Plan:
    if dry_run:
        return make_plan()
    with changing(root):
        plan = make_plan()
        if plan.changed:
            try:
                execute(plan.steps)
                _finish(plan)
            finally:
                _tidy(root)
        return plan


def _finish(plan: Plan) -> None:
    try:
        for step in plan.final_steps:
            step.do()
    except OSError as error:
        raise ChangeError(f"The change is done, but clearing up after it failed: {error}") from None


def _tidy(root: Root) -> None:
    try:
        kubelet_folder = os.path.normpath(drop_in.next_flags(root).get("config-dir", ""))
        in_use = drop_in.is_present(root) or file.existing(root) or root.exists(service.PROGRAM)
        if not in_use:
            put(root.path(f"{STATE_DIR}/{started.RECORD}"), None)
    except (ProvisionError, OSError):
        return  # When in doubt, an empty folder may stay.
    folders = [drop_in.OWN_FOLDER, os.path.dirname(drop_in.UNIT_DROP_IN), CONFIG_DIR]
    if not in_use:
        folders.append(STATE_DIR)
    # A kubelet does not start without the folder that its flag names, even an empty one.
    remove_empty_folders(*(root.path(folder) for folder in folders if folder != kubelet_folder))
