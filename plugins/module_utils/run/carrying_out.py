"""Carry one plan out, record what takes it back, and remove what is left over."""

from __future__ import annotations

import contextlib
import os

from ..boot import trial
from ..engine import history
from ..engine.plan import Plan
from ..engine.transaction import apply_final, carry_out
from ..host.files import remove_empty_folders
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..host.units import UNIT_DIR, WORKER_UNIT
from ..kubelet import layout, started
from ..kubelet.starting import RUNTIME_UNIT
from ..resources.node import Node
from . import leftovers, maintenance, planner, reboot, recording, verdict
from .catalog import NodeSpec
from .planner import NodePlan


def carry_out_and_tidy(spec: NodeSpec, node: Node, made: NodePlan) -> None:
    if made.is_only_leftovers:
        # This changes no setting, so it must not take the place of the change that a rollback would take back.
        apply_final(made.plan)
        with contextlib.suppress(Exception):
            _tidy(node.root, made.plan, forgets_history=False)
        return
    with contextlib.suppress(OSError):
        leftovers.remove(spec, node)
    before_units = units_after_undo(node)
    origin = history.Origin(spec.run_id, spec.goes_back)
    shown = made.plan._replace(origin=origin)
    if made.awaits_tasks:
        maintenance.begin(spec, node, shown, before_units)
        return
    if made.reboot:
        before = maintenance.noted(node).before if spec.tasks else reboot.what_works(node, shown, before_units)
        reboot.begin(node, made.reboot, shown, before)
        return
    forgets_history = False
    lines = made.plan.changes() + made.labels.changes()
    recorded = recording.added_to(spec, node, made)._replace(summary=lines, origin=origin)
    try:
        carry_out(node.root, node.run, recorded, before_units)
        # Keep the history unless the user asked for removal. A rollback is none, nor is a variable that is left out.
        forgets_history = not (spec.goes_back or spec.tasks) and ("kubelet" not in spec.parts or spec.is_removal)
    finally:
        # When in doubt, an empty folder may stay.
        with contextlib.suppress(Exception):
            _tidy(node.root, made.plan, forgets_history)


def units_after_undo(node: Node) -> list[str]:
    """Return the units that a boot starts only once a change that was cut short is undone."""
    return [*node.kubelet.units, RUNTIME_UNIT, WORKER_UNIT, trial.END_UNIT]


def _tidy(root: Root, plan: Plan, forgets_history: bool) -> None:
    touched = {os.path.dirname(path) for action in plan.actions for path in action.leaves}
    folders = [folder for folder in sorted(touched) if _is_our_folder(folder)] + [CONFIG_DIR]
    if not planner.is_in_use(root):
        started.STORE.save(root.path(STATE_DIR), None)
        if forgets_history:
            verdict.remove_records(root)
        folders.append(STATE_DIR)
    # A kubelet does not start without the folder that its flag names, even an empty one.
    found = layout.find(root)
    kubelet_folder = os.path.normpath(found.next_flags(root).get("config-dir", "") if found else "")
    remove_empty_folders(*(root.path(folder) for folder in folders if folder != kubelet_folder))


def _is_our_folder(folder: str) -> bool:
    parent = os.path.dirname(folder)
    is_for_systemd = parent in (UNIT_DIR, os.path.dirname(UNIT_DIR)) and folder.endswith(".d")
    return parent == CONFIG_DIR or is_for_systemd
