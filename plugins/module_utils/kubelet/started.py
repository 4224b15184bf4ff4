"""What the running kubelet saw when it started.

The kubelet reads its config and the size of swap once, and a node's credentials may not ask it for
either. So we note both while the files still say the same, and keep the note for that process.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import NamedTuple

from ..host import proc
from ..host.errors import ProvisionError
from ..host.lock import is_changing
from ..host.root import Root
from ..host.store import Store
from . import config, flags, layout, rancher
from .process import Process, Search

STORE = Store("kubelet-started.json", format=1, mode=0o600)
# A kubelet older than this has got through its start-up.
_START_UP = 30
# /proc gives times in steps of 10 ms, and no kubelet gets to its config sooner than this.
CLOCK_SLACK = 0.05


class Start(NamedTuple):
    process: str
    config: config.Config
    swap: int | None
    """Bytes of swap, or None if we came too late to know."""
    certain: bool
    """False if a config file had changed since the start, before we first looked."""


def load(state_dir: str) -> Start | None:
    return STORE.load(
        state_dir, lambda kept: Start(kept["process"], dict(kept["config"]), kept["swap"], kept["certain"])
    )


def note(state_dir: str, start: Start) -> None:
    """Store `start` if the disk allows. Without the note we only fall back on the files."""
    if start != load(state_dir):
        stored = {"process": start.process, "config": start.config, "swap": start.swap, "certain": start.certain}
        with contextlib.suppress(OSError):
            STORE.save(state_dir, stored)


def recall(root: Root, state_dir: str, process: Process) -> Start:
    """Return the note on `process`, or else work one out from the files."""
    identity = process.identity(root)
    record = load(state_dir)
    if record and record.process == identity:
        return record
    given = flags.parse(process.command)
    found = config.effective(root, given)
    age = process.age(root)
    if age is None:
        return Start(identity, found, None, certain=True)
    paths = config.files(root, given) + ([given["config-dir"]] if given.get("config-dir") else [])
    paths = [path for path in paths if not rancher.is_generated(path)]
    try:
        certain = all(os.stat(root.path(path)).st_ctime <= time.time() - age + CLOCK_SLACK for path in paths)
    except OSError:
        certain = False
    return Start(identity, found, proc.swap_total(root) if age < _START_UP else None, certain)


class Tracker:
    """Follows kubelet restarts.

    A new kubelet counts only once it serves and no change of ours is being verified. One that crashes
    at start, or is rolled back, therefore moves no label.
    """

    def __init__(self, root: Root, state_dir: str, remember: bool = False) -> None:
        self._root = root
        self._state_dir = state_dir
        self._remember = remember
        self._search = Search(root)
        self._process: Process | None = None
        self._settled = False
        self._candidate: Start | None = None
        self._start = load(state_dir)
        self._problem = ""

    def poll(self) -> bool:
        """Look at the kubelet again, and return whether there may be news. This is cheap while it stays the same."""
        before = self._process
        if not (self._process and self._process.is_alive(self._root)):
            self._process = self._search.find(time.monotonic())
            self._settled = False
            self._candidate = None
        if self._process and not self._settled:
            self._examine(self._process)
            return True
        return self._process != before

    @property
    def settled_pid(self) -> int | None:
        """The pid of a kubelet that has come up, or None. Until that process ends, there is no news."""
        return self._process.pid if self._process and self._settled else None

    def current(self) -> Start:
        """Return the last kubelet that came up, or else what the next one will read."""
        if self._problem:
            raise ProvisionError(self._problem)
        start = self._start or self._candidate
        if start:
            return start
        found = layout.find(self._root)
        command = found.command(self._root) if found else []
        if not command:
            raise ProvisionError("No kubelet runs, and no kubelet.service or kubelet config was found.")
        return Start("", config.effective(self._root, flags.parse(command)), None, certain=True)

    def _examine(self, process: Process) -> None:
        age = process.age(self._root)
        old = age is None or age >= _START_UP
        try:
            # k3s writes its own drop-in some time after it starts.
            if process.is_embedded or not self._candidate:
                self._candidate = recall(self._root, self._state_dir, process)
        except ProvisionError as error:
            # A young kubelet is about to fail on that same file.
            if old or not self._start:
                self._problem = str(error)
            return
        settings = config.with_defaults(self._candidate.config)
        ports = {port for port in (settings["healthzPort"], settings["port"]) if isinstance(port, int)}
        self._problem = ""
        if (old or ports & proc.listening_ports(self._root, process.pid)) and not is_changing(self._root):
            self._start = self._candidate
            self._settled = True
            if self._remember:
                note(self._state_dir, self._start)
