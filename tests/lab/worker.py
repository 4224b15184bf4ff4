"""The worker's zipapp as a plain process, against a control plane on loopback."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from .processes import Process
from .root_folder import RootFolder
from .support import wait_for

# Another Python can be tested by naming it. -I -S hide any PyYAML but the zipapp's own.
PYTHON = [os.environ.get("KUBENODE_NODE_PYTHON") or sys.executable, "-I", "-S"]


class Worker:
    def __init__(self, archive: Path, root: RootFolder) -> None:
        self._archive, self._root = archive, root
        self._log = root.path / "worker.log"
        self.process: Process | None = None

    def start(self, *flags: object) -> None:
        starts = self.log().count("Watching ")
        self.process = Process(self._log, *PYTHON, self._archive, "run", "--root", self._root.path, *flags)
        self.wait_for_log("Watching ", starts + 1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()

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
