"""How fast a label file reaches the Node and a pod, and what an idle worker costs. Both workers read this machine."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import nfd
from lab.admin import PODS, Watch
from lab.control_plane import ControlPlane
from lab.node import FEATURES_DIR
from lab.processes import Process, free_port
from lab.worker import PYTHON
from plugins.plugin_utils import archive

from .bench import Bench
from .table import Row, p99

LABEL = "example.com/file"


class Subject:
    """A Node, and the folder that its worker watches."""

    def __init__(self, bench: Bench, plane: ControlPlane, name: str) -> None:
        self.repeats = bench.size(5, 1)
        self.plane, self.name, self.folder = plane, name, plane.folder / f"{name}-features"
        self.folder.mkdir()
        self.process: Process | None = None
        self.start_ups: list[float] = []
        room = {"cpu": "8", "memory": "8Gi", "pods": "99"}
        node = {"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}, "status": {"allocatable": room}}
        plane.admin.call("POST", "/api/v1/nodes", node)
        # A stock master cannot annotate a Node that has no annotation.
        ready = {"metadata": {"annotations": {"example.com/a": "b"}}, "spec": {"taints": []}}
        plane.admin.call("PATCH", f"/api/v1/nodes/{name}", ready)

    def start(self, *command: object, **environment: str) -> None:
        """Start it several times, and leave it running."""

        def run(value: str) -> None:
            self.write(value)
            self.process = Process(self.plane.folder / f"{self.name}.log", *command, env={**os.environ, **environment})
            self.plane.processes[self.name] = self.process

        with contextlib.closing(Watch(self.plane.admin, "/api/v1/nodes", self.name, timeout=150)) as watch:
            for _ in range(self.repeats):
                if self.process:
                    self.process.kill()
                self.start_ups.append(timed(watch, run, LABEL, 2.2))

    def write(self, value: str) -> None:
        (self.folder / "file").write_text(f"{LABEL}={value}\n")

    def burst(self, value: str) -> None:
        for number in range(9):
            self.write(f"{value}-{number}")
            time.sleep(0.02)

    def times(self, count: int, pause: float, before: Callable[[str], None] | None = None) -> list[float]:
        with contextlib.closing(Watch(self.plane.admin, "/api/v1/nodes", self.name, timeout=150)) as watch:
            return [timed(watch, self.write, LABEL, pause, before) for _ in range(count)]

    def pod_times(self) -> list[float]:
        times = []
        for number in range(self.repeats):
            pod = f"{self.name}-{number}"
            self.plane.admin.create_pod(pod, nodeSelector={LABEL: pod})
            time.sleep(2.5)  # The scheduler does not look at a refused pod again for a second.
            with contextlib.closing(Watch(self.plane.admin, PODS, pod, timeout=150)) as watch:
                began = time.perf_counter()
                self.write(pod)
                next(version for version in watch if "nodeName" in version["spec"])
                times.append((time.perf_counter() - began) * 1000)
        return times

    def usage(self) -> dict[str, float]:
        assert self.process
        folder = Path(f"/proc/{self.process.child.pid}")
        version = self.plane.admin.node(self.name)["metadata"]["resourceVersion"]
        return {
            "memory": self.process.mebibytes(),
            "files": len(list((folder / "fd").iterdir())),
            "written": int(version) + int(re.findall(r"\nwrite_bytes: (\d+)", (folder / "io").read_text())[0]),
        }


def timed(
    watch: Watch, change: Callable[[str], None], label: str, pause: float, before: Callable[[str], None] | None = None
) -> float:
    value = os.urandom(4).hex()
    time.sleep(pause)
    if before:
        before(value)
    began = time.perf_counter()
    change(value)
    next(version for version in watch if version["metadata"]["labels"].get(label) == value)
    return (time.perf_counter() - began) * 1000


def _beside_a_patch(ours: Subject, changes: int) -> Iterator[Row]:
    admin, bare, files = ours.plane.admin, [], []
    connection = admin.connect()

    def patch(value: str) -> None:
        body = json.dumps({"metadata": {"labels": {"example.com/bare": value}}})
        connection.request(
            "PATCH", f"/api/v1/nodes/{ours.name}", body, {"Content-Type": "application/merge-patch+json"}
        )

    with contextlib.closing(Watch(admin, "/api/v1/nodes", ours.name)) as watch:
        for _ in range(changes):
            bare.append(timed(watch, patch, "example.com/bare", 0.01))
            connection.getresponse().read()
            files.append(timed(watch, ours.write, LABEL, 0.01))
    yield Row("Label file to Node, median", "a bare PATCH", "ms", files, bare, most_ratio=1.25)
    yield Row("Label file to Node, p99", "a bare PATCH", "ms", files, bare, p99, most_ratio=3)


def _idle(subjects: list[Subject], seconds: int) -> Iterator[Row]:
    time.sleep(3)
    before = [subject.usage() for subject in subjects]
    time.sleep(seconds)
    after = [subject.usage() for subject in subjects]
    memory = [usage["memory"] for usage in after]
    yield Row("Idle memory", "stock nfd-worker", "MiB", memory[:1], memory[1:], most=30, most_ratio=1)
    yield Row("Idle writes to disk and Node", "", "", [after[0]["written"] - before[0]["written"]], [], most=0)


def rows(bench: Bench) -> Iterator[Row]:
    folder, stock = bench.folder, bench.stock
    singles, bursts, many = bench.size((15, 3, 10_000), (1, 1, 2))
    with contextlib.ExitStack() as cleanup:
        plane = ControlPlane(folder)
        cleanup.callback(plane.stop)
        plane.start()
        plane.start_scheduling("namespace")
        ours, theirs = Subject(bench, plane, "ours"), Subject(bench, plane, "stock") if stock else None
        (folder / "worker").write_bytes(archive.worker())
        credentials = plane.write_kubeconfig("ours", "system:node:ours", "system:nodes")
        flags = ["--kubeconfig", credentials, "--features-dir", ours.folder, "--state-dir", folder / "state"]
        # One file changes far more often here than a producer is allowed to.
        (folder / "config").write_text(json.dumps({"kubenode": {"write_burst": 0}}))
        flags += ["--config", folder / "config"]
        ours.start(*PYTHON, folder / "worker", "run", *flags)
        yield from _beside_a_patch(ours, bench.size(1000, 2))
        if stock and theirs:
            nfd.install_api(plane.admin)
            plane.processes["master"] = nfd.start_master(stock / "nfd-master", plane)
            time.sleep(3)
            # Its folder cannot be chosen, so it gets an /etc of its own.
            mounts = f'mount -t tmpfs none /etc; mkdir -p {FEATURES_DIR}; mount --bind "$0" {FEATURES_DIR}; exec "$@"'
            command = [stock / "nfd-worker", f"-kubeconfig={plane.admin_kubeconfig}", f"-port={free_port()}"]
            command.append("-no-owner-refs")
            environment = {"NODE_NAME": "stock", "KUBERNETES_NAMESPACE": nfd.NAMESPACE}
            theirs.start("unshare", "-Urm", "sh", "-ec", mounts, theirs.folder, *command, **environment)
        yield Row("Start to first label", "stock NFD", "ms", ours.start_ups, theirs.start_ups if theirs else [])
        yield from _idle([ours, theirs] if theirs else [ours], bench.size(120, 0))
        measures: list[tuple[str, Callable[[Subject], list[float]], float]] = [
            ("A single change", lambda subject: subject.times(singles, 2.2), 0.1),
            ("The last of a burst", lambda subject: subject.times(bursts, 2.2, subject.burst), 0.1),
            ("Label file to Pending pod bound", Subject.pod_times, 1),
        ]
        for what, measure, target in measures:
            yield Row(what, "stock NFD", "ms", measure(ours), measure(theirs) if theirs else [], most_ratio=target)
        before = ours.usage()
        ours.times(many, 0)
        for what, key, unit in (("Memory", "memory", "MiB"), ("Open files", "files", "")):
            yield Row(f"{what} after {many:,} changes", "before them", unit, [ours.usage()[key]], [before[key]])
