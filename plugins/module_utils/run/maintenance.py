"""The node's side of `maintain`: what comes before the user's tasks, and the proof that comes after them."""

from __future__ import annotations

import time
from functools import partial
from typing import Sequence

from ..boot import trial
from ..engine import history
from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan, merged
from ..engine.stages import Stage
from ..host.errors import ProvisionError, some
from ..host.waiting import until_no_fault
from ..proof import after_boot
from ..resources import boot_proof, containerd, next_boot, owners
from ..resources.kernels import Kernels
from ..resources.node import Node
from . import drift, maintenance_note, reboot
from .catalog import NodeSpec
from .maintenance_note import Note
from .reboot import Reason

_UNPROVEN = "The tasks have begun, and the node has yet to pass the proof."
# After a boot, the worker may still be starting.
_SECONDS_FOR_SETTINGS = 15


def before_tasks(spec: NodeSpec, node: Node) -> Plan:
    """Plan the whole maintenance. The plan is only shown: to carry it out, call `begin`."""
    if node.unproven_boot and node.unproven_boot.mark and not maintenance_note.is_open(node.root):
        raise ProvisionError("It is in a trial boot. Finish that first, with the playbook that has begun it.")
    kernels, is_certain = Kernels(node), spec.reboots == "all"
    if is_certain:
        reboot.check_is_not_controller(node)
    after, why = ("rebooted", Reason.ASKED.value) if is_certain else ("rebooted if it then needs that", "")
    lines = [_line(spec, "due", "run"), Change("machine", "running", after, why)]
    warnings = kernels.warnings()
    warnings += [f"A reboot would be refused. {each.problem} {each.fix}" for each in next_boot.obstacles(node)]
    if kernels.why_no_trial and not kernels.new:
        warnings.append(f"If your tasks bring a new kernel, there is no way back from it. {kernels.why_no_trial}")
    action = Action(lambda: None, change=lines[0], stage=Stage.BASELINE)
    return Plan([action], Disruption.REBOOT, lines, warnings, drain_reasons=["your tasks run"])


def begin(spec: NodeSpec, node: Node, shown: Plan, before_units: Sequence[str]) -> None:
    """Note what works, and keep the running kernel the default, so that a power cut boots no new one untried."""
    root = node.root
    if not maintenance_note.load(root):
        before = node.unproven_boot or reboot.what_works(node, shown, before_units)
        obstacles = [each.problem for each in next_boot.obstacles(node)]
        maintenance_note.save(root, Note(before, list(drift.of(node)), obstacles))
    # The proof after the tasks takes the place of that of any reboot before them.
    trial.clear_up(root, node.run)
    kernels = Kernels(node)
    if not kernels.why_no_trial:
        kernels.keep_running_one()
    history.HistoryEntry(root, [_line(spec, "due", "run")], time.time(), shown.origin).save(
        history.INCOMPLETE, _UNPROVEN
    )


def noted(node: Node) -> Note:
    note = maintenance_note.load(node.root)
    if not note:
        raise ProvisionError(f"Its note {maintenance_note.STORE.name} from before the tasks is gone. Run again.")
    return note


def after_tasks(spec: NodeSpec, node: Node) -> Plan:
    """Plan to prove the node against what worked before the tasks, and to end its maintenance."""
    note = noted(node)
    actions = [
        Action(partial(prove, node, note), stage=Stage.PROOF),
        Action(partial(maintenance_note.save, node.root, None)).final(),
    ]
    kernels = Kernels(node)
    own = Plan(actions, Disruption.TUNING, [_line(spec, "run", "verified")], kernels.warnings())
    change = merged(boot_proof.plan(node, None) if node.unproven_boot else kernels.settling(), own)
    return owners.proven(node, change, node.evidence, worked=note.before.worked)


def prove(node: Node, note: Note) -> None:
    """Fail unless the node is back in its cluster, has our settings, and has no new obstacle to a reboot."""
    fault = after_boot.fault_within(node.root, node.run, note.before.node, 0)
    if not fault and note.before.had_containerd_settings:
        fault = containerd.fault_after_boot(node)
    if fault:
        raise ProvisionError(f"The node is not well after the tasks. {fault}")
    for each in (each for each in next_boot.obstacles(node) if each.problem not in note.obstacles):
        raise ProvisionError(f"After the tasks, it would not come back from a reboot. {each.problem} {each.fix}")

    def lost_settings() -> list[str]:
        return [line for what, line in drift.of(node).items() if what not in note.drift]

    lost = until_no_fault(lost_settings, _SECONDS_FOR_SETTINGS, 3)
    if lost:
        raise ProvisionError(
            f"After the tasks, our settings are not in effect. To restore them takes this: {some(lost, '; ')}. "
            "Run site, and keep your tasks from changing them."
        )
    if drift.REFUSAL in note.drift:
        node.evidence.not_checked("our settings", "site refused them before the tasks")
    else:
        node.evidence.checked("our settings")


def _line(spec: NodeSpec, before: str, after: str) -> Change:
    return Change(f"tasks in {spec.tasks['name']}", before, after)
