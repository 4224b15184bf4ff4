"""The node as it is now. Every part plans from this."""

from __future__ import annotations

import functools
import time
from typing import Iterable, Mapping, NamedTuple

from ..api.node import NodeApi
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.systemd import Systemd
from ..kubelet import checks, config, drop_in, facts
from ..kubelet.canary import Canary
from ..kubelet.layout import UNITS, Layout
from ..kubelet.log import Log
from ..kubelet.outlook import Next, Running
from ..kubelet.pod_test import PodTest
from ..kubelet.process import Process
from ..kubelet.starting import find_once_started
from ..kubelet.workloads import Workloads
from ..runtime.settings import DEFAULT_ENDPOINT, Runtime
from ..runtime.settings import find as find_runtime

_CRASHES_WITHIN = 20


class KubeletOptions(NamedTuple):
    """The variables of these names, which hold for any part that restarts the kubelet."""

    layout: str
    verify_timeout: float
    verify_kubeconfig: str | None
    allow_pod_loss: bool
    verify_pod: bool
    drain: str
    drain_timeout: float


class Kubelet:
    """The installed kubelet. Each thing about it is looked up once, and only if a part asks."""

    def __init__(self, root: Root, run: Runner, options: KubeletOptions, settings: config.Config | None) -> None:
        """`settings` is None if this run leaves the kubelet's config alone."""
        self._root = root
        self._run = run
        self._settings = settings
        self._runtimes: dict[str, Runtime | None] = {}
        self._pod_tests: dict[str | None, PodTest] = {}
        self.options = options

    @functools.cached_property
    def found(self) -> Layout | None:
        return find_once_started(self._root, Systemd(self._run))

    @property
    def is_installed(self) -> bool:
        """One that was uninstalled may have left files."""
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
        """Refuses a kubelet that we cannot configure or restart."""
        return checks.check_layout(self.found, self.options.layout)

    @functools.cached_property
    def has_joined(self) -> bool:
        return self.layout.has_joined(self._root)

    @functools.cached_property
    def running(self) -> Running | None:
        process = self.layout.process
        return Running(self._root, process) if process and self.has_joined and self._lasts(process) else None

    @functools.cached_property
    def last_words(self) -> str:
        """Say why a kubelet that is down has stopped."""
        return Log(self._root, Systemd(self._run), self.layout, seconds_back=300).reason()

    @functools.cached_property
    def workloads(self) -> Workloads | None:
        """None if the kubelet has no API server, or has not joined one."""
        if not (self.has_joined and self.layout.next_flags(self._root).get("kubeconfig")):
            return None
        try:
            return Workloads(NodeApi(self.layout.kubeconfig(self._root)))
        except ProvisionError as error:
            raise ProvisionError(
                f"A kubelet restart could not be verified now. {error} Mend that, and run again."
            ) from None

    @functools.cached_property
    def settings(self) -> config.Config:
        """Those of the running kubelet, or else of the next. A host with no kubelet that we know has none."""
        if not self.is_known:
            return {}
        return self.running.config if self.running else Next(self._root, self.layout).config

    def pod_test(self, settings: config.Config) -> PodTest:
        """All the parts of a change share one, so that a pod is tried before the first of them."""
        runtime = self.runtime(settings)
        socket = runtime.socket if runtime else None
        if socket not in self._pod_tests:
            api = self.workloads.api if self.workloads else None
            canary = Canary(self._root, api, runtime, lambda: Log(self._root, Systemd(self._run), self.layout))
            self._pod_tests[socket] = PodTest(canary, self.options.verify_timeout, self.options.verify_pod)
        return self._pod_tests[socket]

    def runtime(self, settings: config.Config) -> Runtime | None:
        endpoint = settings.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
        if endpoint not in self._runtimes:
            self._runtimes[endpoint] = find_runtime(self._root, self._run, endpoint)
        return self._runtimes[endpoint]

    @functools.cached_property
    def version(self) -> str:
        return facts.version(self._root, self._run, self.layout)

    @functools.cached_property
    def our_fields(self) -> set[str]:
        """The fields that this run answers for: those that the user sets, and those that our drop-in has set."""
        if self._settings is None:
            return set()
        fields = set(self._settings)
        for path in drop_in.paths(self._root, self.found):
            fields.update(drop_in.settings_at(self._root, path))
        return drop_in.with_pull_pair(fields)

    def claim(self, fields: Iterable[str]) -> None:
        """Answer for these fields too. Their values are worked out on the node."""
        self.our_fields.update(fields)

    def _lasts(self, process: Process) -> bool:
        """A kubelet in a crash loop also runs, for a few seconds at a time."""
        age = process.age(self._root)
        if age is None or age > _CRASHES_WITHIN:
            return True
        restarts = Systemd(self._run).properties(self.layout.unit, "NRestarts").get("NRestarts", "0")
        # RKE2 restarts its kubelet itself, so systemd does not count that.
        if restarts != "0" or self.layout.name == "rke2":
            deadline = time.monotonic() + _CRASHES_WITHIN - age
            while process.is_alive(self._root) and time.monotonic() < deadline:
                time.sleep(0.5)
        return process.is_alive(self._root)


class Node(NamedTuple):
    root: Root
    run: Runner
    kubelet: Kubelet
    interpreter: str
    """The Python that is to run the worker."""
    supplies: Mapping[str, str]
    """What the controller has sent, for the `needs` of an earlier plan."""

    @property
    def systemd(self) -> Systemd:
        return Systemd(self.run)
