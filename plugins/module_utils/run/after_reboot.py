"""How a change goes on once the node has rebooted."""

from __future__ import annotations

import math
import time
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

# What a trial needs after its waiting, to be confirmed or undone before its timer stops waiting for the run.
_SECONDS_TO_FINISH = 600


def go_on(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], arrival: Record) -> NodePlan:
    """Prove the boot and make the rest of the change, in one transaction. A trial that fails reboots the node again."""
    root = machine.root
    try:
        deadline = _wait_for_node(machine, arrival, spec.options.reboot_timeout)
        node = machine.look(spec.after_drain(), supplies, is_drained=True)
        node.boot_deadline = deadline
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
        return NodePlan(Plan(), Evidence(), reboot=Reboot([reboot.Reason.FAILED_TRIAL]))


def _wait_for_node(machine: Machine, arrival: Record, timeout: float) -> float:
    """Wait for the Node to be as it was, and return until when the proof may then wait for the pods' network."""
    reached = time.monotonic()
    latest = reached + trial.SECONDS_FOR_A_RUN - _SECONDS_TO_FINISH if arrival.mark else math.inf
    deadline = min(reached + timeout, latest)
    if after_boot.fault_within(machine.root, machine.run, arrival.node, deadline - reached):
        # A kubelet that stays down may be waiting for the rest of the change. Its pods' daemons start only then.
        return min(time.monotonic() + timeout, latest)
    return deadline


def failed_trial(spec: NodeSpec, machine: Machine) -> ChangeError:
    """Uncordon a node that is back on its old arguments, and return the error that tells of its trial."""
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
