"""Bring a node to its spec: plan it, carry the plan out under the lock, and clear up."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Mapping, NamedTuple

from ..boot import record, trial
from ..boot.record import Record
from ..engine import history, recovery
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.transaction import carry_out
from ..host import lock, rollout_lock
from ..host.commands import Runner
from ..host.errors import ChangeError, ProvisionError, UndoError, describe
from ..host.files import put, remove_empty_folders
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..host.units import UNIT_DIR, WORKER_UNIT
from ..host.waiting import until
from ..kubelet import layout, started
from ..kubelet.starting import RUNTIME_UNIT
from ..proof import after_boot
from ..proof.evidence import Evidence
from ..resources.node import Node
from ..tuning import hugepages
from . import cordon, drain, planner, reboot, review, secrecy, way_back
from .catalog import NodeSpec
from .planner import NodePlan
from .reboot import Reboot

# systemd restarts the runtime and the kubelet some seconds apart.
_SECONDS_TO_RECOVER = 60


class Machine(NamedTuple):
    root: Root
    run: Runner
    interpreter: str

    def look(self, spec: NodeSpec, supplies: Mapping[str, str], is_drained: bool = False) -> Node:
        secrecy.learn(self.root, spec)
        return Node(self.root, self.run, spec.options, self.interpreter, supplies, is_drained)

    @classmethod
    def here(cls, run: Runner) -> Machine:
        return cls(Root().live(run), run, _lasting_name(sys.executable))


def converge(
    spec: NodeSpec,
    machine: Machine,
    supplies: Mapping[str, str],
    most: Disruption,
    approved: str = "",
    has_rebooted: bool = False,
) -> NodePlan:
    """Return the plan that was carried out. If it has `needs` or a `reboot`, the controller has to call again.

    `approved` is the digest of the only lines that the plan may have. `has_rebooted` marks the call after a reboot.
    """
    with lock.changing(machine.root):
        recovery.finish(machine.root, machine.run)
        arrival = record.of_this_boot(machine.root)
        if not arrival and machine.root.exists(record.FOLDER):
            trial.clear_up(machine.root, machine.run)
        if arrival and not spec.is_only_labels:
            made = _go_on_after_boot(spec, machine, supplies, arrival)
        elif has_rebooted:
            raise _failed_trial(spec, machine)
        else:
            made = _change_or_reserve_at_boot(spec, machine, supplies, most, approved)
        if made.is_first_aid and not approved:
            made = _go_on_after(made, spec, machine, supplies, most)
        rollout_lock.renew(machine.root)
    try:
        for wait in () if made.plan.needs or made.reboot else made.plan.waits:
            wait()
    except Exception as error:
        raise ChangeError(describe(error)) from None
    return made


def _change_or_reserve_at_boot(
    spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption, approved: str
) -> NodePlan:
    """Only trying shows that huge pages need a boot. The plan has warned of that reboot."""
    short = hugepages.found_short(machine.root)
    try:
        return _plan_and_change(spec, machine, supplies, most, approved)
    except ChangeError as error:
        if isinstance(error, UndoError) or spec.options.reboot != "needed":
            raise
        if hugepages.found_short(machine.root) == short:
            raise
    return _plan_and_change(spec, machine, supplies, Disruption.REBOOT)


def _go_on_after_boot(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], arrival: Record) -> NodePlan:
    """Prove the boot and make the rest of the change, in one transaction. A trial that fails reboots the node again."""
    root = machine.root
    try:
        # A kubelet that stays down may be waiting for the rest of the change.
        after_boot.fault_within(root, machine.run, arrival.node, spec.options.reboot_timeout)
        node = machine.look(spec.after_drain(), supplies, is_drained=True)
        made = planner.make(spec.after_drain(), node)
        if not made.plan.needs:
            _carry_out_and_tidy(spec, node, made)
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


def _failed_trial(spec: NodeSpec, machine: Machine) -> ChangeError:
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


def _plan_and_change(
    spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption, approved: str = ""
) -> NodePlan:
    node = machine.look(spec, supplies)
    made = planner.make(spec, node)
    is_unapproved = approved and made.plan.actions and review.digest(node.root, made.plan) != approved
    if made.plan.disruption > most or is_unapproved:
        fault = "is not what was approved" if is_unapproved else "needs more care than its turn in the rollout gives"
        raise ProvisionError(
            f"The node has changed since it was planned. Its change {fault}: "
            f"{'; '.join(change.line() for change in made.plan.changes())}. Plan again."
        )
    if made.plan.needs or not made.plan.actions:
        return made
    if drain.is_due(node, made.plan):
        return _drain_and_change(spec, machine, node, made.plan.changes()[0])
    _carry_out_and_tidy(spec, node, made)
    return made


def _go_on_after(
    first_aid: NodePlan, spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption
) -> NodePlan:
    """Give the node time to recover, and then make the rest of the change."""

    def is_well() -> bool:
        kubelet = machine.look(spec, supplies).kubelet
        return bool(kubelet.running and not kubelet.api_fault)

    try:
        until(is_well, _SECONDS_TO_RECOVER, 2)
        rest = _plan_and_change(spec, machine, supplies, most)
    except Exception as error:
        raise ChangeError(f"{describe(error)}\nThe sysctls that are no longer wanted were taken back.") from None
    both = rest.plan._replace(
        actions=[*first_aid.plan.actions, *rest.plan.actions], summary=first_aid.plan.changes() + rest.plan.changes()
    )
    return rest._replace(plan=both, evidence=rest.evidence if rest.evidence.lines() else first_aid.evidence)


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
            _carry_out_and_tidy(drained, node, made)
    except UndoError as error:
        raise UndoError(f"{error}\nThe node stays cordoned until a run finds its kubelet running.") from None
    except Exception as error:
        state = "" if isinstance(error, ChangeError) else " No setting was changed."
        state += " Pods that were evicted stay where they went."
        try:
            cordon.uncordon(node.root, api)
        except (ProvisionError, OSError):
            state += " The node could not be uncordoned. The next run does that."
        raise ChangeError(describe(error) + state) from None
    return made


def _carry_out_and_tidy(spec: NodeSpec, node: Node, made: NodePlan) -> None:
    before_units = [*node.kubelet.units, RUNTIME_UNIT, WORKER_UNIT, trial.END_UNIT]
    if made.reboot:
        reboot.begin(node, made.reboot, made.plan.changes(), before_units)
        return
    forgets_history = False
    recorded = made.plan._replace(summary=made.plan.changes() + made.labels.changes())
    back = way_back.coming(spec, node, made.plan.changes())
    try:
        carry_out(node.root, node.run, recorded, before_units)
        way_back.save(node.root, back)
        # Keep the history unless the user asked for removal. A variable that is merely left out may be a slip.
        forgets_history = "kubelet" not in spec.parts or spec.is_removal
    finally:
        # When in doubt, an empty folder may stay.
        with contextlib.suppress(Exception):
            _tidy(node.root, made.plan, forgets_history)


def _tidy(root: Root, plan: Plan, forgets_history: bool) -> None:
    touched = {os.path.dirname(path) for action in plan.actions for path in action.leaves}
    folders = [folder for folder in sorted(touched) if _is_our_folder(folder)] + [CONFIG_DIR]
    if not planner.is_in_use(root):
        started.STORE.save(root.path(STATE_DIR), None)
        if forgets_history:
            put(root.path(history.FILE), None)
            way_back.save(root, None)
        folders.append(STATE_DIR)
    # A kubelet does not start without the folder that its flag names, even an empty one.
    found = layout.find(root)
    kubelet_folder = os.path.normpath(found.next_flags(root).get("config-dir", "") if found else "")
    remove_empty_folders(*(root.path(folder) for folder in folders if folder != kubelet_folder))


def _is_our_folder(folder: str) -> bool:
    parent = os.path.dirname(folder)
    is_for_systemd = parent in (UNIT_DIR, os.path.dirname(UNIT_DIR)) and folder.endswith(".d")
    return parent == CONFIG_DIR or is_for_systemd


def _lasting_name(interpreter: str) -> str:
    """Return the name of this Python that outlasts an upgrade of the system: python3, and not python3.11."""
    general = os.path.join(os.path.dirname(interpreter), "python3")
    return general if os.path.exists(general) and os.path.samefile(general, interpreter) else interpreter
