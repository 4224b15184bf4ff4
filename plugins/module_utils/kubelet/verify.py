"""Verify a restart of the kubelet, with no more than the node's own credentials."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import Iterator, NamedTuple

from ..api.kubeconfig import Kubeconfig
from ..api.node import NodeApi, is_ready
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from . import config, endpoints, flags, started
from .layout import Layout
from .process import Process, find_kubelet, read_kubelet
from .workloads import Workloads

# The kubelet serves /healthz before it starts its container manager, which can still end it.
STEADY_SECONDS = 10
_INTERVAL = 1
_FATAL = re.compile(
    r'"command failed"|^Error: |^F\d{4} |^panic: |"Failed to start |"Failed to listen '
    r"|level=fatal|[Kk]ubelet exited: fail"
)
_STOPPED = "stopped right after it started"


class Demands(NamedTuple):
    """What a restart has to show."""

    timeout: float
    spare_workloads: bool
    kubeconfig: str | None
    """Credentials that may read /configz."""
    fields: config.Config


class Verifier:
    def __init__(self, root: Root, systemd: Systemd, layout: Layout, demands: Demands) -> None:
        """Note how the node is now. This fails if a restart could not be verified."""
        self._root = root
        self._systemd = systemd
        self._layout = layout
        self._demands = demands
        if systemd.is_stopped(layout.unit):
            raise ProvisionError("The kubelet is stopped, so a change cannot be verified. Start it, and run again.")
        try:
            self._api = NodeApi(layout.kubeconfig(root)) if layout.next_flags(root).get("kubeconfig") else None
            self.workloads = Workloads(self._api) if self._api else None
            self._reader = Kubeconfig(root, demands.kubeconfig) if demands.kubeconfig else None
            if self._reader and layout.process:
                self._configz(self._reader, layout.process)
        except ProvisionError as error:
            raise ProvisionError(
                f"A kubelet restart could not be verified now. {error} Mend that, and run again."
            ) from None
        # A node that still waits for its network plugin is not Ready, and a restart will not alter that.
        self._was_ready = bool(self.workloads and is_ready(self.workloads.node))

    def checks(self, settings: config.Config) -> str:
        """Say which checks a restart with these settings gets."""
        made = {
            "new process": True,
            "/healthz": bool(settings["healthzPort"]),
            "Lease": bool(self._api),
            "Ready": self._was_ready,
            "pods and devices": bool(self._api) and self._demands.spare_workloads,
            "/configz": bool(self._reader),
        }
        done, left = (", ".join(name for name in made if made[name] == wanted) for wanted in (True, False))
        return f"Checked: {done}. Not checked: {left or 'nothing'}."

    @contextlib.contextmanager
    def watching(self, forward: bool) -> Iterator[None]:
        """Surround a restart, and raise with the kubelet's own reason unless the new process proves to work.

        The way back needs only a healthy kubelet.
        """
        unit = self._layout.unit
        began = time.time()
        logged = len(self._own_log())
        old_run = self._systemd.show(unit, "InvocationID")
        old = find_kubelet(self._root)
        self._systemd.refresh(unit)
        yield
        deadline = time.monotonic() + self._demands.timeout
        try:
            process = self._new_process(old_run, old, deadline)
            self._verify(process, deadline, forward)
        except ProvisionError as error:
            reason = fatal_line(self._own_log()[logged:] + self._systemd.journal(unit, began))
            said = f"It said: {reason}" if reason else f"See `journalctl -u {unit}`."
            raise ProvisionError(f"The kubelet {error}. {said}") from None
        found = config.effective(self._root, flags.parse(process.command))
        start = started.Start(process.identity(self._root), found, proc.swap_total(self._root), certain=True)
        started.note(self._root.path(STATE_DIR), start)

    def _new_process(self, old_run: str, old: Process | None, deadline: float) -> Process:
        while time.monotonic() < deadline:
            unit = self._systemd.properties(self._layout.unit, "InvocationID", "SubState", "MainPID")
            if unit["InvocationID"] not in (old_run, ""):
                if unit["SubState"] in ("auto-restart", "failed", "dead"):
                    raise ProvisionError(_STOPPED)
                is_child = self._layout.name == "rke2"
                process = find_kubelet(self._root) if is_child else read_kubelet(self._root, int(unit["MainPID"]))
                if process and process != old:
                    return process
            time.sleep(0.2)
        raise ProvisionError(f"did not start within {self._demands.timeout:.0f} s")

    def _verify(self, process: Process, deadline: float, forward: bool) -> None:
        since = time.time()
        healthy_since = time.monotonic()
        expected = self._layout.next_flags(self._root)
        given = flags.parse(process.command)
        for flag in ("config", "config-dir"):
            if given.get(flag) != expected.get(flag):
                raise ProvisionError(f"started with --{flag}={given.get(flag)}, not {expected.get(flag)}")
        settings = config.with_defaults(config.effective(self._root, given))
        spared = self.workloads if forward and self._demands.spare_workloads else None
        while process.is_alive(self._root):
            if settings["healthzPort"] and not endpoints.is_healthy(settings):
                healthy_since = time.monotonic()
                lacking = "did not answer /healthz"
            elif time.monotonic() - healthy_since < STEADY_SECONDS:
                lacking = "did not keep a steady /healthz"
            else:
                lacking = self._cluster_view(since, spared)
            # Look all along: a controller soon deletes a pod that has failed.
            killed = self._killed(spared)
            if killed:
                raise ProvisionError(f"killed {killed} when it started")
            if not lacking:
                return self._check_configz(process) if forward else None
            if time.monotonic() > deadline:
                raise ProvisionError(f"{lacking} within {self._demands.timeout:.0f} s")
            time.sleep(_INTERVAL)
        raise ProvisionError(_STOPPED)

    def _cluster_view(self, since: float, spared: Workloads | None) -> str:
        if not self._api:
            return ""
        try:
            if self._api.lease_renewed() < since:
                return "did not renew its Lease"
            node = self._api.whole()
        except ProvisionError as error:
            return f"could not be seen through the API server ({error})"
        if self._was_ready and not is_ready(node):
            return "did not report Ready"
        outgrown = spared.outgrown(node) if spared else ""
        if outgrown:
            raise ProvisionError(f"now has less {outgrown} than its pods request, and its next start would kill some")
        missing = spared.missing_devices(node) if spared else ""
        return missing and f"got back only {missing}"

    def _killed(self, spared: Workloads | None) -> str:
        with contextlib.suppress(ProvisionError):
            return spared.killed() if spared else ""
        return ""

    def _check_configz(self, process: Process) -> None:
        if self._reader:
            wrong = endpoints.not_in_effect(self._demands.fields, self._configz(self._reader, process))
            if wrong:
                raise ProvisionError(f"runs with another value of {', '.join(wrong)}, as its /configz shows")

    def _configz(self, reader: Kubeconfig, process: Process) -> config.Config:
        given = flags.parse(process.command)
        return endpoints.configz(self._root, given, config.with_defaults(config.effective(self._root, given)), reader)

    def _own_log(self) -> list[str]:
        """RKE2 keeps its kubelet's output out of the journal."""
        if self._layout.name != "rke2":
            return []
        agent = os.path.dirname(self._layout.next_flags(self._root)["kubeconfig"])
        return (self._root.read_optional(f"{agent}/logs/kubelet.log") or "").splitlines()


def fatal_line(journal: list[str]) -> str:
    line = next((line for line in journal if _FATAL.search(line)), "")
    # A validation error ends with a dump of the whole config, secrets included.
    line = line.partition(", path: &")[0]
    return re.sub(r"^[EF]\d{4} [\d:.]+ +\d+ \S+\] ", "", line)[:1000]
