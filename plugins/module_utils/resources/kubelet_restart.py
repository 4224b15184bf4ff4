"""The owner of the kubelet's restart. However many reasons there are, it restarts once."""

from __future__ import annotations

from functools import partial
from typing import Collection, Sequence

from ..checks import sizing
from ..engine.actions import Action, command, restart, restart_commands
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host import page_pool
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import checkpoints, drop_in, rancher, started
from ..kubelet.setup import Setup
from ..proof.evidence import Evidence
from ..proof.kubelet_health import Verifier
from .node import Node

NOT_RUNNING = "it is not running"


def noting_the_running_kubelet(node: Node) -> list[Action]:
    """Return an action that records what the running kubelet read. Put it before writes that would hide that."""
    start = node.kubelet.start
    return [Action(partial(started.note, node.root.path(STATE_DIR), start))] if start and start.certain else []


def stale_checkpoints(node: Node, coming: Setup) -> dict[str, str]:
    """Map each checkpoint that the next kubelet would reject to the setting that is why."""
    running = node.kubelet.running
    if running:
        moves_pages = page_pool.counts(node.root) != page_pool.counts(coming.root)
        return checkpoints.stale(running.config, coming.config, coming.flags, moves_pages)
    return checkpoints.stale_while_down(node.root, coming.config, coming.flags, node.kubelet.last_words)


def plan(node: Node, future: Root, reasons: Sequence[str], our_fields: Collection[str], evidence: Evidence) -> Plan:
    """Plan the kubelet's restart on the machine at `future`. `our_fields` are those that this run answers for."""
    kubelet = node.kubelet
    options = node.options
    coming = kubelet.at_next_start(future)
    _check_no_foreign_edits(node, coming, our_fields)
    if kubelet.running and kubelet.api_fault and not options.allow_pod_loss:
        raise ProvisionError(
            f"A kubelet restart could not be verified now. {kubelet.api_fault} Run again once it answers. If the "
            "restart is what fixes it, set kubelet_allow_pod_loss to true."
        )
    verifier = Verifier(kubelet, future, options.verify_timeout, not options.allow_pod_loss, options.verify_kubeconfig)
    stale = stale_checkpoints(node, coming)
    sized = sizing.compare(kubelet, coming)
    risks = [*(kubelet.workloads.endangered(coming.config.get("maxPods")) if kubelet.workloads else []), *sized.risks]
    refusals = _unless_drained(node, stale)
    if not options.allow_pod_loss:
        refusals += [
            f"{risk} Delete those pods, drain the node, or set kubelet_allow_pod_loss to true." for risk in risks
        ]
    warnings = [*(risks if options.allow_pod_loss else []), *sized.warnings]
    if stale and not refusals:
        warnings += _lost_assignments(node, stale)

    unit = kubelet.layout.unit
    change = Change(unit, "running" if kubelet.running else "down", "restarted", "; ".join(dict.fromkeys(reasons)))
    clearing = [command("systemctl", "stop", unit), command("rm", "-f", *map(node.root.path, stale))] if stale else []
    fields = drop_in.settings_at(future, drop_in.path_for(coming.flags))

    def verify(since: float) -> None:
        with node.head_start.during_watch() as start_test_pod:
            verifier.verify(fields, evidence, since, when_healthy=start_test_pod)

    def verify_after_undo(since: float) -> None:
        verifier.verify_after_undo(since)
        if kubelet.running:
            node.head_start.wait_until_gone()

    return Plan(
        [restart(node.run, change, verify, verify_after_undo, [*clearing, *restart_commands(unit)])],
        disruption=Disruption.DRAIN if kubelet.running and (stale or refusals) else Disruption.RESTART,
        summary=[*sized.changes, change],
        warnings=warnings,
        unless_drained=refusals,
        drain_reasons=[f"{setting} changes" for setting in stale.values()]
        + ["the kubelet's restart would kill pods"] * bool(risks and refusals),
    )


def _check_no_foreign_edits(node: Node, coming: Setup, our_fields: Collection[str]) -> None:
    """Refuse a restart that would also apply what someone else has edited since the last. We could not undo that."""
    kubelet = node.kubelet
    running = kubelet.running
    if kubelet.layout.is_rancher:
        # The kubelet of RKE2 may be younger than the service, which alone reads the settings.
        name, unit = kubelet.layout.name, kubelet.layout.unit
        moment = node.systemd.started_at(unit) if running else None
        rancher.check_settings(node.root, name, unit, moment and moment + started.CLOCK_SLACK)
    if not (running and kubelet.start and kubelet.start.certain):
        return
    compared = sorted({*running.flags, *coming.flags} - {"config-dir"})
    edits = sorted(running.differing_fields(coming).difference(our_fields))
    edits += [f"--{flag}" for flag in compared if running.flags.get(flag) != coming.flags.get(flag)]
    if edits:
        raise ProvisionError(
            f"The kubelet's own settings were edited after it started ({', '.join(edits)}). A restart would apply "
            "that too, and we could not undo it. Revert the edit, or restart the kubelet, and run again."
        )


def _unless_drained(node: Node, stale: dict[str, str]) -> list[str]:
    """Refuse to remove checkpoints while pods run, unless the kubelet is down: that node cannot be drained."""
    workloads = node.kubelet.workloads
    if not (stale and workloads and node.kubelet.running and workloads.not_drained()) or node.is_drained:
        return []
    name = workloads.node["metadata"]["name"]
    return [
        f"A change of {' and '.join(stale.values())} needs a drained node, but {workloads.not_drained()}. "
        f"Set kubenode_drain to needed. Or run `kubectl drain --ignore-daemonsets {name}`, run again, and uncordon it. "
        f"We then remove {' and '.join(stale)} while the kubelet is stopped."
    ]


def _lost_assignments(node: Node, stale: dict[str, str]) -> list[str]:
    """Return a warning about the pods that are still there when the checkpoints go."""
    removal = f"{' and '.join(stale)} will be removed."
    workloads = node.kubelet.workloads
    if not (node.kubelet.running and workloads):
        return [f"{removal} Recreate any pod that had CPUs or memory of its own."]
    if workloads.evictable():
        return [f"{removal} A drain does not keep {workloads.evictable()} away. Recreate any with CPUs of its own."]
    return []
