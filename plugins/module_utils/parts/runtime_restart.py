"""containerd's restart. Containers keep running."""

from __future__ import annotations

import contextlib
import os
import time
from functools import partial
from typing import Iterator

from ..engine.actions import command, restart
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan, Restart
from ..host.errors import ProvisionError
from ..host.root import Root
from ..runtime.settings import Runtime
from .node import Node

SERVICE = "the runtime's restart"


def request(node: Node, runtime: Runtime, reason: str) -> Restart:
    return Restart(SERVICE, reason, partial(_plan, node, runtime))


def _plan(node: Node, runtime: Runtime, future: Root, reasons: str) -> Plan:
    commands = [
        command("systemctl", "reset-failed", runtime.unit, may_fail=True),
        command("systemctl", "restart", "--no-block", runtime.unit),
    ]
    change = Change(runtime.unit, "running", "restarted", reasons)
    return Plan([restart(node.run, commands, partial(_watching, node, runtime), change)], disruption=Disruption.RESTART)


@contextlib.contextmanager
def _watching(node: Node, runtime: Runtime, forward: bool) -> Iterator[None]:
    """This only sees it come up. The test pod shows that it works."""
    systemd = node.systemd
    systemd.refresh(runtime.unit)
    old_run = systemd.show(runtime.unit, "InvocationID")
    since = time.time()
    yield
    timeout = node.kubelet.options.verify_timeout
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        unit = systemd.properties(runtime.unit, "InvocationID", "SubState")
        is_new = unit["InvocationID"] not in (old_run, "")
        if is_new and unit["SubState"] == "running" and os.path.exists(node.root.path(runtime.socket)):
            return
        if is_new and unit["SubState"].startswith(("auto-restart", "failed", "dead")):
            said = [line for line in systemd.journal(runtime.unit, since) if line.startswith("containerd: ")]
            reason = f"It said: {said[-1]}" if said else f"See `journalctl -u {runtime.unit}`."
            raise ProvisionError(f"containerd stopped right after it started. {reason}")
        time.sleep(0.2)
    raise ProvisionError(f"containerd did not start within {timeout:.0f} s. See `journalctl -u {runtime.unit}`.")
