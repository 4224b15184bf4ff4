"""What the kernel says about memory, swap and this boot."""

from __future__ import annotations

import contextlib
import itertools
import re
from typing import Iterable, NamedTuple

from .root import Root

SWAPS = "/proc/swaps"
_LISTEN = "0A"
CGROUP_V2_FILE = "/sys/fs/cgroup/cgroup.controllers"


class SwapArea(NamedTuple):
    path: str
    size: int
    used: int
    priority: int = -1


def swap_areas(root: Root) -> list[SwapArea]:
    """List the swap that is on, in bytes. A kernel built without swap has no /proc/swaps."""
    rows = (line.split() for line in (root.read_optional(SWAPS) or "").splitlines()[1:])
    return [
        SwapArea(row[0].replace("\\040", " "), int(row[-3]) * 1024, int(row[-2]) * 1024, int(row[-1]))
        for row in rows
        if row
    ]


def swaps_text(areas: Iterable[SwapArea]) -> str:
    """Return what /proc/swaps would hold, for a plan to read."""
    lines = ["Filename Type Size Used Priority"]
    for area in areas:
        name = area.path.replace(" ", "\\040")
        lines.append(f"{name} file {area.size // 1024} {area.used // 1024} {area.priority}")
    return "\n".join(lines)


def swap_total(root: Root) -> int:
    return sum(area.size for area in swap_areas(root))


def memory(root: Root, field: str) -> int:
    """Return one field of /proc/meminfo, in bytes."""
    rows = (line.split() for line in root.read("/proc/meminfo").splitlines())
    return {row[0]: int(row[1]) * 1024 for row in rows}[f"{field}:"]


def nominal_memory(root: Root) -> list[int]:
    """Return the size of the machine's memory, and then what a kernel that keeps a little more or less would give.

    MemTotal lacks what the kernel keeps for itself, so it is rounded up to a sixteenth of the next power of two.
    """
    total = memory(root, "MemTotal")
    sizes = []
    for size in (total, int(total * 0.97), int(total * 1.03)):
        step = 2 ** (size - 1).bit_length() // 16
        sizes.append(-(-size // step) * step)
    return sizes


def processes_named(root: Root, program: str) -> list[int]:
    found = []
    for pid in filter(str.isdigit, root.names("/proc")):
        with contextlib.suppress(OSError):
            if root.read(f"/proc/{pid}/comm") == f"{program}\n":
                found.append(int(pid))
    return found


def is_running(root: Root, program: str) -> bool:
    return bool(processes_named(root, program))


def listening_ports(root: Root, pid: int) -> set[int]:
    """Return the TCP ports that anything in this process's network namespace listens on."""
    ports: set[int] = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), open(root.path(f"/proc/{pid}/net/{table}"), encoding="ascii") as rows:
            next(rows, None)
            # Listening sockets come first, and a busy node has very many of the others.
            listening = itertools.takewhile(lambda row: row[3] == _LISTEN, map(str.split, rows))
            ports.update(int(row[1].rpartition(":")[2], 16) for row in listening)
    return ports


def kernel_release(root: Root) -> tuple[int, ...]:
    """Return the major and the minor number of the running kernel."""
    return tuple(map(int, re.findall(r"\d+", root.read("/proc/sys/kernel/osrelease"))[:2]))


def boot_id(root: Root) -> str:
    return (root.read_optional("/proc/sys/kernel/random/boot_id") or "").strip()


def kernel_arguments(root: Root) -> list[str]:
    return (root.read_optional("/proc/cmdline") or "").split()


def kernel_name(root: Root) -> str:
    return (root.read_optional("/proc/sys/kernel/osrelease") or "").strip()


def uptime(root: Root) -> float | None:
    text = root.read_optional("/proc/uptime")
    return float(text.split()[0]) if text else None


def has_cgroup_v2(root: Root) -> bool:
    return root.exists(CGROUP_V2_FILE)


def online_cpus(root: Root) -> set[int]:
    return numbers_in(root.read_optional("/sys/devices/system/cpu/online") or "")


def numbers_in(text: str) -> set[int]:
    """Read a list of CPUs or ports, such as 0-3,8."""
    ranges = re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", text)
    return {number for first, last in ranges for number in range(int(first), int(last or first) + 1)}
