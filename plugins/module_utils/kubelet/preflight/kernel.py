"""The sysctls that settings depend on, now and after the next boot."""

from __future__ import annotations

import contextlib
import re
from typing import Iterator

from ...host.errors import ProvisionError
from .proposal import Proposal

# For each: what the kubelet wants, and what a kernel starts with.
_PROTECTED = {
    "vm.overcommit_memory": ("1", "0"),
    "vm.panic_on_oom": ("0", "0"),
    "kernel.panic": ("10", "0"),
    "kernel.panic_on_oops": ("1", "0"),
    "kernel.keys.root_maxkeys": ("1000000", "1000000"),
    "kernel.keys.root_maxbytes": ("25000000", "25000000"),
}
_BUILT_IN = {"CONFIG_PANIC_TIMEOUT": "kernel.panic", "CONFIG_PANIC_ON_OOPS": "kernel.panic_on_oops"}
_NAMESPACED = ("kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "fs.mqueue.", "net.", "user.")


def problems(proposal: Proposal) -> Iterator[str]:
    if proposal.new_value("protectKernelDefaults"):
        yield from _protected(proposal)
    for pattern in proposal.new_value("allowedUnsafeSysctls") or []:
        if not pattern.replace("/", ".").startswith(_NAMESPACED):
            yield (
                f"allowedUnsafeSysctls has {pattern}, which no pod can have for itself, so the kubelet would not "
                "start. Remove it, and set it on the node."
            )


def _protected(proposal: Proposal) -> Iterator[str]:
    """The running kubelet has set these itself, so what they are now says nothing of the next boot."""
    at_boot = _at_boot(proposal)
    wrong = {}
    for name, (wanted, dummy) in _PROTECTED.items():
        now = (proposal.root.read_optional(f"/proc/sys/{name.replace('.', '/')}") or wanted).strip()
        if now != wanted or at_boot[name] != wanted:
            wrong[f"{name}={wanted}"] = now != wanted
    if wrong:
        when = "start" if any(wrong.values()) else "start after the next boot"
        yield (
            f"With protectKernelDefaults, the kubelet would not {when}. Put {', '.join(wrong)} in a file of "
            "/etc/sysctl.d, and run `systemctl restart systemd-sysctl`."
        )


def _at_boot(proposal: Proposal) -> dict[str, str]:
    root = proposal.root
    values = {name: default for name, (dummy, default) in _PROTECTED.items()}
    release = (root.read_optional("/proc/sys/kernel/osrelease") or "").strip()
    built = root.read_optional(f"/boot/config-{release}") or root.read_optional(f"/lib/modules/{release}/config") or ""
    for option, value in re.findall(rf"(?m)^({'|'.join(_BUILT_IN)})=(\S+)", built):
        values[_BUILT_IN[option]] = "1" if value == "y" else value
    for word in (root.read_optional("/proc/cmdline") or "").split():
        name, dummy, value = {"oops=panic": "kernel.panic_on_oops=1"}.get(word, word).partition("=")
        values["kernel.panic" if name == "panic" else re.sub(r"^sysctl\.", "", name)] = value
    with contextlib.suppress(ProvisionError):
        files = proposal.run("/lib/systemd/systemd-sysctl", "--cat-config")
        for name, value in re.findall(r"(?m)^\s*-?([\w./]+)\s*=\s*(\S+)", files):
            values[name.replace("/", ".").strip(".")] = value
    return values
