"""Work out what takes a change back, and write that down as a step of the change itself."""

from __future__ import annotations

from typing import Any

from ..engine.actions import Action, in_stage, unlisted, write
from ..engine.plan import Plan
from ..engine.stages import Stage
from ..host import secrets
from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..kubelet import drop_in
from ..resources import owners
from ..resources.node import Node
from ..resources.wants import Alteration, Wants
from . import planner, run_record, stored_specs
from .catalog import PARTS, NodeSpec
from .planner import NodePlan
from .run_record import Earlier, RecordedRun, RunRecord


def added_to(spec: NodeSpec, node: Node, made: NodePlan) -> Plan:
    """Return the plan with the step that writes the record. That step is kept or undone with the rest."""
    if spec.reboots or made.is_only_records:
        return made.plan
    text = run_record.text(_coming(spec, node, made))
    writing = write(node.root, run_record.FILE, text, run_record.STORE.mode)
    hidden = unlisted(writing)
    is_undoable = not all(action.is_final for action in made.plan.actions)
    placed: list[Action] = in_stage(Stage.WORKER if is_undoable else Stage.FINAL, hidden)
    return made.plan._replace(actions=[*placed, *made.plan.actions], summary=made.plan.changes())


def note_controllers_half(spec: NodeSpec, node: Node, made: NodePlan) -> None:
    """Record a run that changes only what the controller sets, such as a Node's taints.

    Otherwise a rollback would take an earlier run for the newest.
    """
    root = node.root
    halves = [name for name in spec.parts if PARTS[name].for_controller]
    if not any(_differs(name, spec, run_record.load(root)) for name in halves):
        return
    is_needed = planner.is_in_use(root) or any(any(spec.parts[name]) for name in halves)
    text = run_record.text(_coming(spec, node, made)).encode() if is_needed else None
    put(root.path(run_record.FILE), text, run_record.STORE.mode)
    remove_empty_folders(root.path(STATE_DIR))


def touched_parts(node: Node, made: NodePlan) -> list[str]:
    """Return the parts of which the plan changes something on the node."""
    future = made.plan.leaves(node.root)
    return [name for name, wants in made.wanted.items() if _is_touched(name, wants, node, future)]


def _coming(spec: NodeSpec, node: Node, made: NodePlan) -> RunRecord:
    record = run_record.load(node.root)
    # On a node that is too unwell for the whole plan, sysctls go back first. Its parts do not have their specs yet.
    asked = {} if made.is_remediation else {name: stored_specs.write(name, each) for name, each in spec.parts.items()}
    if spec.goes_back:
        return record.taken_back(spec.goes_back, asked)._replace(asked={**record.asked, **asked})
    run = _recorded_run(spec, node, made, record)
    return (record.with_run(run) if run else record)._replace(asked={**record.asked, **asked})


def _recorded_run(spec: NodeSpec, node: Node, made: NodePlan, record: RunRecord) -> RecordedRun | None:
    """Return the run's entry, or None if the change only repairs drift."""
    root, future = node.root, made.plan.leaves(node.root)
    touched = touched_parts(node, made)
    halves = [name for name in spec.parts if PARTS[name].for_controller and _differs(name, spec, record)]
    if not (halves or any(_differs(name, spec, record) for name in touched)):
        return None
    so_far = record.so_far(spec.run_id) or RecordedRun(spec.run_id, {})
    before = dict(so_far.before or {})
    staying = [*so_far.staying, *map(run_record.settings_of, halves)]
    staying += [
        each.change.without(root.secrets).line()
        for each in made.plan.actions
        if each.stage is Stage.ONE_WAY and each.change
    ]
    has_kubelet = "kubelet" in touched and "kubelet" not in before and node.kubelet.is_known
    text = root.read_optional(drop_in.path_for(node.kubelet.layout.next_flags(root))) if has_kubelet else None
    for name in touched:
        earlier = stored_specs.read(name, record.asked.get(name))
        first = stored_specs.read(name, before[name].spec) if name in before else None
        had_nothing = before[name].spec is None if name in before else not _has_anything(name, node)
        alteration = Alteration(first or earlier, spec.parts[name], made.wanted[name], node, future, bool(first))
        back = PARTS[name].taking_back(alteration)
        if name in before and had_nothing:
            continue
        if back is not None or had_nothing:
            had = before[name].secrets if name in before else secrets.recorded(root.path(STATE_DIR)).get(name, [])
            before[name] = Earlier(None if back is None else stored_specs.write(name, back), had)
        else:
            staying.append(run_record.settings_of(name))
    return RecordedRun(spec.run_id, before, text or so_far.drop_in, list(dict.fromkeys(staying)))


def _differs(name: str, spec: NodeSpec, record: RunRecord) -> bool:
    """Return whether a part is asked for something else than it last was."""
    earlier: Any = stored_specs.read(name, record.asked.get(name))
    if earlier is None:
        return any(spec.parts[name]) if PARTS[name].for_controller else True
    return stored_specs.write(name, earlier) != stored_specs.write(name, spec.parts[name])


def _is_touched(name: str, wants: Wants, node: Node, future: Root) -> bool:
    """Return whether the plan changes anything that this part has on the node, its own or with an owner."""
    if wants.own.actions or PARTS[name].is_only_labels:
        return bool(wants.own.actions)
    now, then = (owners.share_of(name, node, root, wants.installers_sysctls) for root in (node.root, future))
    return now != then


def _has_anything(name: str, node: Node) -> bool:
    part = PARTS[name]
    return part.is_installed(node.root) or (not part.is_only_labels and any(owners.share_of(name, node, node.root)))
