"""From a label file being closed to its label reaching a watcher, beside a bare PATCH of the same label."""

from __future__ import annotations

import contextlib
import json
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from lab.admin import Watch
from lab.control_plane import ControlPlane
from lab.root_folder import RootFolder
from lab.worker import Worker
from plugins.plugin_utils import archive

CHANGES = 500
NODE = "node1"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as cleanup:
        folder = Path(scratch)
        plane = ControlPlane(folder)
        cleanup.callback(plane.stop)
        plane.start()
        plane.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": NODE, "labels": {"example.com/bare": "start"}}})
        root = RootFolder(folder / "root")
        (folder / "worker").write_bytes(archive.worker())
        worker = Worker(folder / "worker", root)
        cleanup.callback(worker.kill)
        worker.start("--kubeconfig", plane.write_kubeconfig(NODE, f"system:node:{NODE}", "system:nodes"))
        worker.wait_for_log("Published ")
        watch, connection = Watch(plane.admin, "/api/v1/nodes", NODE), plane.admin.connect()

        def patch(value: str) -> None:
            body = json.dumps({"metadata": {"labels": {"example.com/bare": value}}})
            connection.request("PATCH", f"/api/v1/nodes/{NODE}", body, {"Content-Type": "application/merge-patch+json"})

        def write(value: str) -> None:
            (root.features_dir / "file").write_text(f"example.com/file={value}\n")

        def measure(change: Callable[[str], None], label: str, value: str) -> float:
            time.sleep(0.01)
            began = time.perf_counter()
            change(value)
            next(version for version in watch if version["metadata"]["labels"].get(label) == value)
            return (time.perf_counter() - began) * 1000

        bare, ours = [], []
        for number in range(CHANGES):
            bare.append(measure(patch, "example.com/bare", str(number)))
            connection.getresponse().read()
            ours.append(measure(write, "example.com/file", str(number)))
        print(f"{CHANGES} changes of each kind, in turn\n{'':8}{'bare PATCH':>12}{'label file':>12}{'ratio':>8}")
        for title, index in (("median", 49), ("p90", 89), ("p99", 98)):
            baseline, measured = (statistics.quantiles(times, n=100)[index] for times in (bare, ours))
            print(f"{title:8}{baseline:9.1f} ms{measured:9.1f} ms{measured / baseline:8.2f}")
        assert worker.process
        resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{worker.process.child.pid}/status").read_text())[0]
        print(f"The worker's resident memory afterwards: {int(resident) / 1024:.1f} MiB")


if __name__ == "__main__":
    main()
