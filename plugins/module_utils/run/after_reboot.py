"""How a change goes on once the node has rebooted."""

from __future__ import annotations

import math
import time
from functools import partial
from typing import Any, Mapping

from ..boot import kept_kernel, record, trial
from ..boot.kept_kernel import Kept
from ..boot.record import RebootRecord
from ..engine import history
from ..engine.actions import Action
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..engine.transaction import try_out
from ..host.errors import ChangeError, NothingKeptError, ProvisionError, describe
from ..proof import after_boot
from ..proof.evidence import Evidence
from ..resources import owners
from ..resources.kernels import RETRY
from . import cordon, maintenance, maintenance_note, planner, reboot
from .carrying_out import carry_out_and_tidy, units_after_undo
from .catalog import NodeSpec
from .machine import Machine
from .planner import NodePlan
from .reboot import Reboot

# What a trial needs after its waiting, to be confirmed or undone before its timer stops waiting for the run.
_SECONDS_TO_FINISH = 600


def go_on(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], unproven_boot: RebootRecord) -> NodePlan:
    """Prove the boot and make the rest of the change, in one transaction. A trial that fails reboots the node again."""
    root = machine.root
    try:
        deadline = _wait_for_node(machine, unproven_boot, spec.options.reboot_timeout)
        node = machine.look(spec.after_drain(), supplies, is_drained=True)
        node.boot_deadline = deadline
        made = planner.make(spec.after_drain(), node)
        if not made.plan.needs:
            carry_out_and_tidy(spec, node, made)
        return made
    except Exception as error:
        if not record.of_this_boot(root):
            raise ChangeError(describe(error)) from None
        # What the transaction says of the node's state holds neither for the user's tasks nor after another reboot.
        cause = describe(error.__cause__ or error)
        if spec.tasks and not unproven_boot.mark:
            raise ChangeError(f"{cause}\nThe node has rebooted.") from None
        if not unproven_boot.mark:
            raise ChangeError(
                f"{cause if spec.reboots else describe(error)}\n"
                "The node has rebooted, and stays cordoned until a run finds it as it was. "
                f"To accept it as it is, remove {record.FOLDER}."
            ) from None
        trial.note_failure(root, unproven_boot, cause)
        kept = kept_kernel.load(root)
        if kept and unproven_boot.kernel:
            kept_kernel.save(root, kept._replace(why=cause))
        reboot.after_the_answer(root, machine.run)
        return NodePlan(Plan(), Evidence(), reboot=Reboot([reboot.Reason.FAILED_TRIAL]))


def _wait_for_node(machine: Machine, unproven_boot: RebootRecord, timeout: float) -> float:
    """Wait for the Node to be as it was, and return until when the proof may then wait for the pods' network."""
    reached = time.monotonic()
    latest = reached + trial.SECONDS_FOR_A_RUN - _SECONDS_TO_FINISH if unproven_boot.mark else math.inf
    deadline = min(reached + timeout, latest)
    if after_boot.fault_within(machine.root, machine.run, unproven_boot.node, deadline - reached):
        # A kubelet that stays down may be waiting for the rest of the change. Its pods' daemons start only then.
        return min(time.monotonic() + timeout, latest)
    return deadline


def failed_trial(spec: NodeSpec, machine: Machine) -> ChangeError:
    """Uncordon a node that is back from its trial and works, and return the error that tells of the trial."""
    root = machine.root
    entries, kept = history.load(root), kept_kernel.load(root)
    why = entries[-1]["error"] if entries else ""
    state = "It is back on its old kernel arguments, with nothing changed."
    try:
        if kept and kept.failed and (spec.tasks or kept.run_id == spec.run_id):
            state = (
                f"It is back on the kernel {kept.kernel}, which later boots keep in the place of {kept.failed}. {RETRY}"
            )
            state += f" {_prove_old_kernel(spec, machine, kept)}"
        elif root.exists(cordon.NOTE):
            _wait_until_as(after_boot.READY, spec, machine)
        if root.exists(cordon.NOTE) and not maintenance_note.is_open(root):
            cordon.uncordon(root, machine.look(spec, {}).kubelet.connect())
    except ProvisionError as error:
        said = describe(error.__cause__ or error)
        state += f" It stays cordoned: {said}" if root.exists(cordon.NOTE) else f" It is not well there: {said}"
    return NothingKeptError(f"The node has failed its trial boot. {why}\n{state}")


def _prove_old_kernel(spec: NodeSpec, machine: Machine, kept: Kept) -> str:
    """Fail unless all works that worked before the trial, and say so. That also ends the node's maintenance."""
    _wait_until_as(kept.node, spec, machine)
    node = machine.look(spec, {}, is_drained=True)
    note = maintenance_note.load(node.root) if spec.tasks else None
    checks = [Action(partial(maintenance.prove, node, note), stage=Stage.PROOF)] if note else []
    proof = owners.proven(node, Plan(checks, Disruption.TUNING), node.evidence, worked=kept.worked)
    try_out(node.root, node.run, proof._replace(origin=history.Origin(spec.run_id)), units_after_undo(node))
    if note:
        maintenance_note.save(node.root, None)
    return "It has passed the proof there."


def _wait_until_as(before: Mapping[str, Any], spec: NodeSpec, machine: Machine) -> None:
    fault = after_boot.fault_within(machine.root, machine.run, before, spec.options.reboot_timeout)
    if fault:
        raise ProvisionError(fault)
