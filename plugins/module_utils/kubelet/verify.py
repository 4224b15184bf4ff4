"""Verify a restart of the kubelet, with no more than the node's own credentials."""

from __future__ import annotations

import contextlib
import time
from typing import Callable, Iterator, NamedTuple

from ..api.kubeconfig import Kubeconfig
from ..api.node import internal_addresses, is_ready, pressures
from ..engine.plan import Report
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..tuning import hugepages
from . import config, endpoints, flags, started
from .canary import PodError
from .layout import Layout
from .log import Log
from .pod_test import PodTest
from .process import Process, find_kubelet, read_kubelet
from .workloads import Workloads

# The kubelet serves /healthz before it starts its container manager, which can still end it.
STEADY_SECONDS = 10
# It needs one round of 10 s to measure, one to judge, and one to report a pressure.
_PRESSURE_SECONDS = 30
_EVICTION_FIELDS = ("evictionHard", "evictionSoft", "kubeReserved", "systemReserved")
_INTERVAL = 1
_STOPPED = "stopped right after it started"


class Demands(NamedTuple):
    """What a restart has to show."""

    timeout: float
    spare_workloads: bool
    pod_test: PodTest
    kubeconfig: str | None
    """Credentials that may read /configz."""
    fields: config.Config


class Before(NamedTuple):
    """The node before the change."""

    layout: Layout
    settings: config.Config | None
    """None if the kubelet is down."""
    workloads: Workloads | None
    """None if the kubelet has no API server."""


class _Health:
    def __init__(self, settings: config.Config, seconds: int) -> None:
        self._settings = settings
        self._since = time.monotonic()
        self.seconds = seconds

    def silent(self) -> str:
        if self._settings["healthzPort"] and not endpoints.is_healthy(self._settings):
            self._since = time.monotonic()
            return "did not answer /healthz"
        return ""

    def unsteady(self) -> str:
        is_young = time.monotonic() - self._since < self.seconds
        return self.silent() or ("did not keep a steady /healthz" if is_young else "")


class Verifier:
    """What did not work before the restart is not asked of the kubelet after it."""

    def __init__(self, root: Root, systemd: Systemd, before: Before, demands: Demands) -> None:
        """This fails if a restart could not be verified."""
        self._root = root
        self._systemd = systemd
        self._before = before
        self._demands = demands
        self._layout = before.layout
        self._api = before.workloads.api if before.workloads else None
        self._node = before.workloads.node if before.workloads else {}
        self._pod_test = demands.pod_test
        self._addresses: list[str] = []
        self.report = Report()
        """It is empty until a restart has been verified."""
        if systemd.is_stopped(self._layout.unit):
            raise ProvisionError("The kubelet is stopped, so a change cannot be verified. Start it, and run again.")
        self._reader = Kubeconfig(root, demands.kubeconfig) if demands.kubeconfig else None
        if self._reader and self._layout.process and before.settings:
            self._configz(self._reader, self._layout.process)

    @contextlib.contextmanager
    def watching(self, forward: bool) -> Iterator[None]:
        """Surround a restart, and raise with the kubelet's own reason unless the new process proves to work.

        The way back needs only a healthy kubelet.
        """
        if not forward and self._before.settings is None:
            yield
            return
        if forward:
            self._try_the_old_kubelet()
        unit = self._layout.unit
        log = Log(self._root, self._systemd, self._layout)
        self._systemd.refresh(unit)
        old_run = self._systemd.show(unit, "InvocationID")
        old = find_kubelet(self._root)
        yield
        deadline = time.monotonic() + self._demands.timeout
        try:
            process = self._new_process(old_run, old, deadline)
            self._verify(process, deadline, forward)
        except PodError as error:
            raise ProvisionError(f"The kubelet cannot start a new pod, as it could before: {error}") from None
        except ProvisionError as error:
            was_down = " It was down before the change too." if self._before.settings is None else ""
            raise ProvisionError(f"The kubelet {error}.{was_down} {log.reason()}") from None
        found = config.effective(self._root, flags.parse(process.command))
        start = started.Start(process.identity(self._root), found, proc.swap_total(self._root), certain=True)
        started.note(self._root.path(STATE_DIR), start)

    def _try_the_old_kubelet(self) -> None:
        settings = self._before.settings
        if settings:
            known = internal_addresses(self._node)
            self._addresses = [address for address in known if endpoints.serves_tls(address, settings["port"])]
        self._pod_test.before_change(settings)

    def _new_process(self, old_run: str, old: Process | None, deadline: float) -> Process:
        while time.monotonic() < deadline:
            unit = self._systemd.properties(self._layout.unit, "InvocationID", "SubState", "MainPID", "Job")
            # While the restart is only queued, a crash loop may still bring up a kubelet of its own.
            is_queued = bool(unit["Job"]) and self._before.settings is None and not self._layout.is_rancher
            if unit["InvocationID"] not in (old_run, "") and not is_queued:
                if unit["SubState"].startswith(("auto-restart", "failed", "dead")):
                    raise ProvisionError(_STOPPED)
                may_be_child = self._layout.is_rancher
                process = find_kubelet(self._root) if may_be_child else read_kubelet(self._root, int(unit["MainPID"]))
                if process and process != old:
                    return process
            time.sleep(0.2)
        raise ProvisionError(f"did not start within {self._demands.timeout:.0f} s")

    def _verify(self, process: Process, deadline: float, forward: bool) -> None:
        since = time.time()
        settings = self._settings_of(process)
        spared = self._before.workloads if forward and self._demands.spare_workloads else None

        def look() -> None:
            """Do this all along: a controller soon deletes a pod that has failed."""
            killed = self._killed(spared)
            if killed:
                raise ProvisionError(f"killed {killed} when it started")
            if not process.is_alive(self._root):
                raise ProvisionError(_STOPPED)

        def wait(lacking: Callable[[], str], until: float) -> None:
            while lack := lacking():
                look()
                if time.monotonic() > until:
                    raise ProvisionError(f"{lack} within {self._demands.timeout:.0f} s")
                time.sleep(_INTERVAL)
            look()

        health = _Health(settings, self._steady_seconds(settings) if forward else STEADY_SECONDS)
        wait(health.silent, deadline)
        began = time.monotonic()
        if forward:
            with contextlib.closing(self._pod_test.after_change(settings)) as pod_test:
                for dummy in pod_test:
                    look()
                    health.silent()
                    time.sleep(_INTERVAL)
        # The pod has had a timeout of its own, and a longer watch must not use this one up.
        deadline += time.monotonic() - began + health.seconds - STEADY_SECONDS
        wait(lambda: health.unsteady() or self._cluster_view(since, spared, forward), deadline)
        if forward:
            wait(lambda: self._silent_port(settings), deadline)
            self._conclude(process, settings)

    def _settings_of(self, process: Process) -> config.Config:
        expected = self._layout.next_flags(self._root)
        given = flags.parse(process.command)
        for flag in ("config", "config-dir"):
            if given.get(flag) != expected.get(flag):
                raise ProvisionError(f"started with --{flag}={given.get(flag)}, not {expected.get(flag)}")
        return config.with_defaults(config.effective(self._root, given))

    def _steady_seconds(self, settings: config.Config) -> int:
        before = self._before.settings or settings
        may_press = self._api and any(before.get(field) != settings.get(field) for field in _EVICTION_FIELDS)
        return _PRESSURE_SECONDS if may_press else STEADY_SECONDS

    def _cluster_view(self, since: float, spared: Workloads | None, forward: bool) -> str:
        if not self._api:
            return ""
        try:
            if self._api.lease_renewed() < since:
                return "did not renew its Lease"
            node = self._api.whole()
        except ProvisionError as error:
            return f"could not be seen through the API server ({error})"
        # A node that still waits for its network plugin is not Ready, and a restart will not alter that.
        if is_ready(self._node) and not is_ready(node):
            return "did not report Ready"
        pressed = sorted(pressures(node) - pressures(self._node)) if forward and self._before.settings else []
        if pressed:
            raise ProvisionError(f"reports {' and '.join(pressed)}, so it evicts pods and admits few new ones")
        outgrown = spared.outgrown(node) if spared else ""
        if outgrown:
            raise ProvisionError(f"now has less {outgrown} than its pods request, and its next start would kill some")
        unseen = hugepages.not_shown(self._root, node) if forward and self._root.exists(hugepages.FILE) else []
        if unseen:
            return f"did not report its {' and '.join(unseen)}"
        missing = spared.missing_devices(node) if spared else ""
        return missing and f"got back only {missing}"

    def _due_addresses(self, settings: config.Config) -> list[str]:
        """Settings that give an address up have been refused, unless the user means them."""
        return [address for address in self._addresses if endpoints.binds(settings, address)]

    def _silent_port(self, settings: config.Config) -> str:
        port = settings["port"]
        silent = [address for address in self._due_addresses(settings) if not endpoints.serves_tls(address, port)]
        hint = " (its certificate request may need your approval)" if settings.get("serverTLSBootstrap") else ""
        return f"did not answer at {silent[0]}, port {port}{hint}" if silent else ""

    def _killed(self, spared: Workloads | None) -> str:
        with contextlib.suppress(ProvisionError):
            return spared.killed() if spared else ""
        return ""

    def _conclude(self, process: Process, settings: config.Config) -> None:
        if self._reader:
            wrong = endpoints.not_in_effect(self._demands.fields, self._configz(self._reader, process))
            if wrong:
                raise ProvisionError(f"runs with another value of {', '.join(wrong)}, as its /configz shows")
        no_pod = self._pod_test.why_not_checked
        made = {
            "new process": True,
            "/healthz": bool(settings["healthzPort"]),
            "its port": bool(self._due_addresses(settings)),
            "Lease": bool(self._api),
            "Ready": is_ready(self._node),
            "no new pressure": bool(self._api and self._before.settings),
            "pods and devices": bool(self._api) and self._demands.spare_workloads,
            f"a new pod ({no_pod})" if no_pod else "a new pod on the host's network": not no_pod,
            "/configz": bool(self._reader),
        }
        done, left = (", ".join(name for name in made if made[name] == wanted) for wanted in (True, False))
        self.report = Report([f"Checked: {done}. Not checked: {left or 'nothing'}."], self._pod_test.warnings)

    def _configz(self, reader: Kubeconfig, process: Process) -> config.Config:
        given = flags.parse(process.command)
        return endpoints.configz(self._root, given, config.with_defaults(config.effective(self._root, given)), reader)
