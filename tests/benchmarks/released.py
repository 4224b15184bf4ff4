"""A single change with default settings, beside the worker of the last release."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from lab.collection import THIRD_RELEASE, install_commit
from lab.control_plane import ControlPlane
from lab.support import run
from lab.worker import PYTHON
from plugins.plugin_utils import archive

from .bench import Bench
from .latency import Subject
from .table import Row

_BUILD = """
import sys
sys.path.insert(0, sys.argv[1])
from ansible_collections.kubenode.provision.plugins.plugin_utils import archive
open(sys.argv[2], "wb").write(archive.worker())
"""


def rows(bench: Bench) -> Iterator[Row]:
    folder = bench.folder
    (folder / "ours").write_bytes(archive.worker())
    run(sys.executable, "-c", _BUILD, install_commit(folder / "collections", THIRD_RELEASE), folder / "released")
    plane = ControlPlane(folder)
    try:
        plane.start()
        times: dict[Subject, list[float]] = {Subject(bench, plane, name): [] for name in ("ours", "released")}
        for subject in times:
            credentials = plane.write_kubeconfig(subject.name, f"system:node:{subject.name}", "system:nodes")
            flags = ["--kubeconfig", credentials, "--features-dir", subject.folder]
            subject.start(*PYTHON, folder / subject.name, "run", *flags, "--state-dir", f"{subject.folder}-state")
        for _ in range(bench.size(60, 1)):
            for subject, samples in times.items():
                samples.extend(subject.times(1, 0.5))
    finally:
        plane.stop()
    ours, theirs = times.values()
    yield Row("One change, with the write limit on", "0.3.0", "ms", ours, theirs, most_ratio=1.1)
