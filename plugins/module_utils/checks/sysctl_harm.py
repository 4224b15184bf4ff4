"""Sysctls that the kernel would take, and that would break the node.

The proof after a change finds whatever stops new pods or connections at once. These checks are for the rest: harm that
comes too fast for an undo, or that shows only under load or at the next boot.
"""

from __future__ import annotations

import os
import re
from typing import Iterator, Mapping

from ..host import proc
from ..host.root import Root
from ..tuning import protected, sysctl_keys, sysctls

_NEEDED_BY_EVERY_NODE = ("net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding", "net.ipv4.conf.default.forwarding")
# Running daemons keep what they have, so a limit below these shows only when they next start.
LEAST = {
    "fs.epoll.max_user_watches": 8192,
    "fs.file-max": 65535,
    "fs.inotify.max_user_instances": 128,
    "fs.inotify.max_user_watches": 8192,
    "fs.mount-max": 10000,
    "fs.nr_open": 1048576,
    "kernel.pid_max": 32768,
    "kernel.pty.max": 256,
    "kernel.threads-max": 4096,
    "net.core.somaxconn": 128,
    "net.netfilter.nf_conntrack_max": 16384,
    "net.nf_conntrack_max": 16384,
    "user.max_inotify_instances": 128,
    "user.max_inotify_watches": 8192,
    "vm.max_map_count": 65530,
}
_MIN_FREE = "vm.min_free_kbytes"
_SCALE = "vm.watermark_scale_factor"
# For each key that takes memory away from programs, the bytes that it takes for each unit of its value.
_TAKES_MEMORY = {_MIN_FREE: 1024, "vm.admin_reserve_kbytes": 1024, "net.netfilter.nf_conntrack_buckets": 8}
MOST_TAKEN = 0.25
_MOST_KEPT_FREE = 0.6
_PORT_RANGE = "net.ipv4.ip_local_port_range"
_RESERVED_PORTS = "net.ipv4.ip_local_reserved_ports"
JUDGED_TOGETHER = ((_MIN_FREE, _SCALE), (_PORT_RANGE, _RESERVED_PORTS))
_LEAST_PORTS = 1024
_MEBIBYTE = 2**20


def problems(root: Root, file: str, wanted: Mapping[str, str]) -> Iterator[str]:
    """Judge the values that a file of ours is to have."""
    for name, value in wanted.items():
        yield from _fatal_at_boot(root, name, value)
        number = _number(value)
        if number == 0 and sysctls.FORWARDING.fullmatch(name) and _forwards(root, file, name):
            yield f"{name} is 0, which would cut pods off from the network. Remove it."
        # What the machine has by itself has been seen to work.
        own = _number(sysctls.without(root, file, name))
        if number is not None and number != own:
            yield from _too_low(name, number, own)
            yield from _too_much_memory(root, name, number)
    if wanted.keys() & {_MIN_FREE, _SCALE}:
        yield from _watermarks(root, wanted)
    if wanted.keys() & {_PORT_RANGE, _RESERVED_PORTS}:
        yield from _too_few_ports(root, wanted)


def _fatal_at_boot(root: Root, name: str, value: str) -> Iterator[str]:
    if value != protected.WANTED.get(name, value):
        yield (
            f"{name} is {value}, but a kubelet sets it to {protected.WANTED[name]} when it starts, or with "
            "protectKernelDefaults does not start. Remove it."
        )
    stops_modules = (name == "kernel.modules_disabled" and _number(value) != 0) or (
        name == "kernel.modprobe" and os.path.basename(value) != "modprobe"
    )
    if stops_modules:
        yield (
            f"{name} is {value}. A boot would set that before the modules for pods' networks are loaded, so no pod "
            "would get one. Remove it."
        )
    if name == "kernel.hostname" and value != sysctl_keys.current(root, name):
        yield f"{name} is {value}, so the next kubelet could take this node for another. Remove it."


def _forwards(root: Root, file: str, name: str) -> bool:
    """Return whether the node needs this forwarding: it is on now, or another file turns it on at boot."""
    others = sysctl_keys.at_boot(root.after({file: None}))
    family = name[: len("net.ipv4")]
    switches = (name, f"{family}.ip_forward", f"{family}.conf.all.forwarding")
    values = [sysctl_keys.current(root, name), *(others[key].value for key in switches if key in others)]
    return name in _NEEDED_BY_EVERY_NODE or any(map(_number, values))


def _too_low(name: str, number: int, own: int | None) -> Iterator[str]:
    least = LEAST.get(name)
    if least and number < least and (own is None or number < own):
        yield f"{name} is {number}, which would starve the kubelet, the runtime or pods. Give at least {least}."


def _too_much_memory(root: Root, name: str, number: int) -> Iterator[str]:
    if name not in _TAKES_MEMORY:
        return
    total = proc.memory(root, "MemTotal")
    present = _number(sysctl_keys.current(root, name)) or 0
    # A value that is in effect has its memory already.
    maximum = min(int(total * MOST_TAKEN), present * _TAKES_MEMORY[name] + proc.memory(root, "MemAvailable"))
    if number * _TAKES_MEMORY[name] > maximum:
        yield (
            f"{name} is {number}, which would take {number * _TAKES_MEMORY[name] // _MEBIBYTE}Mi of this node's "
            f"{total // _MEBIBYTE}Mi of memory. Give at most {maximum // _TAKES_MEMORY[name]}."
        )


def _watermarks(root: Root, wanted: Mapping[str, str]) -> Iterator[str]:
    """Bound the highest watermark. It lies twice the scale, in ten thousandths of memory, above the lowest."""
    least, scale = (_number(wanted.get(name) or sysctl_keys.current(root, name)) or 0 for name in (_MIN_FREE, _SCALE))
    share = min(least * 1024 / proc.memory(root, "MemTotal"), MOST_TAKEN) + 2 * scale / 10000
    if share > _MOST_KEPT_FREE:
        yield f"{_SCALE} is {scale}, so the kernel would try to keep {share:.0%} of memory free. Lower it."


def _too_few_ports(root: Root, wanted: Mapping[str, str]) -> Iterator[str]:
    span, reserved = (
        wanted.get(name, sysctl_keys.current(root, name) or "") for name in (_PORT_RANGE, _RESERVED_PORTS)
    )
    if not re.fullmatch(r"\d{1,5} \d{1,5}", span):
        return
    left = len(proc.numbers_in(span.replace(" ", "-")) - proc.numbers_in(reserved))
    if left < _LEAST_PORTS:
        yield (
            f"{_PORT_RANGE} ({span}) and {_RESERVED_PORTS} ({reserved or 'none'}) would leave {left} ports for new "
            f"connections. Leave at least {_LEAST_PORTS}."
        )


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?\d{1,30}", text) else None
