"""A reboot in a plan: when a node needs one, when it may have one, and how it begins."""

from __future__ import annotations

import contextlib
import enum
import shlex
import time
from typing import NamedTuple, Sequence

from ..boot import kept_kernel, record, trial
from ..boot.arguments import Edit
from ..boot.kept_kernel import Kept
from ..boot.record import RebootRecord
from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..engine.transaction import try_out
from ..host import lock, proc
from ..host.commands import Runner
from ..host.errors import CommandError, NothingKeptError, ProvisionError, describe
from ..host.root import Root
from ..host.waiting import until
from ..proof import after_boot, node_health
from ..proof.evidence import Evidence
from ..resources import containerd, next_boot
from ..resources.kernel_arguments import CommandLine
from ..resources.kernels import Kernels
from ..resources.node import Node
from ..tuning import logind
from .bookkeeping import REBOOT_OWED_FILE

_NEEDS_RESTARTING = "/usr/bin/needs-restarting"
_IN_A_UNIT = (
    *("systemd-run", "--quiet", "--collect"),
    # systemctl would else pass the boot loader by, if another kernel is loaded.
    *("--setenv=SYSTEMCTL_SKIP_AUTO_KEXEC=1", "--setenv=SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1"),
)
# A package manager may hold one for a moment after its work.
_SECONDS_FOR_AN_INHIBITOR = 10
_LONGEST_WAIT_FOR_THE_MODULE = 120
_SECONDS_FOR_THE_ANSWER_TO_TRAVEL = 3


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
        Reason.NEW_KERNEL: bool(Kernels(node).new),
        Reason.KERNEL_GONE: not root.exists(f"/lib/modules/{proc.kernel_name(root)}"),
        Reason.PACKAGE: root.exists("/run/reboot-required") or _does_dnf_ask(node),
        Reason.OWED: asked_for != "marked" and root.exists(REBOOT_OWED_FILE),
    }
    return [reason for reason, holds in found.items() if holds] or ([] if asked_for == "needed" else [Reason.ASKED])


def plan(node: Node, reboot: Reboot) -> Plan:
    """Plan a reboot, or refuse it. The plan is only shown: `begin` takes the place of its action."""
    if reboot.on_trial and node.options.reboot != "needed":
        raise ProvisionError(f"This needs a reboot: {reboot.on_trial.line().line()}. Set kubenode_reboot to needed.")
    check_is_not_controller(node)
    kernels = Kernels(node)
    obstacles = [
        f"It would not come back from a reboot. {each.problem} {each.fix}" for each in next_boot.obstacles(node)
    ]
    obstacles += kernels.refusals()
    if not until(lambda: not logind.blocks_shutdown(node.run), _SECONDS_FOR_AN_INHIBITOR, 1):
        obstacles.append("A program blocks its shutdown. `systemd-inhibit --list` names it. Let it finish, or stop it.")
    if node.unproven_boot and node.unproven_boot.mark:
        obstacles.append("It is in the trial boot of a kernel. Run the playbook reboot, which finishes that.")
    if obstacles:
        raise ProvisionError("\n".join(obstacles))
    if reboot.on_trial:
        reboot.on_trial.once(kernels.loader)
    lines = [Change("machine", "running", "rebooted", " and ".join(each.value for each in reboot.reasons))]
    why = "the next boot starts it" if kernels.new and kernels.why_no_trial else "it is new, and is tried for one boot"
    lines += [Change("kernel", kernels.running, kernels.new, why)] if kernels.new else []
    action = Action(lambda: None, change=lines[0], stage=Stage.BASELINE)
    return Plan([action], Disruption.REBOOT, lines, kernels.warnings(), drain_reasons=["the machine reboots"])


def check_is_not_controller(node: Node) -> None:
    if node.options.controllers_boot == proc.boot_id(node.root):
        raise ProvisionError("It needs a reboot, but Ansible runs on this very machine. Run it from another.")


def what_works(node: Node, shown: Plan, before_units: Sequence[str]) -> RebootRecord:
    """Try each check of the proof, and return what the node has to be like after the change that is `shown`."""
    root, options = node.root, node.options
    proof = node_health.Proof(node.kubelet, options.verify_timeout, options.verify_pod, Evidence())
    first_round = [each for each in proof.around(Plan(), root, False).actions if each.stage is Stage.BASELINE]
    try_out(root, node.run, Plan(first_round, summary=shown.changes(), origin=shown.origin), before_units)
    remembered = after_boot.to_remember(node.kubelet, keeps_devices=not options.allow_pod_loss)
    noted = RebootRecord(proc.boot_id(root), time.time(), (), proof.worked(), remembered)
    return noted._replace(had_containerd_settings=containerd.runs_on_our_config(node.runtime))


def begin(node: Node, reboot: Reboot, shown: Plan, before: RebootRecord) -> None:
    """Prepare the boot, and have the node reboot in a few seconds. It has to come back as it was `before`."""
    root, kernels = node.root, Kernels(node)
    lines = [change.without(root.secrets) for change in shown.changes()]
    noted = before._replace(boot=proc.boot_id(root), time=time.time(), changes=lines, origin=shown.origin)
    try:
        _prepare(node, reboot.on_trial, kernels, noted)
        after_the_answer(root, node.run)
    except Exception as error:
        with contextlib.suppress(ProvisionError, OSError):
            trial.note_failure(root, noted, describe(error))
            trial.clear_up(root, node.run)
            if kept_kernel.load(root):
                kept_kernel.save(root, kernels.kept or Kept(kernels.running))
        raise NothingKeptError(f"{describe(error)}\nThe node was not rebooted, and no setting was changed.") from None


def _prepare(node: Node, on_trial: CommandLine | None, kernels: Kernels, noted: RebootRecord) -> None:
    """Note the reboot, and make it a trial if the arguments or the kernel are new."""
    root = node.root
    kernel = kernels.new if kernels.new and not kernels.why_no_trial else ""
    if kernel:
        kernels.keep_running_one(Kept("", kernel, trial.NO_RUN_CAME, noted.origin.run_id, noted.worked, noted.node))
    elif kernels.new or not kernels.held_back:
        for action in kernels.releasing().actions:
            action.apply()
    if on_trial:
        mark, once = on_trial.once(kernels.loader)
        noted = noted._replace(mark=mark, arguments=on_trial.parts, removed=on_trial.removed, kernel=kernel)
    elif kernel:
        mark, once = trial.once(kernels.loader, Edit([], []))
        noted = noted._replace(mark=mark, kernel=kernel, is_only_kernel=True)
    record.save(root, noted)
    if noted.mark:
        old, new = (on_trial.present, on_trial.coming) if on_trial else ((), ())
        trial.arm(root, noted, once, node.options.reboot_timeout, old, new)


def after_the_answer(root: Root, run: Runner) -> None:
    """Have the node reboot once this process has ended, however slow it is.

    A controller that has not got the module's answer does not wait for the boot, and so never confirms a trial.
    """
    run("sync")
    lock.hold_until_exit(root, record.FOLDER)
    wait = f"flock -w {_LONGEST_WAIT_FOR_THE_MODULE} {shlex.quote(root.path(record.FOLDER))} true"
    run(*_IN_A_UNIT, "sh", "-c", f"{wait}; sleep {_SECONDS_FOR_THE_ANSWER_TO_TRAVEL}; systemctl reboot")


def _does_dnf_ask(node: Node) -> bool:
    try:
        if node.root.exists(_NEEDS_RESTARTING):
            node.run(_NEEDS_RESTARTING, "--reboothint")
    except CommandError as error:
        return "Reboot is required" in error.stdout + error.output
    return False
