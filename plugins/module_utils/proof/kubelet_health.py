"""Verify a restart of the kubelet, with no more than the node's own credentials."""

from __future__ import annotations

import contextlib
import time
from typing import Callable, Mapping

from ..api import devices
from ..api.kubeconfig import Kubeconfig
from ..api.node import internal_addresses, is_ready, pressures
from ..host import page_pool, proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import STOPPED_AT_ONCE
from ..host.waiting import until_no_fault
from ..kubelet import config, endpoints, flags, started
from ..kubelet.process import Process, find_kubelet, read_kubelet
from ..kubelet.view import Kubelet
from ..kubelet.workloads import Workloads, missing_devices
from ..tuning import hugepages
from .evidence import Evidence

# The kubelet serves /healthz before it starts its container manager, which can still end it.
STEADY_SECONDS = 10
_STATUS_SYNC_SECONDS = 12
# It needs one round of 10 s to measure, one to judge, and one to report a pressure.
_PRESSURE_SECONDS = 30
_INTERVAL = 0.25
_API_INTERVAL = 1
_EVICTION_FIELDS = ("evictionHard", "evictionSoft", "kubeReserved", "systemReserved")


class Verifier:
    """Watches the new kubelet. What did not work before the restart is not asked of it."""

    def __init__(
        self, kubelet: Kubelet, future: Root, timeout: float, spares_pods: bool, configz_kubeconfig: str | None
    ) -> None:
        """Look at the kubelet before the change, and refuse if its restart could not be verified."""
        self._has_our_pages = future.exists(hugepages.FILE)
        self._kubelet = kubelet
        self._root = kubelet.root
        self._timeout = timeout
        self._api = kubelet.workloads.api if kubelet.workloads else None
        self._node_before = kubelet.workloads.node if kubelet.workloads else {}
        self._spared = kubelet.workloads if spares_pods else None
        spared = self._spared
        self._devices_before = devices.counted_in(spared.node, spared.api) if spared else {}
        if kubelet.systemd.is_stopped(kubelet.layout.unit):
            raise ProvisionError("The kubelet is stopped, so a change cannot be verified. Start it, and run again.")
        self._reader = Kubeconfig(self._root, configz_kubeconfig) if configz_kubeconfig else None
        if self._reader and kubelet.process:
            self._configz(self._reader, kubelet.process)
        known = internal_addresses(self._node_before) if kubelet.running else []
        self._addresses = [address for address in known if endpoints.serves_tls(address, kubelet.config["port"])]

    def verify(self, fields: config.Config, evidence: Evidence, since: float, when_healthy: Callable[[], None]) -> None:
        """Raise with the kubelet's own reason unless the new process works, and has these fields of ours.

        `when_healthy` is called each time that its /healthz answers.
        """

        def check(process: Process, settings: config.Config, deadline: float) -> None:
            seconds = self._steady_seconds(settings)
            deadline += seconds - STEADY_SECONDS
            for find_fault in (
                _unsteadiness(settings, seconds, when_healthy),
                _paced(lambda: self._in_cluster(process, self._what_was_lost)),
                lambda: self._silent_port(settings),
            ):
                self._wait(find_fault, process, deadline, self._spared)
            self._wait_for_late_reports(process)
            wrong = endpoints.not_in_effect(fields, self._configz(self._reader, process)) if self._reader else []
            if wrong:
                raise ProvisionError(f"runs with another value of {', '.join(wrong)}, as its /configz shows")
            self._note(evidence, settings)

        self._with_new_kubelet(since, check)

    def verify_after_undo(self, since: float) -> None:
        """Raise unless the kubelet is healthy again, if it was before."""

        def check(process: Process, settings: config.Config, deadline: float) -> None:
            self._wait(_unsteadiness(settings, STEADY_SECONDS), process, deadline)
            self._wait(_paced(lambda: self._in_cluster(process, lambda node: "")), process, deadline)

        if self._kubelet.running:
            self._with_new_kubelet(since, check)

    def _with_new_kubelet(self, since: float, check: Callable[[Process, config.Config, float], None]) -> None:
        deadline = time.monotonic() + self._timeout
        try:
            process = self._new_process(since)
            found = self._config_of(process)
            check(process, config.with_defaults(found), deadline)
        except ProvisionError as error:
            was_down = "" if self._kubelet.running else " It was down before the change too."
            raise ProvisionError(f"The kubelet {error}.{was_down} {self._kubelet.log(since).reason()}") from None
        start = started.Start(process.identity(self._root), found, proc.swap_total(self._root), certain=True)
        started.note(self._root.path(STATE_DIR), start)

    def _new_process(self, since: float) -> Process:
        layout = self._kubelet.layout

        def find(unit: Mapping[str, str]) -> Process | None:
            if not layout.is_rancher:
                return read_kubelet(self._root, int(unit["MainPID"]))
            # Theirs may be a child of the unit's process, and the old one may outlive the old service for a while.
            child = find_kubelet(self._root)
            age = child.age(self._root) if child else None
            return child if age is not None and age <= time.monotonic() - since + started.CLOCK_SLACK else None

        may_loop = not self._kubelet.running and not layout.is_rancher
        return self._kubelet.systemd.wait_for_start(layout.unit, since, self._timeout, find, waits_for_job=may_loop)

    def _config_of(self, process: Process) -> config.Config:
        expected = self._kubelet.layout.next_flags(self._root)
        given = flags.parse(process.command)
        for flag in ("config", "config-dir"):
            if given.get(flag) != expected.get(flag):
                raise ProvisionError(f"started with --{flag}={given.get(flag)}, not {expected.get(flag)}")
        return config.effective(self._root, given)

    def _wait(
        self, find_fault: Callable[[], str], process: Process, deadline: float, spared: Workloads | None = None
    ) -> None:
        """Wait for a fault to clear. Killed pods are looked for all along, since a controller soon deletes them."""

        @_paced
        def find_killed() -> str:
            with contextlib.suppress(ProvisionError):
                return spared.killed() if spared else ""
            return ""

        def look() -> str:
            killed = find_killed()
            if killed:
                raise ProvisionError(f"killed {killed} when it started")
            if not process.is_alive(self._root):
                raise ProvisionError(STOPPED_AT_ONCE)
            return find_fault()

        fault = until_no_fault(look, deadline - time.monotonic(), _INTERVAL)
        if fault:
            raise ProvisionError(f"{fault} within {self._timeout:.0f} s")

    def _wait_for_late_reports(self, process: Process) -> None:
        """Go on looking for killed pods for a while, if any pod is not ready again.

        The kubelet reports a pod that it has turned away as failed only at its next sync of statuses, which can come
        just after the watch. A pod that is merely slow to be ready is no fault here.
        """
        spared, end = self._spared, time.monotonic() + _STATUS_SYNC_SECONDS

        def lingering() -> str:
            with contextlib.suppress(ProvisionError):
                return "waits for a pod" if spared and time.monotonic() < end and not spared.are_settled() else ""
            return ""

        self._wait(_paced(lingering), process, end + _STATUS_SYNC_SECONDS, spared)

    def _steady_seconds(self, settings: config.Config) -> int:
        before = self._kubelet.running.config if self._kubelet.running else settings
        may_press = self._api and any(before.get(field) != settings.get(field) for field in _EVICTION_FIELDS)
        return _PRESSURE_SECONDS if may_press else STEADY_SECONDS

    def _in_cluster(self, process: Process, judge: Callable[[config.Config], str]) -> str:
        """Say what the cluster does not see of the new kubelet yet. `judge` gets its Node once that is Ready."""
        if not self._api:
            return ""
        try:
            if self._api.lease_renewed() < time.time() - (process.age(self._root) or 0):
                return "did not renew its Lease"
            node = self._api.whole()
        except ProvisionError as error:
            return f"could not be seen through the API server ({error})"
        # A node that still waits for its network plugin is not Ready, and a restart will not alter that.
        return "did not report Ready" if is_ready(self._node_before) and not is_ready(node) else judge(node)

    def _what_was_lost(self, node: config.Config) -> str:
        pressed = sorted(pressures(node) - pressures(self._node_before)) if self._kubelet.running else []
        if pressed:
            raise ProvisionError(f"reports {' and '.join(pressed)}, so it evicts pods and admits few new ones")
        outgrown = self._spared.outgrown(node) if self._spared else ""
        if outgrown:
            raise ProvisionError(f"now has less {outgrown} than its pods request, and its next start would kill some")
        unseen = page_pool.not_shown(self._root, node) if self._has_our_pages else []
        if unseen:
            return f"did not report its {' and '.join(unseen)}"
        return self._missing_devices(self._spared, node) if self._spared else ""

    def _missing_devices(self, spared: Workloads, node: config.Config) -> str:
        try:
            missing = missing_devices(self._devices_before, devices.counted_in(node, spared.api))
        except ProvisionError as error:
            return f"could not be seen through the API server ({error})"
        return missing and f"got back only {missing}"

    def _due_addresses(self, settings: config.Config) -> list[str]:
        """Return where it must still answer. Settings that give an address up are refused, unless they are meant."""
        return [address for address in self._addresses if endpoints.binds(settings, address)]

    def _silent_port(self, settings: config.Config) -> str:
        port = settings["port"]
        silent = [address for address in self._due_addresses(settings) if not endpoints.serves_tls(address, port)]
        hint = " (its certificate request may need your approval)" if settings.get("serverTLSBootstrap") else ""
        return f"did not answer at {silent[0]}, port {port}{hint}" if silent else ""

    def _note(self, evidence: Evidence, settings: config.Config) -> None:
        made = {
            "new process": True,
            "/healthz": settings["healthzPort"],
            "its port": self._due_addresses(settings),
            "Lease": self._api,
            "Ready": is_ready(self._node_before),
            "no new pressure": self._api and self._kubelet.running,
            "pods and devices": self._spared,
            "/configz": self._reader,
        }
        for name, was_made in made.items():
            (evidence.checked if was_made else evidence.not_checked)(name)

    def _configz(self, reader: Kubeconfig, process: Process) -> config.Config:
        given = flags.parse(process.command)
        return endpoints.configz(self._root, given, config.with_defaults(config.effective(self._root, given)), reader)


def _paced(ask: Callable[[], str]) -> Callable[[], str]:
    """Return a probe that repeats its last answer for a second, to spare the API server."""
    answer, next_time = "", time.monotonic()

    def probe() -> str:
        nonlocal answer, next_time
        if time.monotonic() >= next_time:
            answer = ask()
            next_time = time.monotonic() + _API_INTERVAL
        return answer

    return probe


def _unsteadiness(
    settings: config.Config, seconds: int, when_healthy: Callable[[], None] = lambda: None
) -> Callable[[], str]:
    """Return a probe that finds a fault until /healthz has answered for these seconds on end."""
    healthy_since = time.monotonic()

    def find_fault() -> str:
        nonlocal healthy_since
        if settings["healthzPort"] and not endpoints.is_healthy(settings):
            healthy_since = time.monotonic()
            return "did not answer /healthz"
        if settings["healthzPort"]:
            when_healthy()
        return "did not keep a steady /healthz" if time.monotonic() - healthy_since < seconds else ""

    return find_fault
