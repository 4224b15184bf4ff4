"""The running kubelet, as /proc shows it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..host import proc
from ..host.root import Root
from . import rancher

_YOUNG_SECONDS = 5
_WHOLE_SECONDS = 30
# With `log:` set, k3s starts itself again through /proc/self/exe, and that child is the real one.
_K3S = ("k3s", "k3s-server", "k3s-agent", "exe")


class Process(NamedTuple):
    pid: int
    command: list[str]
    started: float | None
    """Seconds after boot."""
    unit: str = ""
    is_embedded: bool = False
    """k3s runs the kubelet inside its own process, and `command` is what its settings make of it."""

    def identity(self, root: Root) -> str:
        """Return a text that no other process shares, in this boot or another."""
        return f"{proc.boot_id(root)}/{self.pid}/{self.started}"

    def age(self, root: Root) -> float | None:
        now = proc.uptime(root)
        return None if now is None or self.started is None else now - self.started

    def is_alive(self, root: Root) -> bool:
        if self.started is None:
            return read_kubelet(root, self.pid) == self
        try:
            return _start_time(root.read(f"/proc/{self.pid}/stat")) == self.started
        except OSError:
            return False


class Search:
    """Look for the kubelet time after time, without reading every process of a busy node each time.

    A process is read only while it is young, since its exec may be yet to come.
    A script may exec later still, and ids are used again, so now and then all are read anew.
    """

    def __init__(self, root: Root) -> None:
        self._root = root
        self._whole_at = 0.0
        self._first_seen: dict[str, float] = {}

    def find(self, now: float) -> Process | None:
        is_whole = now >= self._whole_at
        if is_whole:
            self._whole_at = now + _WHOLE_SECONDS
        self._first_seen = {name: self._first_seen.get(name, now) for name in self._root.names("/proc")}
        names = (name for name, seen in self._first_seen.items() if is_whole or now - seen < _YOUNG_SECONDS)
        found = (read_kubelet(self._root, int(name)) for name in names if name.isdigit())
        process = min(filter(None, found), key=lambda each: each.started or 0, default=None)
        if process:
            self._first_seen = {}
        return process


def find_kubelet(root: Root) -> Process | None:
    return Search(root).find(0)


def read_kubelet(root: Root, pid: int) -> Process | None:
    """Return the process if it is this node's kubelet, and not a namesake of a user or in a pod."""
    try:
        # Reading cmdline waits for the process's memory lock, so look at the name first.
        name = (root.read_optional(f"/proc/{pid}/comm") or "kubelet").strip()
        if name != "kubelet" and name not in _K3S:
            return None
        command = root.read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
        status, cgroup, stat = (
            root.read_optional(f"/proc/{pid}/{file}") or "" for file in ("status", "cgroup", "stat")
        )
    except OSError:
        return None
    # k3s overwrites its command line with two words, to hide its token.
    embedded = re.match(r"(\S*k3s) (server|agent)\b", " ".join(command))
    if not (embedded or os.path.basename(command[0]) == "kubelet") or {"--version", "--help", "-h"} & set(command):
        return None
    if re.search(r"^Uid:\s+[1-9]|^NSpid:\t\d+\t", status, re.MULTILINE) or "kubepods" in cgroup:
        return None
    found = re.search(r"^(?:0:|\d+:name=systemd):.*?/([^/]+\.service)(?:/|$)", cgroup, re.MULTILINE)
    unit = found[1] if found else ""
    if embedded:
        own_unit = unit or rancher.UNITS["k3s"][embedded[2] == "agent"]
        command = [embedded[1], *rancher.kubelet_flags(root, "k3s", own_unit)]
    return Process(pid, command, _start_time(stat), unit, bool(embedded))


def _start_time(stat: str) -> float | None:
    fields = stat.rpartition(")")[2].split()
    return int(fields[19]) / os.sysconf("SC_CLK_TCK") if len(fields) > 19 and fields[0] != "Z" else None
