"""Look at one node, change nothing, and say what is wrong with it."""

from __future__ import annotations

import contextlib
import time
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Sequence

from ..engine import history
from ..engine.changes import Change
from ..host import lock, proc
from ..host.errors import ProvisionError, some
from ..host.root import STATE_DIR
from ..kubelet import config, layout, started
from ..kubelet.config import UNLIMITED
from ..resources import next_boot
from ..run import facts, hooks, planner
from ..run.catalog import NodeSpec
from ..run.machine import Machine
from ..swap.size import MEBIBYTE
from . import certificates, cis, health, labels, memory, mirrors, notes, survey, upgrade
from .findings import RUN_SITE, Finding, drift, unchecked

_RECORDS = Change("our records on the node", "stale", "updated")


class Probe:
    def __init__(
        self,
        machine: Machine,
        spec: NodeSpec,
        expected_gpus: int | None,
        cis_skips: list[str] | None = None,
        upgrade_to: Sequence[int] = (),
    ) -> None:
        """Prepare the audit of one node. With `cis_skips` None, the CIS checks do not run."""
        self._machine = machine
        # A change that needs a reboot is drift like any other.
        spec = spec._replace(options=spec.options._replace(reboot="needed", controllers_boot=""))
        self._node = machine.look(spec, {})
        self._cis_skips = cis_skips
        self._upgrade_to = tuple(upgrade_to)
        self._root = machine.root
        self._spec = spec
        self._expected_gpus = expected_gpus
        self._row: dict[str, Any] = {"labels": {}, "config": {}}

    def look(self) -> dict[str, object]:
        """Return the node's row of the report. What cannot be checked is a finding itself, and the rest still is."""
        node = self._node
        checks: dict[str, Callable[[], Iterable[Finding]]] = {
            "Node": partial(health.of_node_object, node),
            "runtime": partial(health.of_runtime, node),
            "runtime's settings": partial(health.of_runtime_settings, node),
            "disk": partial(health.of_disk, node),
            "kubelet": self._kubelet,
            "kubelet's files": self._kubelet_facts,
            "inventory": self._inventory,
            "hooks": self._hooks,
            "next boot": self._next_boot,
            "need for a reboot": partial(health.of_pending_reboot, node),
            "kernel": partial(health.of_kernel, node),
            "maintenance": partial(health.of_maintenance, node),
            "mirrors": partial(mirrors.findings, node, self._spec),
            "memory": partial(memory.findings, node),
            "labels": partial(labels.findings, self._root, self._row, self._expected_gpus),
            "CIS benchmark": self._cis,
            "certificates": partial(certificates.findings, node, time.time()),
            "upgrade": lambda: upgrade.findings(node, self._upgrade_to) if self._upgrade_to else (),
            "settings": self._survey,
        }
        findings = []
        with lock.planning(self._root):
            for name, check in checks.items():
                try:
                    # One by one, so that what a check has found before it fails is kept.
                    for finding in check():
                        findings.append(finding.to_json())
                except Exception as error:
                    findings.append(unchecked(name, error).to_json())
        return {**self._row, "findings": findings}

    def _inventory(self) -> Iterator[Finding]:
        """Yield the drift. If the plan is refused, that of the parts which can be planned alone is still found."""
        self._row["for_controller"] = self._spec.for_controller(self._root)
        try:
            changes = self._changes(self._spec)
        except ProvisionError as error:
            yield unchecked("inventory", error)
            changes = []
            for name, part in self._spec.parts.items():
                with contextlib.suppress(ProvisionError):
                    changes += self._changes(self._spec._replace(parts={name: part}))
        if changes:
            is_managed = planner.is_in_use(self._root) or bool(history.load(self._root))
            yield drift(list(dict.fromkeys(changes)), is_managed)

    def _changes(self, spec: NodeSpec) -> list[Change]:
        made = planner.make(spec, self._node)
        if not (spec.parts and made.plan.actions):
            return []
        return [*(made.plan.changes() or [_RECORDS]), *made.labels.changes()]

    def _hooks(self) -> Iterator[Finding]:
        if hooks.is_owed(self._root):
            problem = "A run did not finish kubelet_after_restart, so the node may still be cordoned."
            yield Finding("drift", problem, RUN_SITE)

    def _kubelet(self) -> Iterator[Finding]:
        root = self._root
        self._row["swap_mebibytes"] = swap = round(proc.swap_total(root) / MEBIBYTE)
        installed = layout.find(root)
        if not (installed and installed.process):
            yield Finding("kubelet", "No kubelet is running.", "Start it, or leave the host out with `kubenode_hosts`.")
            return
        start = started.recall(root, root.path(STATE_DIR), installed.process)
        running = config.with_defaults(start.config)
        cap = running.get("maxParallelImagePulls", UNLIMITED)
        self._row.update(pulls="unlimited" if cap == UNLIMITED else cap, swap_behavior=config.swap_behavior(running))
        if swap and self._row["swap_behavior"] == "NoSwap":
            fix = "Set `kubelet_swap_behavior: LimitedSwap`, or remove the swap."
            yield Finding("swap", f"The node has {swap}M of swap that no pod may use.", fix)
        elif swap and start.swap == 0:
            yield Finding("swap", "The swap came on after the kubelet started, so no pod may use it.", RUN_SITE)
        files = config.with_defaults(config.effective(root, installed.next_flags(root)))
        compared = {*running, *files} - config.AT_REGISTRATION
        edited = sorted(field for field in compared if running.get(field) != files.get(field))
        if edited or not start.certain:
            problem = f"The kubelet's files changed after it started{f' ({some(edited)})' if edited else ''}."
            yield Finding("restart", problem, "Revert the edit, or restart the kubelet.")

    def _kubelet_facts(self) -> Iterator[Finding]:
        found, warnings = facts.gather(self._root, self._machine.run, self._node.kubelet)
        limits: Any = found.pop("pulls")
        self._row.update(found, pull_limits=limits)
        for warning in warnings:
            yield Finding("kubelet", warning, "Fix the kubelet's files, or run the site playbook.")
        if not limits or limits["limited_by"] in (None, "slots"):
            return
        slots = limits["slots"] or "any number of"
        if limits["limited_by"] == "rate":
            problem = f"The kubelet allows {slots} pulls at once, but fails those beyond a burst of {limits['burst']}."
        else:
            problem = f"The kubelet allows {slots} pulls at once, but containerd only {limits['downloads']} downloads."
        yield Finding(
            "pulls", problem, "Set `kubelet_max_parallel_image_pulls`, with `image_pulls_max_downloads: auto`."
        )

    def _next_boot(self) -> Iterator[Finding]:
        for problem, fix in next_boot.obstacles(self._node):
            yield Finding("reboot", f"The node would not come back from a reboot. {problem}", fix)

    def _cis(self) -> Sequence[Finding]:
        if self._cis_skips is None:
            return ()
        result = cis.run(self._node, self._cis_skips)
        self._row["cis"] = {"benchmark": cis.BENCHMARK, "checks": result.outcomes}
        return result.findings

    def _survey(self) -> Sequence[Finding]:
        self._row["survey"] = survey.of(self._node)
        self._row["notes"] = notes.of(self._node)
        return ()
