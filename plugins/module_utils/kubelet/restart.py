"""Restart the kubelet and verify it, with no more than the node's own credentials."""

from __future__ import annotations

import http.client
import re
import time

from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.systemd import Systemd
from . import config, drop_in, flags, layout
from .process import Process, read_kubelet

# The kubelet serves /healthz before it starts its container manager, which can still end it.
STEADY_SECONDS = 10
_INTERVAL = 0.5
_FATAL = re.compile(r'"command failed"|^Error: |^F\d{4} |^panic: |"Failed to start |"Failed to listen ')


class Restarter:
    def __init__(self, root: Root, systemd: Systemd, timeout: float) -> None:
        """Note how the node is now. This fails if a restart could not be verified."""
        self._root, self._systemd, self._timeout = root, systemd, timeout
        if systemd.is_stopped(layout.UNIT):
            raise ProvisionError("The kubelet is stopped, so a change cannot be verified. Start it, and run again.")
        try:
            self._api = NodeApi(layout.kubeconfig(root))
            # A node that still waits for its network plugin is not Ready, and a restart will not alter that.
            self._was_ready = self._api.is_ready()
        except ProvisionError as error:
            raise ProvisionError(
                f"A kubelet restart could not be verified now. {error} Mend that, and run again."
            ) from None

    def restart(self) -> Process:
        """Return the new process once it is proven, or raise with the kubelet's own reason."""
        began = time.time()
        self._systemd.restart(layout.UNIT)
        try:
            return self._verify(since=time.time())
        except ProvisionError as error:
            reason = fatal_line(self._systemd.journal(layout.UNIT, began))
            said = f"It said: {reason}" if reason else "See `journalctl -u kubelet`."
            raise ProvisionError(f"The kubelet {error}. {said}") from None

    def _verify(self, since: float) -> Process:
        deadline = time.monotonic() + self._timeout
        process = self._new_process(deadline)
        expected, given = drop_in.next_flags(self._root), flags.parse(process.command)
        for flag in ("config", "config-dir"):
            if given.get(flag) != expected.get(flag):
                raise ProvisionError(f"started with --{flag}={given.get(flag)}, not {expected.get(flag)}")
        settings = config.with_defaults(config.effective(self._root, given))
        healthy_since = time.monotonic()
        while process.is_alive(self._root):
            if not _healthz(settings):
                healthy_since, lacking = time.monotonic(), "did not answer /healthz"
            elif time.monotonic() - healthy_since < STEADY_SECONDS:
                lacking = "did not keep a steady /healthz"
            else:
                lacking = self._cluster_view(since)
                if not lacking:
                    return process
            if time.monotonic() > deadline:
                raise ProvisionError(f"{lacking} within {self._timeout:.0f} s")
            time.sleep(_INTERVAL)
        raise ProvisionError("stopped right after it started")

    def _new_process(self, deadline: float) -> Process:
        while time.monotonic() < deadline:
            pid = self._systemd.main_pid(layout.UNIT)
            if not pid:
                raise ProvisionError("stopped right after it started")
            process = read_kubelet(self._root, pid)
            if process:
                return process
            time.sleep(0.1)
        raise ProvisionError(f"is not the main process of {layout.UNIT}")

    def _cluster_view(self, since: float) -> str:
        try:
            if self._api.lease_renewed() < since:
                return "did not renew its Lease"
            return "did not report Ready" if self._was_ready and not self._api.is_ready() else ""
        except ProvisionError as error:
            return f"could not be seen through the API server ({error})"


def fatal_line(journal: list[str]) -> str:
    line = next((line for line in journal if _FATAL.search(line)), "")
    # A validation error ends with a dump of the whole config, secrets included.
    line = line.partition(", path: &")[0]
    return re.sub(r"^[EF]\d{4} [\d:.]+ +\d+ \S+\] ", "", line)[:1000]


def _healthz(settings: config.Config) -> bool:
    if not settings["healthzPort"]:
        return True
    bound = str(settings["healthzBindAddress"])
    address = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
    connection = http.client.HTTPConnection(address, settings["healthzPort"], timeout=5)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
