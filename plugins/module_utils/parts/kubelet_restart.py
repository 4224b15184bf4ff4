"""The kubelet's restart, which any part may ask for."""

from __future__ import annotations

from functools import partial

from ..engine.actions import Action, Command, command, restart
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan, Restart
from ..host.root import STATE_DIR, Root
from ..kubelet import canary, checkpoints, drop_in, rancher, started
from ..kubelet.outlook import Next
from ..kubelet.verify import Before, Demands, Verifier
from ..kubelet.workloads import Workloads
from ..tuning import hugepages
from . import kubelet_sizing
from .node import Node

SERVICE = "the kubelet's restart"
NOT_RUNNING = "it is not running"


def request(node: Node, reason: str) -> Restart:
    return Restart(SERVICE, reason, partial(_plan, node))


def noting_the_running_kubelet(node: Node, actions: list[Action]) -> list[Action]:
    """Put this before writes to the kubelet's files, which hide what the running kubelet read."""
    return [*note_of_the_running_kubelet(node), *actions] if actions else []


def note_of_the_running_kubelet(node: Node) -> list[Action]:
    running = node.kubelet.running
    if not (running and running.start.certain):
        return []
    return [Action(partial(started.note, node.root.path(STATE_DIR), running.start))]


def stale_checkpoints(node: Node, coming: Next) -> dict[str, str]:
    running = node.kubelet.running
    if running:
        moves_pages = hugepages.counts(node.root) != hugepages.counts(coming.root)
        return checkpoints.stale(running.start.config, coming.config, coming.flags, moves_pages)
    return checkpoints.stale_while_down(node.root, coming.config, coming.flags, node.kubelet.last_words)


def _plan(node: Node, future: Root, reasons: str) -> Plan:
    kubelet = node.kubelet
    options = kubelet.options
    running = kubelet.running
    coming = Next(future, kubelet.layout)
    _check_no_foreign_edits(node, coming)
    ours = drop_in.settings_at(future, drop_in.path_for(coming.flags))
    pod_test = kubelet.pod_test(coming.config)
    demands = Demands(options.verify_timeout, not options.allow_pod_loss, pod_test, options.verify_kubeconfig, ours)
    before = Before(kubelet.layout, running.config if running else None, kubelet.workloads)
    verifier = Verifier(node.root, node.systemd, before, demands)
    stale = stale_checkpoints(node, coming)
    risks = kubelet.workloads.endangered(coming.config.get("maxPods")) if kubelet.workloads else []
    sizing = kubelet_sizing.compare(node, coming)
    risks += sizing.risks
    # A kubelet that is down cannot end pods, so it cannot be drained first.
    refusals = _undrained(kubelet.workloads, stale) if running else []
    if not options.allow_pod_loss:
        refusals += [f"{risk} Mend that, drain the node, or set kubelet_allow_pod_loss to true." for risk in risks]
    warnings = risks if options.allow_pod_loss else []
    if stale and not running:
        warnings.append(f"{' and '.join(stale)} will be removed. Recreate any pod that had CPUs or memory of its own.")
    unit = kubelet.layout.unit
    commands = _commands(unit, [node.root.path(path) for path in stale])
    change = Change(unit, "running" if running else "down", "restarted", reasons)
    action = restart(node.run, commands, verifier.watching, change)
    manifests = sorted({canary.manifest_path(each or {}) or "" for each in (before.settings, coming.config)} - {""})
    clearing = [command("rm", "-f", node.root.path(path), may_fail=True) for path in manifests]
    return Plan(
        [action._replace(undo=[*clearing, *action.undo])],
        disruption=Disruption.DRAIN if running and (stale or refusals) else Disruption.RESTART,
        summary=[*sizing.changes, change],
        warnings=[*warnings, *sizing.warnings],
        unless_drained=refusals,
        reports=[lambda: verifier.report],
    )


def _check_no_foreign_edits(node: Node, coming: Next) -> None:
    layout = node.kubelet.layout
    running = node.kubelet.running
    if layout.is_rancher:
        rancher.check_settings(node.root, layout.name, layout.unit, _start_of_service(node) if running else None)
    if running:
        running.check_no_foreign_edits(coming, node.kubelet.our_fields)


def _start_of_service(node: Node) -> float | None:
    """The kubelet of RKE2 may be younger than the service, which alone reads the settings."""
    moment = node.systemd.started_at(node.kubelet.layout.unit)
    return moment and moment + started.CLOCK_SLACK


def _commands(unit: str, stale: list[str]) -> list[Command]:
    clearing = [command("systemctl", "stop", unit), command("rm", "-f", *stale)]
    return [
        *(clearing if stale else []),
        # A crash loop may have used up the unit's start limit.
        command("systemctl", "reset-failed", unit, may_fail=True),
        command("systemctl", "restart", "--no-block", unit),
    ]


def _undrained(workloads: Workloads | None, stale: dict[str, str]) -> list[str]:
    if not (stale and workloads and workloads.not_drained()):
        return []
    name = workloads.node["metadata"]["name"]
    return [
        f"A change of {' and '.join(stale.values())} needs a drained node, but {workloads.not_drained()}. "
        f"Set kubenode_drain to needed. Or run `kubectl drain --ignore-daemonsets {name}`, run again, and uncordon it. "
        f"We then remove {' and '.join(stale)} while the kubelet is stopped."
    ]
