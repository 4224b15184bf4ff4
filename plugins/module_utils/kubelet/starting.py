"""Find the kubelet, and wait for one that is starting.

The undo of a killed run only queues its restarts. Taken for down, the kubelet would be changed with no drain and no
look at its pods.
"""

from __future__ import annotations

import contextlib
import time

from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.waiting import until
from .layout import Layout, find

RUNTIME_UNIT = "containerd.service"
# A start that never ends is a broken node, which a run must still be able to fix.
_SECONDS = 30


def find_once_started(root: Root, systemd: Systemd) -> Layout | None:
    def has_settled(found: Layout | None) -> bool:
        # A host on which systemd does not run is refused later, by name.
        with contextlib.suppress(ProvisionError):
            return not (found and found.unit and _is_starting(root, systemd, found))
        return True

    return until(lambda: find(root), _SECONDS, 0.5, is_done=has_settled)


def _is_starting(root: Root, systemd: Systemd, found: Layout) -> bool:
    if systemd.has_job(RUNTIME_UNIT, found.unit):
        return True
    if found.process:
        return not found.process.is_alive(root)
    # The unit's program runs, and has yet to become the kubelet or to start it.
    started_at = systemd.started_at(found.unit)
    return bool(started_at and time.time() - started_at < _SECONDS and systemd.show(found.unit, "MainPID") != "0")
