"""The two steps of the module `_node`: planning a node, and changing it."""

from __future__ import annotations

import hashlib
from typing import Any, Callable, Mapping

from ..engine.plan import Disruption
from ..host import lock, proc
from ..host.errors import ChangeError, describe
from ..host.root import Root
from ..kubelet import layout
from ..kubelet.view import Kubelet
from ..nfd.labels.collector import collect
from ..nfd.worker.config import config_file
from ..proof import standing
from ..proof.standing import Standing
from ..resources.kubelet_fields import DROP_IN
from . import facts, hooks, planner, review, secrecy, turn, way_back
from .answer import Answer
from .catalog import NodeSpec
from .converge import converge
from .machine import Machine
from .planner import NodePlan


def plan(request: NodeSpec, machine: Machine, tells_standing: bool = False) -> tuple[Answer, Kubelet]:
    """Plan the node's change, and return the answer along with what was seen of the kubelet.

    A node whose change goes in batches always tells its standing.
    """
    root = machine.root
    with lock.planning(root):
        spec, supplies, record = _resolved(request, root, {})
        node = machine.look(spec, supplies)
        made = planner.make(spec, node)
    found = node.kubelet.found
    is_owed = hooks.is_owed(root)
    answer = _answer_to(made, spec, machine)._replace(
        for_controller=spec.for_controller(made.plan.leaves(root)),
        machine=_identity(root),
        is_control_plane=bool(found and found.is_control_plane(root)),
        node_name=layout.node_name(root) if made.plan.actions or is_owed else None,
        # A node whose kubelet is down is not ready for the hook, which most often uncordons it.
        owes_hook=is_owed and bool(found and found.process),
        reboot_reasons=made.reboot.reasons if made.reboot else (),
        verifies_boot=bool(node.arrival),
        seal=review.seal(root, spec),
        digest=review.digest(root, made.plan),
    )
    # The controller's half may yet make it one that goes in batches.
    may_go_in_batches = answer.disruption.needs_batches or (
        spec.parts.get("node_admin") and any(spec.parts["node_admin"])
    )
    if tells_standing or may_go_in_batches:
        answer = answer._replace(standing=standing.of_kubelet(node.kubelet)._replace(ready_pods=()))
    warnings = way_back.warnings(request, record, answer.changes) if request.goes_back else []
    return answer.followed_by(Answer(warnings=warnings)), node.kubelet


def change(
    request: NodeSpec,
    machine: Machine,
    supplies: Mapping[str, str],
    most: Disruption,
    approved: str = "",
    has_rebooted: bool = False,
) -> Answer:
    spec, supplies, dummy = _resolved(request, machine.root, supplies)
    boot = proc.boot_id(machine.root)
    made = converge(spec, machine, supplies, most, approved, has_rebooted)
    answer = _answer_to(made, spec, machine)
    if made.reboot and not made.plan.needs:
        return answer._replace(ends_boot=boot)
    try:
        changed_at = way_back.load(machine.root).time if answer.changed else ""
        return answer._replace(for_controller=spec.for_controller(machine.root), changed_at=changed_at)
    except Exception as error:
        if answer.changed and not answer.needs:
            raise ChangeError(f"{describe(error)} The change on the node itself is kept.") from None
        raise


def watched(change: Callable[[], Answer], machine: Machine, seconds: float, before: Standing | None = None) -> Answer:
    """Make the change, and wait until a node that was well is so again. `before` is given after a reboot."""
    before = before or turn.standing_within(machine.root, machine.run, 0)._replace(labels={})
    answer = change()._replace(standing=before)
    if not before.is_well or answer.needs or answer.ends_boot:
        return answer
    return answer._replace(unwell=turn.standing_within(machine.root, machine.run, seconds, before.ready_pods).fault)


def _resolved(
    request: NodeSpec, root: Root, supplies: Mapping[str, str]
) -> tuple[NodeSpec, Mapping[str, str], way_back.Record]:
    """Return the spec, the supplies and the record of the way back for a request.

    If the request is to go back, what the node had before takes its place.
    """
    if not request.goes_back:
        return request, supplies, way_back.Record()
    record = way_back.load(root)
    return way_back.spec_for(request, record), {DROP_IN: record.drop_in, **supplies}, record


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
