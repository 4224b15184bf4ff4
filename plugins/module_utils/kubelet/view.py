"""The node's kubelet, as a plan sees it."""

from __future__ import annotations

import functools
import time

from ..api.node import NodeApi
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.waiting import until
from ..runtime import settings as runtime_settings
from ..runtime.settings import DEFAULT_ENDPOINT, Runtime
from . import flags, layout, started, version
from .config import DISK_SIGNALS, EVICTION_DEFAULTS, Config, with_defaults
from .layout import UNITS, Layout
from .log import Log
from .process import Process
from .setup import Setup
from .starting import find_once_started
from .workloads import Workloads

_CRASHES_WITHIN = 20
_RECENT_SECONDS = 300


class Kubelet:
    """The kubelet as it is before a change. Each thing about it is looked up once, and only if someone asks."""

    def __init__(self, root: Root, run: Runner, expected_layout: str = "auto") -> None:
        self.root = root
        self.systemd = Systemd(run)
        self._run = run
        self._expected_layout = expected_layout
        self._runtimes: dict[str, Runtime | None] = {}

    @functools.cached_property
    def found(self) -> Layout | None:
        """Any sign of a kubelet, even of one that we cannot change."""
        return find_once_started(self.root, self.systemd)

    @property
    def is_installed(self) -> bool:
        """Whether it has a unit or a process. One that was uninstalled may have left files."""
        return bool(self.found and (self.found.unit or self.found.process))

    @property
    def is_known(self) -> bool:
        """Whether it has a unit, and one of the layouts."""
        return bool(self.found and self.found.unit and self.found.name != "unknown")

    @property
    def units(self) -> list[str]:
        """Every unit that may start a kubelet here, now or after another installer has run."""
        return sorted({*UNITS, self.found.unit} if self.found and self.found.unit else UNITS)

    @functools.cached_property
    def layout(self) -> Layout:
        """How it was installed. Asking refuses a kubelet that we cannot configure or restart."""
        return layout.checked(self.found, self._expected_layout)

    @functools.cached_property
    def version(self) -> str:
        return version.of(self.root, self._run, self.layout)

    @functools.cached_property
    def has_joined(self) -> bool:
        return self.is_known and self.layout.has_joined(self.root)

    @functools.cached_property
    def process(self) -> Process | None:
        """The running kubelet of a node that has joined. One in a crash loop does not count."""
        process = self.layout.process if self.has_joined else None
        return process if process and self._lasts(process) else None

    @functools.cached_property
    def start(self) -> started.Start | None:
        """What the running kubelet saw when it started."""
        if not self.process:
            return None
        try:
            return started.recall(self.root, self.root.path(STATE_DIR), self.process)
        except ProvisionError:
            # A file that it read is damaged by now. If that is ours, this run fixes it.
            return started.Start(self.process.identity(self.root), {}, None, certain=False)

    @functools.cached_property
    def running(self) -> Setup | None:
        if not (self.process and self.start):
            return None
        return Setup(self.root, flags.parse(self.process.command), with_defaults(self.start.config))

    def at_next_start(self, root: Root) -> Setup:
        """Return what a kubelet would get that started on the machine at `root`."""
        return Setup.at_next_start(root, self.layout)

    @functools.cached_property
    def config(self) -> Config:
        """The config of the running kubelet, or else of the next. A host with no kubelet that we know has none."""
        return (self.running or self.at_next_start(self.root)).config if self.is_known else {}

    def disk_thresholds(self, root: Root) -> list[object]:
        """Return each amount of free disk space below which the next kubelet evicts pods."""
        if not self.is_known:
            return [EVICTION_DEFAULTS[signal] for signal in DISK_SIGNALS]
        return self.at_next_start(root).disk_thresholds()

    def runtime(self, settings: Config) -> Runtime | None:
        """Return the runtime that answers at the endpoint of this config."""
        endpoint = settings.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
        if endpoint not in self._runtimes:
            self._runtimes[endpoint] = runtime_settings.find(self.root, self._run, endpoint)
        return self._runtimes[endpoint]

    def forget_runtime(self) -> None:
        """Have `runtime` look anew, since the runtime has restarted with other settings."""
        self._runtimes.clear()

    @property
    def has_api_server(self) -> bool:
        return self.has_joined and bool(self.layout.next_flags(self.root).get("kubeconfig"))

    def connect(self) -> NodeApi:
        """Return a client of the API server, with the kubelet's credentials and a connection of its own."""
        return NodeApi(self.layout.kubeconfig(self.root))

    @property
    def workloads(self) -> Workloads | None:
        """The Node and its pods, or None if there is no API server to tell of them."""
        return self._cluster[0]

    @property
    def api_fault(self) -> str:
        """Why the kubelet's API server does not tell of the Node, if it has one."""
        return self._cluster[1]

    def log(self, since: float | None = None) -> Log:
        """Return what the kubelet logs from now on, or from that time of the monotonic clock."""
        return Log(self.root, self.systemd, self.layout, since)

    @functools.cached_property
    def last_words(self) -> str:
        """Why a kubelet that is down has stopped."""
        return self.log(time.monotonic() - _RECENT_SECONDS).reason()

    @functools.cached_property
    def _cluster(self) -> tuple[Workloads | None, str]:
        if not self.has_api_server:
            return None, ""
        try:
            return Workloads(self.connect()), ""
        except ProvisionError as error:
            return None, str(error)

    def _lasts(self, process: Process) -> bool:
        """Return whether the process stays. A kubelet in a crash loop also runs, for a few seconds at a time."""
        age = process.age(self.root)
        if age is None or age > _CRASHES_WITHIN:
            return True
        restarts = self.systemd.properties(self.layout.unit, "NRestarts").get("NRestarts", "0")
        # RKE2 restarts its kubelet itself, so systemd does not count that.
        may_loop = restarts != "0" or self.layout.name == "rke2"
        return not until(lambda: not process.is_alive(self.root), _CRASHES_WITHIN - age if may_loop else 0, 0.5)
