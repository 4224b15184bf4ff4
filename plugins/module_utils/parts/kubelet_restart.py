"""The kubelet's restart, which any part may ask for."""

from __future__ import annotations

from functools import partial

from ..engine.actions import Command, command, restart
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan, Restart
from ..host.root import Root
from ..kubelet import checks, drop_in
from ..kubelet.outlook import Next
from ..kubelet.verify import Demands, Verifier
from ..kubelet.workloads import Workloads
from .node import Node

SERVICE = "the kubelet's restart"
NOT_RUNNING = "it is not running"


def request(node: Node, reason: str) -> Restart:
    return Restart(SERVICE, reason, partial(_plan, node))


def _plan(node: Node, future: Root, reasons: str) -> Plan:
    kubelet = node.kubelet
    options = kubelet.options
    coming = Next(future, kubelet.layout)
    if kubelet.running:
        kubelet.running.check_no_foreign_edits(coming, kubelet.our_fields)
    ours = drop_in.settings_at(future, drop_in.path_for(coming.flags))
    demands = Demands(options.verify_timeout, not options.allow_pod_loss, options.verify_kubeconfig, ours)
    verifier = Verifier(node.root, node.systemd, kubelet.layout, demands)
    present = kubelet.running.start.config if kubelet.running else coming.config
    stale = checks.stale_checkpoints(present, coming.config, coming.flags)
    risks = verifier.workloads.endangered(coming.config.get("maxPods")) if verifier.workloads else []
    refusals = _undrained(verifier.workloads, stale)
    if not options.allow_pod_loss:
        refusals += [f"{risk} Mend that, drain the node, or set kubelet_allow_pod_loss to true." for risk in risks]
    unit = kubelet.layout.unit
    commands = _commands(unit, [node.root.path(path) for path in stale])
    change = Change(unit, "running" if kubelet.running else "down", "restarted", reasons)
    return Plan(
        [restart(node.run, commands, verifier.watching, change)],
        disruption=Disruption.DRAIN if stale or refusals else Disruption.RESTART,
        warnings=risks if options.allow_pod_loss else [],
        unless_drained=refusals,
        proven=[verifier.checks(coming.config)],
    )


def _commands(unit: str, checkpoints: list[str]) -> list[Command]:
    clearing = [command("systemctl", "stop", unit), command("rm", "-f", *checkpoints)]
    return [
        *(clearing if checkpoints else []),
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
        f"Run `kubectl drain --ignore-daemonsets {name}`, run again, and uncordon it. We then remove "
        f"{' and '.join(stale)} while the kubelet is stopped. kubelet_before_restart can drain for you."
    ]
