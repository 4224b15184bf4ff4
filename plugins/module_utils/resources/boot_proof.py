"""What a plan does in the boot after a reboot of ours: prove it, and end the trial."""

from __future__ import annotations

import time
from functools import partial

from ..boot import arguments, effects, record, trial
from ..boot.record import RebootRecord
from ..engine.actions import Action, in_stage, unlisted, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host import proc
from ..host.errors import ProvisionError, some
from ..proof import after_boot
from . import containerd
from .kernel_arguments import CommandLine
from .kernels import Kernels
from .node import Node

LINE = Change("machine", "rebooted", "verified")


def plan(node: Node, command_line: CommandLine | None, restarts_kubelet: bool = False) -> Plan:
    """Plan to prove and confirm the boot after a reboot of ours.

    Any other boot gets an empty plan. `command_line` has the kernel arguments that the run wants. This goes last in
    a plan, so that it confirms only what has passed.
    """
    noted = node.unproven_boot
    if not noted:
        return Plan()
    wanted = command_line and (command_line.parts, command_line.removed)
    if noted.tries_arguments and (noted.arguments, list(noted.removed)) != wanted:
        raise ProvisionError(
            "The node is in a trial boot with other kernel arguments than this run has. Run site with those, or wait: "
            "after kubenode_reboot_timeout it reboots onto its old ones."
        )
    confirming = unlisted(write(node.root, record.CONFIRMED, ""))
    kernels = Kernels(node)
    lasting = kernels.loader.after_trial() if noted.is_only_kernel else []
    actions = [
        Action(partial(_prove, node, noted, restarts_kubelet), stage=Stage.PROOF),
        *in_stage(Stage.BOOT_FILES, [*lasting, *kernels.settling().actions, *confirming]),
        Action(partial(trial.clear_up, node.root, node.run)).final(),
    ]
    return Plan(actions, Disruption.TUNING, [LINE])


def _prove(node: Node, noted: RebootRecord, restarts_kubelet: bool) -> None:
    faults = [fault for words in noted.arguments.values() for fault in effects.faults(node.root, node.run, words)]
    wanted = [*(word for words in noted.arguments.values() for word in words), *trial.TO_COME_BACK]
    live = arguments.without(proc.kernel_arguments(node.root), wanted)
    faults += [f"it still has {word}" for word in arguments.matching(live, noted.removed)]
    if noted.kernel not in ("", proc.kernel_name(node.root)):
        raise ProvisionError(f"The trial has started the kernel {proc.kernel_name(node.root)}, not {noted.kernel}.")
    if faults:
        raise ProvisionError(f"The kernel has not taken the arguments: {some(dict.fromkeys(faults), '; ')}.")
    seconds = max(node.options.verify_timeout, node.boot_deadline - time.monotonic()) if restarts_kubelet else 0
    fault = after_boot.fault_within(node.root, node.run, noted.node, seconds)
    if not fault and noted.had_containerd_settings:
        fault = containerd.fault_after_boot(node)
    if fault:
        raise ProvisionError(f"The node is not well after its reboot. {fault}")
    node.evidence.checked("the boot and its arguments" if noted.tries_arguments else "the boot")
    if noted.kernel:
        node.evidence.checked(f"the kernel {noted.kernel}")
    (node.evidence.checked if noted.node else node.evidence.not_checked)("its Node and devices")
