"""The two steps of the module `_node`: planning a node, and changing it."""

from __future__ import annotations

import hashlib
from typing import Any, Mapping

from ..engine import history
from ..engine.plan import Disruption
from ..host import lock, proc, rollout_lock
from ..host.errors import ChangeError, ProvisionError, describe
from ..host.root import Root
from ..kubelet import layout
from ..kubelet.view import Kubelet
from ..nfd.labels.collector import collect
from ..nfd.worker.config import config_file
from ..proof import etcd, node_status
from ..resources.kubelet_fields import DROP_IN
from . import facts, hooks, maintenance_note, planner, recording, review, rollback, secrecy, settings, verdict
from .answer import Answer
from .catalog import PARTS, NodeSpec
from .converge import converge
from .machine import Machine
from .planner import NodePlan
from .reboot import Reason
from .rollback import Rollback


def plan(
    request: NodeSpec, machine: Machine, tells_status: bool = False, needs_lease: bool = False
) -> tuple[Answer, Kubelet | None]:
    """Plan the node's change, and return the answer along with what was seen of the kubelet.

    A node whose change goes in batches always tells its status, and so does one that owes a verdict. With
    `needs_lease`, so does one with any change, since its Node shows which cluster is to have the Lease.
    """
    root = machine.root
    with lock.planning(root):
        back = rollback.of(request, root) if request.goes_back else Rollback(request)
        spec, runs, owed = back.spec, rollback.runs_of(root), verdict.load(root)
        node = machine.look(spec, {DROP_IN: back.drop_in} if request.goes_back else {})
        try:
            made = planner.make(spec, node)
            answer = _answer_to(made, spec, machine)
        except ProvisionError as error:
            if not (request.goes_back and spec.parts):
                raise
            refusal = f"{error}\n{rollback.about_earlier_values(spec)}"
            return Answer(runs=runs, refusal=refusal).without(root.secrets), None
    found = node.kubelet.found
    owes_hook = hooks.is_owed(root)
    reasons = made.reboot.reasons if made.reboot else ()
    touched = recording.touched_parts(node, made) if made.plan.actions else []
    on_controller = [name for name in spec.parts if PARTS[name].for_controller]
    answer = answer._replace(
        for_controller=spec.for_controller(made.plan.leaves(root)),
        machine=_identity(root),
        is_control_plane=bool(found and found.is_control_plane(root)) or etcd.has_unit(root),
        node_name=layout.node_name(root) if made.plan.actions or owes_hook or owed else None,
        # A node whose kubelet is down is not ready for the hook, which most often uncordons it.
        owes_hook=owes_hook and bool(found and found.process),
        owed=owed,
        unfinished=rollout_lock.unfinished_run(root) if request.goes_back or request.reboots else None,
        runs=runs,
        obstacle=back.obstacle,
        altered={} if request.goes_back else settings.altered(spec, root, [*touched, *on_controller]),
        has_no_need_to_reboot=Reason.ASKED in reasons,
        owes_reboot=Reason.OWED in reasons,
        verifies_boot=bool(node.unproven_boot),
        is_in_maintenance=bool(request.tasks) and maintenance_note.is_open(root),
        finished_runs=history.finished_runs(root) if request.tasks else (),
        fingerprint=review.fingerprint(root, request._replace(goes_back=spec.goes_back)),
        fingerprint_of_0_3=review.fingerprint_of_0_3(root, request),
        digest=review.digest(root, made.plan),
    )
    # The controller's half may yet make it one that goes in batches.
    may_go_in_batches = answer.disruption.needs_batches or (
        spec.parts.get("node_admin") and any(spec.parts["node_admin"])
    )
    if tells_status or may_go_in_batches or owed or (needs_lease and answer.changed):
        now = node_status.of_kubelet(node.kubelet, owed.ready_pods if owed else ())
        answer = answer._replace(status=now._replace(ready_pods=()))
    return answer.followed_by(Answer(warnings=back.warnings).without(root.secrets)), node.kubelet


def change(
    request: NodeSpec,
    machine: Machine,
    supplies: Mapping[str, str],
    max_disruption: Disruption,
    approved: str = "",
    has_rebooted: bool = False,
) -> Answer:
    spec = request
    if request.goes_back:
        back = rollback.of(request, machine.root)
        if back.obstacle:
            raise ProvisionError(back.obstacle)
        spec, supplies = back.spec, {DROP_IN: back.drop_in, **supplies}
    boot = proc.boot_id(machine.root)
    try:
        made = converge(spec, machine, supplies, max_disruption, approved, has_rebooted)
    except ProvisionError as error:
        if request.goes_back:
            error.args = (f"{error}\n{rollback.about_earlier_values(spec)}",)
        raise
    answer = _answer_to(made, spec, machine)
    if made.reboot and not made.plan.needs:
        return answer._replace(ends_boot=boot)
    if made.awaits_tasks:
        return answer._replace(awaits_tasks=True)
    try:
        return answer._replace(for_controller=spec.for_controller(machine.root))
    except Exception as error:
        if answer.changed and not answer.needs:
            raise ChangeError(f"{describe(error)} The change on the node itself is kept.") from None
        raise


def with_facts(answer: Answer, machine: Machine, seen: Kubelet | None, may_note: bool) -> dict[str, Any]:
    """Return the module's result. Facts that cannot be found must not make a change that was kept look failed."""
    secrets = machine.root.secrets
    try:
        report = collect(machine.root, config_file.installed(machine.root).labels)
        kubelet, warnings = facts.gather(machine.root, machine.run, seen, may_note)
    except Exception as error:
        warning = f"The facts cannot be gathered. {describe(error)}"
        return {"answer": answer.followed_by(Answer(warnings=[warning]).without(secrets)).to_json()}
    return {
        "answer": answer.followed_by(Answer(warnings=[*report.warnings, *warnings]).without(secrets)).to_json(),
        "ansible_facts": {"node_features": report.facts(), "kubelet": kubelet},
    }


def _identity(root: Root) -> str:
    """Return a digest that tells this machine from any other, or an empty text if it has no boot_id.

    It takes both ids: cloned machines share a machine-id, and containers may share a boot_id.
    """
    boot = proc.boot_id(root)
    return boot and hashlib.sha256(f"{boot} {root.read_optional('/etc/machine-id')}".encode()).hexdigest()[:32]


def _answer_to(made: NodePlan, spec: NodeSpec, machine: Machine) -> Answer:
    return Answer(
        changed=bool(made.plan.actions),
        changes=made.plan.changes(),
        labels=made.labels,
        disruption=made.plan.disruption,
        restarts_kubelet=made.restarts_kubelet,
        waits=bool(made.plan.waits),
        needs=secrecy.without_known_values(machine.root, dict(made.plan.needs), spec),
        proven=made.evidence.lines(),
        warnings=[*made.plan.warnings, *made.evidence.warnings],
        diff=[*made.plan.diffs(), *made.labels.diffs()],
    ).without(machine.root.secrets)
