"""Look at one node, change nothing, and say what is wrong with it."""

from __future__ import annotations

import fnmatch
import time
from typing import Any, Callable, Sequence

from ..api.node import NodeApi
from ..api.node_metadata import NodeMetadata
from ..engine import history
from ..host import lock, proc
from ..host.errors import some
from ..host.root import STATE_DIR
from ..host.units import WORKER_UNIT
from ..kubelet import config, layout, started
from ..kubelet.config import UNLIMITED
from ..nfd.label_files.folder import FEATURES_DIR
from ..nfd.labels.collector import collect
from ..nfd.labels.report import Report
from ..nfd.worker import service, state
from ..nfd.worker.config import config_file
from ..nfd.worker.occupancy import is_occupied
from ..resources import next_boot
from ..run import facts, hooks, planner
from ..run.catalog import NodeSpec
from ..run.machine import Machine
from ..swap.size import MEBIBYTE
from . import certificates, cis, memory, survey, upgrade
from .findings import RUN_SITE, Finding, drift, unchecked

_STATUS = "See `kubenode-nfd-worker status` and `journalctl -u kubenode-nfd-worker`."
_GPU_COUNT = "nvidia.com/gpu.count"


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
        self._findings: list[Finding] = []
        self._row: dict[str, Any] = {"labels": {}, "config": {}}

    def look(self) -> dict[str, object]:
        """Return the node's row of the report. What cannot be checked is a finding itself, and the rest still is."""
        parts: dict[str, Callable[[], None]] = {
            "inventory": self._inventory,
            "kubelet": self._kubelet,
            "next boot": self._next_boot,
            "memory": lambda: self._findings.extend(memory.findings(self._node)),
            "labels": self._labels,
            "CIS benchmark": self._cis,
            "certificates": lambda: self._findings.extend(certificates.findings(self._node, time.time())),
            "upgrade": self._upgrade,
            "settings": lambda: self._row.update(survey=survey.of(self._node)),
        }
        with lock.planning(self._root):
            for name, part in parts.items():
                try:
                    part()
                except Exception as error:
                    self._findings.append(unchecked(name, error))
        return {**self._row, "findings": [finding.to_json() for finding in self._findings]}

    def _find(self, kind: str, problem: str, fix: str) -> None:
        self._findings.append(Finding(kind, problem, fix))

    def _inventory(self) -> None:
        self._row["for_controller"] = self._spec.for_controller(self._root)
        made = planner.make(self._spec, self._node)
        if made.plan.actions:
            is_managed = planner.is_in_use(self._root) or bool(history.load(self._root))
            self._findings.append(drift(made.plan.changes() + made.labels.changes(), is_managed))
        if hooks.is_owed(self._root):
            problem = "A run did not finish kubelet_after_restart, so the node may still be cordoned."
            self._find("drift", problem, RUN_SITE)

    def _kubelet(self) -> None:
        root = self._root
        found, warnings = facts.gather(self._root, self._machine.run, self._node.kubelet)
        self._note_pull_limits(found.pop("pulls"))
        self._row.update(found, swap_mebibytes=round(proc.swap_total(root) / MEBIBYTE))
        for warning in warnings:
            self._find("kubelet", warning, "Fix the kubelet's files, or run the site playbook.")
        installed = layout.find(root)
        if not (installed and installed.process):
            self._find("kubelet", "No kubelet is running.", "Start it, or leave the host out with `kubenode_hosts`.")
            return
        start = started.recall(root, root.path(STATE_DIR), installed.process)
        running, files = (
            config.with_defaults(each) for each in (start.config, config.effective(root, installed.next_flags(root)))
        )
        cap = running.get("maxParallelImagePulls", UNLIMITED)
        self._row.update(pulls="unlimited" if cap == UNLIMITED else cap, swap_behavior=config.swap_behavior(running))
        compared = {*running, *files} - config.AT_REGISTRATION
        edited = sorted(field for field in compared if running.get(field) != files.get(field))
        if edited or not start.certain:
            problem = f"The kubelet's files changed after it started{f' ({some(edited)})' if edited else ''}."
            self._find("restart", problem, "Revert the edit, or restart the kubelet.")
        if self._row["swap_mebibytes"] and self._row["swap_behavior"] == "NoSwap":
            fix = "Set `kubelet_swap_behavior: LimitedSwap`, or remove the swap."
            self._find("swap", f"The node has {self._row['swap_mebibytes']}M of swap that no pod may use.", fix)
        elif self._row["swap_mebibytes"] and start.swap == 0:
            self._find("swap", "The swap came on after the kubelet started, so no pod may use it.", RUN_SITE)

    def _next_boot(self) -> None:
        for problem, fix in next_boot.obstacles(self._node):
            self._find("reboot", f"The node would not come back from a reboot. {problem}", fix)

    def _upgrade(self) -> None:
        if self._upgrade_to:
            self._findings += upgrade.findings(self._node, self._upgrade_to)

    def _cis(self) -> None:
        if self._cis_skips is not None:
            result = cis.run(self._node, self._cis_skips)
            self._row["cis"] = {"benchmark": cis.BENCHMARK, "checks": result.outcomes}
            self._findings += result.findings

    def _note_pull_limits(self, limits: Any) -> None:
        self._row["pull_limits"] = limits
        if not limits or limits["limited_by"] in (None, "slots"):
            return
        slots = limits["slots"] or "any number of"
        if limits["limited_by"] == "rate":
            problem = f"The kubelet allows {slots} pulls at once, but fails those beyond a burst of {limits['burst']}."
        else:
            problem = f"The kubelet allows {slots} pulls at once, but containerd only {limits['downloads']} downloads."
        self._find("pulls", problem, "Set `kubelet_max_parallel_image_pulls`, with `image_pulls_max_downloads: auto`.")

    def _labels(self) -> None:
        root = self._root
        state_dir = self._root.path(STATE_DIR)
        chosen = config_file.installed(self._root)
        last = state.load(state_dir)
        past = last.past(root, chosen.service.removal_grace)
        report = collect(root, chosen.labels, past)
        is_running = is_occupied(state_dir)
        self._row.update(
            **{key: value for key, value in report.facts().items() if key != "features"},
            worker="running" if is_running else "stopped" if root.exists(service.program_path(root)) else "absent",
        )
        if self._row["worker"] == "stopped":
            self._find("worker", "The worker is not running.", f"See `systemctl status {WORKER_UNIT}`. {RUN_SITE}")
        node = NodeApi(layout.kubeconfig(root)).whole()
        metadata = NodeMetadata(node["metadata"], node.get("status", {}).get("capacity", {}))
        if self._row["worker"] != "absent" and chosen.service.publish != "none":
            self._compare(report, last, metadata, is_running)
        self._gpus(report, metadata, node.get("status", {}).get("allocatable", {}).get("nvidia.com/gpu", "0"))

    def _compare(self, report: Report, last: state.State, node: NodeMetadata, is_running: bool) -> None:
        wanted = {name: value for name, value in report.values().items() if name not in last.left_out}
        wrong = [
            f"{name} is {node.labels.get(name, 'missing')}, not {value}"
            for name, value in wanted.items()
            if node.labels.get(name) != value
        ]
        wrong += [f"{name} should have gone" for name in sorted(node.ours - set(report.labels) - set(last.left_out))]
        if wrong:
            self._row["worker"] = "behind" if is_running else self._row["worker"]
            self._find("labels", f"The Node's labels differ from the node's: {some(wrong, '; ')}.", _STATUS)
        for warning in report.warnings:
            self._find("rejected", warning, "Fix or remove what it names.")
        if last.left_out:
            reasons = (f"{name} ({why})" for name, why in last.left_out.items())
            fix = "Remove them from one of the two sides. For a stock master's, run `kubenode.provision.take_over`."
            self._find("rejected", f"These labels are not published: {some(reasons, '; ')}.", fix)
        if report.held:
            fix = "Check the program that writes their file. They go when the grace ends."
            self._find("held", f"These labels have gone, and are only held: {some(sorted(report.held))}.", fix)

    def _gpus(self, report: Report, node: NodeMetadata, allocatable: str) -> None:
        expected = self._expected_gpus
        labelled = node.labels.get(_GPU_COUNT, "0")
        devices = report.features["instances"].get("pci.device", {}).get("elements", [])
        has_gpu = any(
            each["attributes"]["vendor"] == "10de" and each["attributes"]["class"][:2] == "03" for each in devices
        )
        self._row["gpus"] = {"expected": expected, "labelled": labelled, "allocatable": allocatable}
        # A GPU that is shared counts several times in what is allocatable.
        replicas = node.labels.get("nvidia.com/gpu.replicas", "1")
        shares = str(int(labelled) * int(replicas)) if (labelled + replicas).isdecimal() else labelled
        if allocatable not in (labelled, shares) or labelled != str(labelled if expected is None else expected):
            said = "" if expected is None else f"{expected} GPUs are expected, "
            fix = "Compare with `nvidia-smi -L`, and check GPU Feature Discovery and the device plugin."
            self._find("gpus", f"{said}{_GPU_COUNT} is {labelled}, and {allocatable} are allocatable.", fix)
        if (has_gpu or expected) and not (node.masters or fnmatch.filter(self._root.names(FEATURES_DIR), "gfd*")):
            fix = "Run GPU Feature Discovery with `USE_NODE_FEATURE_API=false`, or use the mode `nodefeature`."
            self._find("gfd", "This GPU node has neither a gfd file nor an nfd-master, so it gets no GPU labels.", fix)
