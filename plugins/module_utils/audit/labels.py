"""The worker, the Node's labels and its GPUs."""

from __future__ import annotations

import fnmatch
from typing import Any, Iterator

from ..api.node import NodeApi
from ..api.node_metadata import NodeMetadata
from ..host.errors import some
from ..host.root import STATE_DIR, Root
from ..host.units import WORKER_UNIT
from ..kubelet import layout
from ..nfd.label_files.folder import FEATURES_DIR
from ..nfd.labels.collector import collect
from ..nfd.labels.report import Report
from ..nfd.worker import service, state
from ..nfd.worker.config import config_file
from ..nfd.worker.occupancy import is_occupied
from .findings import RUN_SITE, Finding

_STATUS = "See `kubenode-nfd-worker status` and `journalctl -u kubenode-nfd-worker`."
_GPU_COUNT = "nvidia.com/gpu.count"


def findings(root: Root, row: dict[str, Any], expected_gpus: int | None) -> Iterator[Finding]:
    """Yield the findings, and add the labels, the worker's state and the GPUs to the node's `row` of the report."""
    state_dir = root.path(STATE_DIR)
    chosen = config_file.installed(root)
    last = state.load(state_dir)
    past = last.past(root, chosen.service.removal_grace)
    report = collect(root, chosen.labels, past)
    is_running = is_occupied(state_dir)
    row.update(
        **{key: value for key, value in report.facts().items() if key != "features"},
        worker="running" if is_running else "stopped" if root.exists(service.program_path(root)) else "absent",
    )
    if row["worker"] == "stopped":
        yield Finding("worker", "The worker is not running.", f"See `systemctl status {WORKER_UNIT}`. {RUN_SITE}")
    node = NodeApi(layout.kubeconfig(root)).whole()
    metadata = NodeMetadata(node["metadata"], node.get("status", {}).get("capacity", {}))
    if row["worker"] != "absent" and chosen.service.publish != "none":
        yield from _compare(row, report, last, metadata)
    allocatable = node.get("status", {}).get("allocatable", {}).get("nvidia.com/gpu", "0")
    yield from _gpus(root, row, report, metadata, allocatable, expected_gpus)


def _compare(row: dict[str, Any], report: Report, last: state.State, node: NodeMetadata) -> Iterator[Finding]:
    wanted = {name: value for name, value in report.values().items() if name not in last.left_out}
    wrong = [
        f"{name} is {node.labels.get(name, 'missing')}, not {value}"
        for name, value in wanted.items()
        if node.labels.get(name) != value
    ]
    wrong += [f"{name} should have gone" for name in sorted(node.ours - set(report.labels) - set(last.left_out))]
    if wrong:
        row["worker"] = "behind" if row["worker"] == "running" else row["worker"]
        yield Finding("labels", f"The Node's labels differ from the node's: {some(wrong, '; ')}.", _STATUS)
    for warning in report.warnings:
        yield Finding("rejected", warning, "Fix or remove what it names.")
    if last.left_out:
        reasons = (f"{name} ({why})" for name, why in last.left_out.items())
        fix = "Remove them from one of the two sides. For a stock master's, run `kubenode.provision.take_over`."
        yield Finding("rejected", f"These labels are not published: {some(reasons, '; ')}.", fix)
    if report.held:
        fix = "Check the program that writes their file. They go when the grace ends."
        yield Finding("held", f"These labels have gone, and are only held: {some(sorted(report.held))}.", fix)


def _gpus(
    root: Root, row: dict[str, Any], report: Report, node: NodeMetadata, allocatable: str, expected: int | None
) -> Iterator[Finding]:
    labelled = node.labels.get(_GPU_COUNT, "0")
    devices = report.features["instances"].get("pci.device", {}).get("elements", [])
    has_gpu = any(
        each["attributes"]["vendor"] == "10de" and each["attributes"]["class"][:2] == "03" for each in devices
    )
    row["gpus"] = {"expected": expected, "labelled": labelled, "allocatable": allocatable}
    # A GPU that is shared counts several times in what is allocatable.
    replicas = node.labels.get("nvidia.com/gpu.replicas", "1")
    shares = str(int(labelled) * int(replicas)) if (labelled + replicas).isdecimal() else labelled
    if allocatable not in (labelled, shares) or labelled != str(labelled if expected is None else expected):
        said = "" if expected is None else f"{expected} GPUs are expected, "
        fix = "Compare with `nvidia-smi -L`, and check GPU Feature Discovery and the device plugin."
        yield Finding("gpus", f"{said}{_GPU_COUNT} is {labelled}, and {allocatable} are allocatable.", fix)
    if (has_gpu or expected) and not (node.masters or fnmatch.filter(root.names(FEATURES_DIR), "gfd*")):
        fix = "Run GPU Feature Discovery with `USE_NODE_FEATURE_API=false`, or use the mode `nodefeature`."
        yield Finding("gfd", "This GPU node has neither a gfd file nor an nfd-master, so it gets no GPU labels.", fix)
