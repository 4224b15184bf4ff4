"""What a plan does in the boot after a reboot of ours: prove it, and end the trial."""

from __future__ import annotations

import time
from functools import partial
from typing import Mapping, Sequence

from ..boot import effects, record, trial
from ..boot.record import Record
from ..engine.actions import Action, in_stage, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError, some
from ..proof import after_boot
from . import containerd
from .node import Node

LINE = Change("machine", "rebooted", "verified")


def plan(node: Node, arguments: Mapping[str, Sequence[str]] | None, restarts_kubelet: bool = False) -> Plan:
    """Plan to prove and confirm the boot after a reboot of ours.

    Any other boot gets an empty plan. `arguments` are the kernel arguments that the run wants. This goes last in a
    plan, so that it confirms only what has passed.
    """
    noted = node.arrival
    if not noted:
        return Plan()
    if noted.mark and noted.arguments != arguments:
        raise ProvisionError(
            "The node is in a trial boot with other kernel arguments than this run has. Run site with those, or wait: "
            "after kubenode_reboot_timeout it reboots onto its old ones."
        )
    confirming = [each._replace(change=None, text_diff=None) for each in write(node.root, record.CONFIRMED, "")]
    actions = [
        Action(partial(_prove, node, noted, restarts_kubelet), stage=Stage.PROOF),
        *in_stage(Stage.BOOT_FILES, confirming),
        Action(partial(trial.clear_up, node.root, node.run)).final(),
    ]
    return Plan(actions, Disruption.TUNING, [LINE])


def _prove(node: Node, noted: Record, restarts_kubelet: bool) -> None:
    faults = [fault for words in noted.arguments.values() for fault in effects.faults(node.root, node.run, words)]
    if faults:
        raise ProvisionError(f"The kernel has not taken the arguments: {some(dict.fromkeys(faults), '; ')}.")
    seconds = max(node.options.verify_timeout, node.boot_deadline - time.monotonic()) if restarts_kubelet else 0
    fault = after_boot.fault_within(node.root, node.run, noted.node, seconds)
    if not fault and noted.had_containerd_settings:
        fault = containerd.fault_after_boot(node)
    if fault:
        raise ProvisionError(f"The node is not well after its reboot. {fault}")
    node.evidence.checked("the boot and its arguments" if noted.mark else "the boot")
    (node.evidence.checked if noted.node else node.evidence.not_checked)("its Node and devices")
