"""The CPU that one change costs the worker, beside few and beside many files or rules that do not read it."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterator

from lab.admin import Watch
from lab.control_plane import ControlPlane
from lab.root_folder import RootFolder
from lab.worker import Worker
from plugins.plugin_utils import archive

from .bench import Bench
from .latency import LABEL, timed
from .table import Row


def _rule(number: int) -> dict[str, object]:
    term = {"feature": "kernel.version", "matchExpressions": {"major": {"op": "In", "value": [str(number + 100)]}}}
    return {"name": f"rule-{number}", "labels": {f"example.com/rule-{number}": "true"}, "matchFeatures": [term]}


def _milliseconds(bench: Bench, plane: ControlPlane, name: str, line: str, files: int, rules: int = 0) -> list[float]:
    batches, changes = bench.size((5, 40), (1, 2))
    machine = RootFolder(plane.folder / name)
    for number in range(files):
        (machine.features_dir / str(number)).write_text(line.format(number))
    config = {"kubenode": {"write_burst": 0}, "rules": list(map(_rule, range(rules)))}
    machine.write("/etc/kubenode/nfd-worker.conf", json.dumps(config))
    plane.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": {"a": "b"}}})
    worker = Worker(plane.folder / "worker", machine)
    worker.start("--kubeconfig", plane.write_kubeconfig(name, f"system:node:{name}", "system:nodes"))
    assert worker.process
    plane.processes[name] = worker.process
    worker.wait_for_metrics(in_sync=1)

    def write(value: str) -> None:
        (machine.features_dir / "file").write_text(f"{LABEL}={value}\n")

    samples = []
    with contextlib.closing(Watch(plane.admin, "/api/v1/nodes", name)) as watch:
        timed(watch, write, LABEL, bench.size(3, 0))
        for _ in range(batches):
            before = worker.process.cpu_seconds()
            for _ in range(changes):
                timed(watch, write, LABEL, 0.05)
            time.sleep(0.2)
            samples.append((worker.process.cpu_seconds() - before) * 1000 / changes)
    worker.kill()
    return samples


def rows(bench: Bench) -> Iterator[Row]:
    plane = ControlPlane(bench.folder)
    files, rules = bench.size((4000, 2000), (20, 10))
    (bench.folder / "worker").write_bytes(archive.worker())
    label = "example.com/file-{}=true\n"
    try:
        plane.start()
        few = _milliseconds(bench, plane, "few", label, 10)
        crowds = {
            f"{files:,} files of one feature each": _milliseconds(
                bench, plane, "features", f"# +no-label\n{label}", files
            ),
            f"{files:,} files of one label each": _milliseconds(bench, plane, "labels", label, files),
            f"{rules:,} rules": _milliseconds(bench, plane, "rules", label, 10, rules),
        }
    finally:
        plane.stop()
    for crowd, samples in crowds.items():
        # Each write has to carry every label, so that cost has no target.
        most = None if "label" in crowd else 2
        yield Row(f"CPU of one change, beside {crowd}", "10 files", "ms", samples, few, most_ratio=most)
