"""The worker's zipapp as a plain process, against a control plane on loopback."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from . import binaries
from .processes import Process
from .root_folder import RootFolder
from .support import wait_for

_VERSION = os.environ.get("KUBENODE_NODE_PYTHON")
# -I -S hide any PyYAML but the zipapp's own.
PYTHON = [str(binaries.python(_VERSION)) if _VERSION else sys.executable, "-I", "-S"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


class Worker:
    def __init__(self, archive: Path, root: RootFolder) -> None:
        self._archive, self._root = archive, root
        self._log = root.path / "worker.log"
        self.process: Process | None = None

    def start(self, *flags: object, within: Sequence[object] = (), **environment: str) -> None:
        """Start the worker. `within` is a command that runs the worker's own in its place."""
        starts = self.log().count("Watching ")
        command = [*within, *PYTHON, self._archive, "run", "--root", self._root.path, *flags]
        self.process = Process(self._log, *command, env={**ENVIRONMENT, **environment})
        self.wait_for_log("Watching ", starts + 1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()

    def stop(self) -> None:
        assert self.process
        self.process.child.terminate()
        assert self.process.child.wait(20) == 0

    def configure(self, **service: object) -> None:
        self._root.write("/etc/kubenode/nfd-worker.conf", json.dumps({"kubenode": service}))

    def metrics(self) -> dict[str, float]:
        path = self._root.at("/var/lib/kubenode/metrics.prom")
        rows = (line.split() for line in (path.read_text() if path.exists() else "").splitlines() if line[0] != "#")
        return {name.removeprefix("kubenode_nfd_worker_"): float(value) for name, value in rows}

    def wait_for_metrics(self, **wanted: float) -> None:
        wait_for(f"the metrics {wanted}", lambda: self.metrics().items() >= wanted.items(), timeout=20)

    def command(self, name: str, *flags: object) -> subprocess.CompletedProcess[str]:
        words = [*PYTHON, self._archive, name, "--root", self._root.path, *flags]
        return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, timeout=60)

    def log(self) -> str:
        return self._log.read_text() if self._log.exists() else ""

    def wait_for_log(self, text: str, count: int = 1) -> None:
        def logged() -> bool:
            if self.process:
                self.process.check()
            return self.log().count(text) >= count

        wait_for(f"the worker to log {text!r}", logged, timeout=20, interval=0.01)
