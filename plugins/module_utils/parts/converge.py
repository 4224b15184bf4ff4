"""Bring a node to its spec: plan it, carry the plan out under the lock, and clear up."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Mapping, NamedTuple

from ..api.node import NodeApi
from ..engine import history, recovery
from ..engine.actions import Action, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.transaction import carry_out
from ..host.commands import Runner
from ..host.errors import ChangeError, ProvisionError, UndoError
from ..host.files import put, remove_empty_folders
from ..host.lock import changing
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..host.units import UNIT_DIR, WORKER_UNIT
from ..kubelet import layout, started
from ..kubelet.drain import cordon, evict_all, uncordon
from ..kubelet.starting import RUNTIME_UNIT
from . import catalog, drain
from .catalog import NodeSpec
from .node import Kubelet, Node

_CUT_SHORT = Change("an earlier change", "cut short", "undone", "nothing else can be planned until then")


class Machine(NamedTuple):
    root: Root
    run: Runner
    interpreter: str

    def look(self, spec: NodeSpec, supplies: Mapping[str, str]) -> Node:
        settings = spec.parts["kubelet"].settings if "kubelet" in spec.parts else None
        kubelet = Kubelet(self.root, self.run, spec.kubelet_options, settings)
        return Node(self.root, self.run, kubelet, self.interpreter, supplies)

    @classmethod
    def here(cls, run: Runner) -> Machine:
        return cls(Root().live(run), run, _lasting_name(sys.executable))


def preview(spec: NodeSpec, node: Node) -> Plan:
    if recovery.pending(node.root):
        undoing = Action(lambda: recovery.finish(node.root, node.run), change=_CUT_SHORT)
        return Plan([undoing], disruption=Disruption.RESTART)
    plan = catalog.plan(spec, node)
    is_removal = "kubelet" in spec.parts and spec.parts["kubelet"].is_absent
    if is_removal and not plan.actions and not _is_in_use(node.root):
        # A first change that was undone has left its record.
        return plan._replace(actions=[action.final() for action in write(node.root, history.FILE, None)])
    return plan


def converge(spec: NodeSpec, machine: Machine, supplies: Mapping[str, str], most: Disruption) -> Plan:
    """Return the plan that was carried out. If it has `needs`, it was not, and the controller has to call again."""
    with changing(machine.root):
        recovery.finish(machine.root, machine.run)
        node = machine.look(spec, supplies)
        plan = preview(spec, node)
        if plan.disruption > most:
            raise ProvisionError(
                "The node has changed since it was planned, and would now be disrupted more than the rollout allows "
                f"for: {'; '.join(change.line() for change in plan.changes())}. Run again."
            )
        if plan.needs:
            return plan
        if drain.is_due(node, plan):
            plan = _carry_out_drained(spec, machine, node)
        elif plan.actions:
            _carry_out_and_tidy(spec, node, plan)
    for wait in plan.waits:
        wait()
    return plan


def _carry_out_drained(spec: NodeSpec, machine: Machine, node: Node) -> Plan:
    """The node stays cordoned only if it may be broken."""
    api = NodeApi(node.kubelet.layout.kubeconfig(node.root))
    try:
        cordon(node.root, api)
        evict_all(api, spec.kubelet_options.drain_timeout)
        drained = spec._replace(kubelet_options=spec.kubelet_options._replace(drain="never"), assumes_drained=False)
        node = machine.look(drained, node.supplies)
        plan = preview(drained, node)
        plan = plan._replace(summary=[drain.DRAINED, *plan.changes()])
        _carry_out_and_tidy(drained, node, plan)
    except UndoError as error:
        raise UndoError(f"{error}\nThe node stays cordoned until a run finds its kubelet running.") from None
    except (ProvisionError, OSError) as error:
        uncordon(node.root, api)
        kept = "" if isinstance(error, ChangeError) else " No setting was changed."
        raise ChangeError(f"{error}{kept} Pods that were evicted stay where they went.") from None
    return plan


def _carry_out_and_tidy(spec: NodeSpec, node: Node, plan: Plan) -> None:
    forgets = False
    try:
        carry_out(node.root, node.run, plan, [*node.kubelet.units, RUNTIME_UNIT, WORKER_UNIT])
        # A kubelet variable that is merely left out may be a slip, and then the history is what tells of it.
        forgets = "kubelet" not in spec.parts or spec.parts["kubelet"].is_absent
    finally:
        # When in doubt, an empty folder may stay.
        with contextlib.suppress(ProvisionError, OSError):
            _tidy(node.root, plan, forgets)


def _tidy(root: Root, plan: Plan, forgets_history: bool) -> None:
    touched = {os.path.dirname(path) for action in plan.actions for path in action.leaves}
    folders = [folder for folder in sorted(touched) if _is_our_folder(folder)] + [CONFIG_DIR]
    if not _is_in_use(root):
        put(root.path(f"{STATE_DIR}/{started.RECORD}"), None)
        if forgets_history:
            put(root.path(history.FILE), None)
        folders.append(STATE_DIR)
    # A kubelet does not start without the folder that its flag names, even an empty one.
    found = layout.find(root)
    kubelet_folder = os.path.normpath(found.next_flags(root).get("config-dir", "") if found else "")
    remove_empty_folders(*(root.path(folder) for folder in folders if folder != kubelet_folder))


def _is_our_folder(folder: str) -> bool:
    parent = os.path.dirname(folder)
    is_for_systemd = parent in (UNIT_DIR, os.path.dirname(UNIT_DIR)) and folder.endswith(".d")
    return parent == CONFIG_DIR or is_for_systemd


def _is_in_use(root: Root) -> bool:
    return any(part.is_installed(root) for part in catalog.PARTS.values())


def _lasting_name(interpreter: str) -> str:
    """An upgrade of the system replaces python3.11, and keeps python3."""
    general = os.path.join(os.path.dirname(interpreter), "python3")
    return general if os.path.exists(general) and os.path.samefile(general, interpreter) else interpreter
