"""A reboot in a plan: when a node needs one, when it may have one, and how it begins."""

from __future__ import annotations

import contextlib
import enum
import time
from typing import NamedTuple, Sequence

from ..boot import loaders, record, trial
from ..boot.record import Record
from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..engine.transaction import try_out
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ChangeError, CommandError, ProvisionError, describe
from ..proof import after_boot, node_health
from ..proof.evidence import Evidence
from ..resources import containerd, next_boot
from ..resources.kernel_arguments import CommandLine
from ..resources.node import Node
from .turn import REBOOT_OWED_FILE

_NEEDS_RESTARTING = "/usr/bin/needs-restarting"
# The delay lets the module answer. systemctl would else pass the boot loader by, if another kernel is loaded.
_COMMAND = (
    *("systemd-run", "--quiet", "--collect", "--on-active=3", "--timer-property=AccuracySec=100ms"),
    *("--setenv=SYSTEMCTL_SKIP_AUTO_KEXEC=1", "--setenv=SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1", "systemctl", "reboot"),
)


class Reason(enum.Enum):
    NEW_ARGUMENTS = "kernel arguments change"
    NEW_KERNEL = "another kernel is installed"
    KERNEL_GONE = "the running kernel is no longer installed"
    PACKAGE = "a package asks for it"
    OWED = "an earlier run did not come to it"
    ASKED = "kubenode_reboot_all is set"
    FAILED_TRIAL = "the trial has failed"


class Reboot(NamedTuple):
    reasons: Sequence[Reason]
    on_trial: CommandLine | None = None


def reasons(node: Node, asked_for: str) -> list[Reason]:
    """Say why the playbook `reboot` takes this node. `asked_for` is the `reboots` of the spec."""
    root = node.root
    found = {
        Reason.NEW_KERNEL: bool(_new_kernel(node)),
        Reason.KERNEL_GONE: not root.exists(f"/lib/modules/{proc.kernel_name(root)}"),
        Reason.PACKAGE: root.exists("/run/reboot-required") or _does_dnf_ask(node),
        Reason.OWED: asked_for != "marked" and root.exists(REBOOT_OWED_FILE),
    }
    return [reason for reason, holds in found.items() if holds] or ([] if asked_for == "needed" else [Reason.ASKED])


def plan(node: Node, reboot: Reboot) -> Plan:
    """Plan a reboot, or refuse it. The plan is only shown: `begin` takes the place of its action."""
    if reboot.on_trial and node.options.reboot != "needed":
        raise ProvisionError(f"This needs a reboot: {reboot.on_trial.line().line()}. Set kubenode_reboot to needed.")
    if node.options.controllers_boot == proc.boot_id(node.root):
        raise ProvisionError("It needs a reboot, but Ansible runs on this very machine. Run it from another.")
    obstacles = [
        f"It would not come back from a reboot. {each.problem} {each.fix}" for each in next_boot.obstacles(node)
    ]
    if obstacles:
        raise ProvisionError("\n".join(obstacles))
    if reboot.on_trial:
        reboot.on_trial.once()
    lines = [Change("machine", "running", "rebooted", " and ".join(each.value for each in reboot.reasons))]
    kernel = _new_kernel(node)
    lines += [Change("kernel", proc.kernel_name(node.root), kernel, "the next boot starts it")] if kernel else []
    action = Action(lambda: None, change=lines[0], stage=Stage.BASELINE)
    return Plan([action], Disruption.REBOOT, lines, drain_reasons=["the machine reboots"])


def begin(node: Node, reboot: Reboot, shown: Plan, before_units: Sequence[str]) -> None:
    """Note what works now, prepare the boot, and have the node reboot in a few seconds."""
    root, options, on_trial = node.root, node.options, reboot.on_trial
    proof = node_health.Proof(node.kubelet, options.verify_timeout, options.verify_pod, Evidence())
    first_round = [each for each in proof.around(Plan(), root, False).actions if each.stage is Stage.BASELINE]
    try_out(root, node.run, Plan(first_round, summary=shown.changes(), origin=shown.origin), before_units)
    remembered = after_boot.to_remember(node.kubelet, keeps_devices=not options.allow_pod_loss)
    lines = [change.without(root.secrets) for change in shown.changes()]
    noted = Record(proc.boot_id(root), time.time(), lines, proof.worked(), remembered, origin=shown.origin)
    noted = noted._replace(had_containerd_settings=containerd.runs_on_our_config(node.runtime))
    try:
        if on_trial:
            mark, once = on_trial.once()
            noted = noted._replace(mark=mark, arguments=on_trial.parts)
            record.save(root, noted)
            trial.arm(root, noted, once, options.reboot_timeout, on_trial.present, on_trial.coming)
        else:
            record.save(root, noted)
        soon(node.run)
    except Exception as error:
        with contextlib.suppress(ProvisionError, OSError):
            trial.note_failure(root, noted, describe(error))
            trial.clear_up(root, node.run)
        raise ChangeError(f"{describe(error)}\nThe node was not rebooted, and no setting was changed.") from None


def soon(run: Runner) -> None:
    run("sync")
    run(*_COMMAND)


def _new_kernel(node: Node) -> str:
    """Return the kernel of the next boot, if that is known to be another."""
    try:
        kernel = loaders.find(node.root, node.run).next_boot().kernel
    except ProvisionError:
        return ""
    return kernel if kernel != proc.kernel_name(node.root) and kernel in node.root.names("/lib/modules") else ""


def _does_dnf_ask(node: Node) -> bool:
    try:
        if node.root.exists(_NEEDS_RESTARTING):
            node.run(_NEEDS_RESTARTING, "--reboothint")
    except CommandError as error:
        return "Reboot is required" in error.output
    return False
