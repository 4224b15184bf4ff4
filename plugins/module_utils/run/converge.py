"""Bring a node to its spec: under the lock, plan it, drain it if need be, and carry the plan out."""

from __future__ import annotations

import time
from typing import Mapping

from ..boot import record, trial
from ..boot.record import RebootRecord
from ..engine import recovery
from ..engine.changes import Change
from ..engine.plan import Disruption
from ..host import lock
from ..host.errors import ChangeError, NothingKeptError, ProvisionError, UndoError, describe
from ..host.waiting import until
from ..proof import after_boot
from ..resources.node import Node
from ..tuning import hugepages
from . import after_reboot, cordon, drain, maintenance, maintenance_note, planner, reboot, recording, review
from .carrying_out import carry_out_and_tidy
from .catalog import NodeSpec
from .machine import Machine
from .planner import NodePlan

# systemd restarts the runtime and the kubelet some seconds apart.
_SECONDS_TO_RECOVER = 60


def converge(
    spec: NodeSpec,
    machine: Machine,
    supplies: Mapping[str, str],
    max_disruption: Disruption,
    approved: str = "",
    has_rebooted: bool = False,
) -> NodePlan:
    """Return the plan that was carried out. If it has `needs` or a `reboot`, the controller has to call again.

    `approved` is the digest of the only lines that the plan may have. `has_rebooted` marks the call after a reboot.
    """
    with lock.changing(machine.root):
        recovery.finish(machine.root, machine.run)
        unproven_boot = record.of_this_boot(machine.root)
        if not unproven_boot and machine.root.exists(record.FOLDER):
            trial.clear_up(machine.root, machine.run)
        if spec.is_before_tasks:
            made = _prepare_for_tasks(spec, machine, unproven_boot, approved)
        elif unproven_boot and not spec.is_only_labels:
            made = after_reboot.go_on(spec, machine, supplies, unproven_boot)
        elif has_rebooted:
            raise after_reboot.failed_trial(spec, machine)
        elif spec.have_tasks_run:
            made = _finish_after_tasks(spec.after_drain(), machine)
        else:
            made = _change_or_reserve_at_boot(spec, machine, supplies, max_disruption, approved)
        if made.is_remediation and not approved:
            made = _go_on_after(made, spec, machine, supplies, max_disruption)
    try:
        for wait in () if made.plan.needs or made.reboot else made.plan.waits:
            wait()
    except Exception as error:
        raise ChangeError(describe(error)) from None
    return made


def _prepare_for_tasks(spec: NodeSpec, machine: Machine, unproven_boot: RebootRecord | None, approved: str) -> NodePlan:
    """Drain the node, and note what works. A trial boot in which a run has left it is finished first."""
    if unproven_boot and unproven_boot.mark and maintenance_note.is_open(machine.root):
        made = after_reboot.go_on(spec._replace(tasks={}), machine, {}, unproven_boot)
        if made.reboot:
            return made
    return _plan_and_change(spec, machine, {}, Disruption.REBOOT, approved)


def _finish_after_tasks(spec: NodeSpec, machine: Machine) -> NodePlan:
    """Reboot the node if it needs that. Otherwise prove it, once what the tasks have restarted has had time."""
    node, seconds = machine.look(spec, {}), spec.options.verify_timeout
    if not reboot.reasons(node, spec.reboots):
        after_boot.fault_within(node.root, node.run, maintenance.noted(node).before.node, seconds)
    node = machine.look(spec, {}, is_drained=True)
    node.boot_deadline = time.monotonic() + seconds
    made = planner.make(spec, node)
    try:
        carry_out_and_tidy(spec, node, made)
    except ChangeError as error:
        # The transaction has undone only its own steps, and would say that all is undone.
        raise ChangeError(describe(error.__cause__ or error)) from None
    return made


def _change_or_reserve_at_boot(
    spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], max_disruption: Disruption, approved: str
) -> NodePlan:
    """Make the change, and plan it anew with a reboot if the kernel turns out to be short of huge pages.

    Only trying shows that huge pages need a boot. The plan has warned of that reboot.
    """
    short = hugepages.found_short(machine.root)
    try:
        return _plan_and_change(spec, machine, supplies, max_disruption, approved)
    except ChangeError as error:
        if isinstance(error, UndoError) or spec.options.reboot != "needed":
            raise
        if hugepages.found_short(machine.root) == short:
            raise
    return _plan_and_change(spec, machine, supplies, Disruption.REBOOT)


def _plan_and_change(
    spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], max_disruption: Disruption, approved: str = ""
) -> NodePlan:
    node = machine.look(spec, supplies)
    made = planner.make(spec, node)
    is_unapproved = approved and made.plan.actions and review.digest(node.root, made.plan) != approved
    if made.plan.disruption > max_disruption or is_unapproved:
        fault = "is not what was approved" if is_unapproved else "disrupts more than its batch allows"
        raise ProvisionError(
            f"The node has changed since it was planned. Its change {fault}: "
            f"{'; '.join(change.line() for change in made.plan.changes())}. Plan again."
        )
    if made.plan.needs:
        return made
    if not made.plan.actions:
        recording.note_controllers_half(spec, node, made)
        return made
    if drain.is_due(node, made.plan):
        return _drain_and_change(spec, machine, node, made.plan.changes()[0])
    carry_out_and_tidy(spec, node, made)
    return made


def _go_on_after(
    remediation: NodePlan, spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], max_disruption: Disruption
) -> NodePlan:
    """Give the node time to recover, and then make the rest of the change."""

    def is_well() -> bool:
        kubelet = machine.look(spec, supplies).kubelet
        return bool(kubelet.running and not kubelet.api_fault)

    try:
        until(is_well, _SECONDS_TO_RECOVER, 2)
        rest = _plan_and_change(spec, machine, supplies, max_disruption)
    except Exception as error:
        raise ChangeError(f"{describe(error)}\nThe sysctls that are no longer wanted were reverted.") from None
    both = rest.plan._replace(
        actions=[*remediation.plan.actions, *rest.plan.actions],
        summary=remediation.plan.changes() + rest.plan.changes(),
    )
    return rest._replace(plan=both, evidence=rest.evidence if rest.evidence.lines() else remediation.evidence)


def _drain_and_change(spec: NodeSpec, machine: Machine, node: Node, line: Change) -> NodePlan:
    """Drain the node, plan anew and change it. It stays cordoned only if it may be broken, or cannot be uncordoned.

    `line` is what the first plan has said of the drain.
    """
    api = node.kubelet.connect()
    try:
        cordon.cordon(node.root, api)
        cordon.evict_all(api, spec.options.drain_timeout)
        drained = spec.after_drain()
        node = machine.look(drained, node.supplies, is_drained=True)
        made = planner.make(drained, node)
        made = made._replace(plan=made.plan._replace(summary=[line, *made.plan.changes()]))
        if not made.plan.needs:
            carry_out_and_tidy(drained, node, made)
    except UndoError as error:
        raise UndoError(f"{error}\nThe node stays cordoned until a run finds its kubelet running.") from None
    except Exception as error:
        state = "" if isinstance(error, ChangeError) else " No setting was changed."
        state += " Pods that were evicted stay where they went."
        try:
            if not maintenance_note.is_open(node.root):
                cordon.uncordon(node.root, api)
        except (ProvisionError, OSError):
            state += " The node could not be uncordoned. The next run does that."
        kind = type(error) if isinstance(error, ChangeError) else NothingKeptError
        raise kind(describe(error) + state) from None
    return made
