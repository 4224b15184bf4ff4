"""How a change goes on once the node has rebooted."""

from __future__ import annotations

from typing import Mapping

from ..boot import record, trial
from ..boot.record import Record
from ..engine import history
from ..engine.plan import Plan
from ..host.errors import ChangeError, ProvisionError, describe
from ..proof import after_boot
from ..proof.evidence import Evidence
from . import cordon, planner, reboot
from .carrying_out import carry_out_and_tidy
from .catalog import NodeSpec
from .machine import Machine
from .planner import NodePlan
from .reboot import Reboot


def go_on(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], arrival: Record) -> NodePlan:
    """Prove the boot and make the rest of the change, in one transaction. A trial that fails reboots the node again."""
    root = machine.root
    try:
        # A kubelet that stays down may be waiting for the rest of the change.
        after_boot.fault_within(root, machine.run, arrival.node, spec.options.reboot_timeout)
        node = machine.look(spec.after_drain(), supplies, is_drained=True)
        made = planner.make(spec.after_drain(), node)
        if not made.plan.needs:
            carry_out_and_tidy(spec, node, made)
        return made
    except Exception as error:
        if not record.of_this_boot(root):
            raise ChangeError(describe(error)) from None
        if not arrival.mark:
            raise ChangeError(
                f"{describe(error)}\nThe node has rebooted, and stays cordoned until a run finds it as it was. "
                f"To accept it as it is, remove {record.FOLDER}."
            ) from None
        # What the transaction says of the node's state is overtaken by the reboot.
        trial.note_failure(root, arrival, describe(error.__cause__ or error))
        reboot.soon(machine.run)
        return NodePlan(Plan(), Evidence(), reboot=Reboot(["the trial has failed"]))


def failed_trial(spec: NodeSpec, machine: Machine) -> ChangeError:
    """Put a node that is back on its old arguments into service again."""
    entries = history.load(machine.root)
    why = entries[-1]["error"] if entries else ""
    state = "It is back on its old kernel arguments, with nothing changed."
    if machine.root.exists(cordon.NOTE):
        try:
            fault = after_boot.fault_within(machine.root, machine.run, after_boot.READY, spec.options.reboot_timeout)
            if fault:
                raise ProvisionError(fault)
            cordon.uncordon(machine.root, machine.look(spec, {}).kubelet.connect())
        except ProvisionError as error:
            state += f" It stays cordoned: {error}"
    return ChangeError(f"The node has failed its trial boot. {why}\n{state}")
