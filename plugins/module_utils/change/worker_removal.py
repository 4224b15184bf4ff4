"""The steps that stop the worker and take back what it published."""

from __future__ import annotations

import contextlib
from functools import partial

from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.files import FileChange, diff
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..kubelet import layout
from ..labels import options
from ..worker import metrics, service, state
from ..worker.prune import Pruned, prune
from .transaction import Plan, Step, enable, nothing, state_diff
from .worker import files, lines

_NOTHING = Pruned({}, [], False)


def plan_prune(root: Root, systemd: Systemd) -> Plan:
    """The worker stays installed, but off: it would put its labels back."""
    plan = _stopping_and_pruning(root, systemd)
    return plan._replace(steps=plan.steps + enable(root, service.UNIT, False))


def plan_absent(root: Root, systemd: Systemd) -> Plan:
    leftovers = [FileChange.plan(root.path(f"{STATE_DIR}/{name}"), None) for name in (state.FILE, metrics.FILE)]
    removal = files(root, systemd, None, None, None)
    if not (removal or any(change.changed for change in leftovers) or not systemd.is_stopped(service.UNIT)):
        return Plan([], [], [])
    plan = _stopping_and_pruning(root, systemd)
    # A worker that still runs may write these after this plan is made.
    return plan._replace(steps=plan.steps + removal + [Step(change.apply, change.revert) for change in leftovers])


def _stopping_and_pruning(root: Root, systemd: Systemd) -> Plan:
    steps = []
    if not systemd.is_stopped(service.UNIT):
        stop, start = partial(systemd.stop, service.UNIT), partial(systemd.start, service.UNIT)
        steps.append(Step(stop, start, state_diff(service.UNIT, "running", "stopped")))
    going = _prune(root, dry_run=True)
    if steps or going.changed:
        shown = "".join(f"{name}\n" for name in going.objects) + lines(going.labels)
        steps.append(Step(partial(_prune, root), nothing, diff("labels on the Node", shown, "") if shown else None))
    return Plan(steps, [], [], {"labels_lost": going.labels, "labels_gained": {}}, bool(steps))


def _prune(root: Root, dry_run: bool = False) -> Pruned:
    state_dir, namespaces = root.path(STATE_DIR), []
    try:
        credentials = layout.kubeconfig(root)
    except ProvisionError:
        return _NOTHING  # The node has left its cluster, or never joined one.
    with contextlib.suppress(ProvisionError):
        chosen = options.installed(root).service
        namespaces = [chosen.namespace] if chosen.publish == "nodefeature" else []
    try:
        return prune(NodeApi(credentials), state_dir, namespaces, dry_run)
    except ProvisionError as error:
        if state.load(state_dir).labels:
            raise ProvisionError(
                f"The worker's labels cannot be removed from the Node. {error} Mend that, and run again."
            ) from None
        return _NOTHING
