"""One plan for the whole node. It serves check mode, the audit and the change."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from ..api import kinds
from ..boot import effects
from ..engine import history, recovery
from ..engine.actions import Action, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan, merged
from ..engine.stages import Stage
from ..host.errors import ProvisionError, Refusals, some
from ..host.root import Root
from ..host.units import WORKER_UNIT, is_enabled
from ..labelling import preview, worker_service
from ..labelling.changes import LabelChanges
from ..proof.evidence import Evidence
from ..resources import boot_proof, kernel_arguments, kubelet_fields, owners, sysctl_files
from ..resources.kernels import Kernels
from ..resources.node import Node
from ..resources.wants import Wants
from . import (
    drain,
    formats,
    gpu_reloads,
    leftovers,
    maintenance,
    maintenance_note,
    reboot,
    run_record,
    secrecy,
    verdict,
)
from .asking import ask_parts
from .catalog import PARTS, NodeSpec
from .reboot import Reboot

_CUT_SHORT = Change("an earlier change", "cut short", "undone", "nothing else can be planned until then")
_REMEDIATION = "This node is not well. The sysctls that are no longer wanted go first, and the rest is planned then."


class NodePlan(NamedTuple):
    plan: Plan
    evidence: Evidence
    """It fills as the plan is carried out."""
    labels: LabelChanges = LabelChanges()
    restarts_kubelet: bool = False
    is_remediation: bool = False
    """It only takes sysctls back. The rest can be planned once that is done."""
    reboot: Reboot | None = None
    """With this, the plan is only shown. The node reboots, and the rest is planned anew in that boot."""
    awaits_tasks: bool = False
    """With this too, the plan is only shown. The node is made ready for the user's tasks."""
    is_only_leftovers: bool = False
    """It only removes what an interrupted run has left. Any other change does that too, with no line for it."""
    is_only_records: bool = False
    """It only removes the records of a node that has nothing else of ours."""
    wanted: Mapping[str, Wants] = {}
    """What each part wants."""


def make(spec: NodeSpec, node: Node) -> NodePlan:
    """Return the node's plan. This runs every check, and changes nothing. The caller holds the node's lock."""
    if recovery.pending(node.root):
        undoing = Action(lambda: recovery.finish(node.root, node.run), change=_CUT_SHORT)
        return NodePlan(Plan([undoing], Disruption.RESTART), Evidence())
    formats.refuse_newer(node, has_kubelet=not spec.is_only_labels)
    if spec.is_before_tasks:
        plan = maintenance.before_tasks(spec, node)
        return NodePlan(drain.before(node, plan) if drain.is_due(node, plan) else plan, Evidence(), awaits_tasks=True)
    refusals = Refusals()
    wanted = ask_parts(spec, node, refusals)
    command_line = kernel_arguments.CommandLine(node, wanted)
    needs_boot = False
    with refusals.collecting():
        needs_boot = not (node.unproven_boot and node.unproven_boot.tries_arguments) and command_line.needs_boot
    if needs_boot:
        return _with_reboot(spec, node, Reboot([reboot.Reason.NEW_ARGUMENTS], command_line))
    reasons = reboot.reasons(node, spec.reboots) if spec.reboots and not node.unproven_boot else []
    if reasons:
        return _with_reboot(spec, node, Reboot(reasons))
    try:
        return _for_all_parts(spec, node, wanted, refusals)
    except ProvisionError:
        remediation = None if node.unproven_boot else _remediation(node, wanted)
        if not remediation:
            raise
        return remediation


def is_in_use(root: Root) -> bool:
    """Return whether anything of ours is set on the node."""
    return any(part.is_installed(root) for part in PARTS.values()) or owners.is_in_use(root)


def _with_reboot(spec: NodeSpec, node: Node, due: Reboot) -> NodePlan:
    """Plan the rest on the machine as it will be after the reboot, so that what it would refuse is refused now."""
    refusals = Refusals()
    rebooting = Plan()
    with refusals.collecting():
        rebooting = reboot.plan(node, due)
    root = effects.foreseen(node.root, due.on_trial.coming) if due.on_trial else node.root
    later = Node(root, node.run, node.options, node.interpreter, node.supplies, node.is_drained)
    later.unproven_boot = None
    made = _for_all_parts(spec, later, ask_parts(spec, later, refusals), refusals, rebooting)
    return made._replace(reboot=due)


def _for_all_parts(
    spec: NodeSpec, node: Node, wanted: Mapping[str, Wants], refusals: Refusals, first: Plan | None = None
) -> NodePlan:
    evidence = node.evidence
    if spec.is_only_labels:
        refusals.raise_any()
        plan, restarts_kubelet = merged(*(wants.own for wants in wanted.values())), False
    elif spec.reboots:
        refusals.raise_any()
        plan, restarts_kubelet = _with_no_parts(spec, node), False
    else:
        plan, restarts_kubelet = owners.plan(node, wanted, refusals, evidence)
    labels, of_labels = _labels(node, plan, restarts_kubelet)
    uncordoning = Plan() if spec.is_only_labels else drain.plan_uncordon(node, ends_maintenance=spec.have_tasks_run)
    plan = merged(first or Plan(), plan, gpu_reloads.plan(node, plan, bool(spec.goes_back)), of_labels, uncordoning)
    if drain.is_due(node, plan):
        plan = drain.before(node, plan)
    elif plan.unless_drained and not spec.assumes_drained:
        raise ProvisionError(" ".join(plan.unless_drained))
    is_only_records = not plan.actions and spec.is_removal and not (is_in_use(node.root) or verdict.load(node.root))
    if is_only_records:
        # A first change that was undone has left its record.
        records = (history.FILE, run_record.FILE)
        plan = plan._replace(
            actions=[each._replace(text_diff=None).final() for path in records for each in write(node.root, path, None)]
        )
    else:
        plan = merged(plan, secrecy.plan(node.root, spec))
    if not (plan.actions or plan.needs or spec.goes_back or spec.reboots):
        clearing = leftovers.plan(spec, node)
        if clearing.actions:
            return NodePlan(merged(plan, clearing), evidence, labels, is_only_leftovers=True)
    return NodePlan(plan, evidence, labels, restarts_kubelet, is_only_records=is_only_records, wanted=wanted)


def _with_no_parts(spec: NodeSpec, node: Node) -> Plan:
    """Return what `reboot` or `maintain` does on a node that needs no reboot, or has had it."""
    if spec.have_tasks_run:
        return maintenance.after_tasks(spec, node)
    if node.unproven_boot:
        return owners.proven(node, boot_proof.plan(node, None), node.evidence)
    kernels = Kernels(node)
    return merged(
        Plan(warnings=kernels.warnings()), Plan() if maintenance_note.is_open(node.root) else kernels.settling()
    )


def _labels(node: Node, plan: Plan, restarts_kubelet: bool) -> tuple[LabelChanges, Plan]:
    """Return what becomes of the Node's labels, and what follows from that for the plan."""
    future = plan.leaves(node.root)
    changes_worker = any(action.stage is Stage.WORKER for action in plan.actions)
    if not (plan.actions and is_enabled(future, WORKER_UNIT)):
        return LabelChanges(lost=worker_service.published_labels(node.root) if changes_worker else {}), Plan()
    new_config = node.kubelet.at_next_start(future).config if restarts_kubelet else None
    labels, warnings = preview.of_change(future, new_config)
    if labels.lost and changes_worker:
        lost = some(kinds.pair(name, value) for name, value in labels.lost.items())
        warnings.append(f"The Node loses labels that pods or operators may select: {lost}")
    return labels, Plan(disruption=Disruption.LABELS if labels.lost else Disruption.NONE, warnings=warnings)


def _remediation(node: Node, wanted: Mapping[str, Wants]) -> NodePlan | None:
    """Plan only to take sysctls back, on a node that is too unwell for the whole plan. One of them may be why."""
    kubelet = node.kubelet
    # The owner of the kubelet's fields works out that part's sysctls, and it may be what has refused.
    others = {name: wants for name, wants in wanted.items() if name != kubelet_fields.USERS_PART}
    taking_back = sysctl_files.taking_back(node.root, sysctl_files.of_parts(node.root, others))
    if not (
        taking_back.actions
        and kubelet.has_joined
        and (kubelet.api_fault or not kubelet.running or node.is_containerd_down)
    ):
        return None
    evidence = Evidence()
    plan = merged(owners.proven(node, taking_back, evidence), Plan(warnings=[_REMEDIATION]))
    return NodePlan(plan, evidence, is_remediation=True, wanted=wanted)
