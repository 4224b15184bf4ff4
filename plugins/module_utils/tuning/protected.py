"""The sysctls that a kubelet sets at its start or, with protectKernelDefaults, demands."""

from __future__ import annotations

import re

from ..host import proc
from ..host.root import Root
from . import sysctl_keys, sysctls

WANTED = {
    "vm.overcommit_memory": "1",
    "vm.panic_on_oom": "0",
    "kernel.panic": "10",
    "kernel.panic_on_oops": "1",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.keys.root_maxbytes": "25000000",
}
_KERNELS_OWN = {**WANTED, "vm.overcommit_memory": "0", "kernel.panic": "0", "kernel.panic_on_oops": "0"}
_BUILT_IN = {"CONFIG_PANIC_TIMEOUT": "kernel.panic", "CONFIG_PANIC_ON_OOPS": "kernel.panic_on_oops"}


def lacking(root: Root) -> dict[str, str]:
    """Return what we have to set. The running kubelet has set these itself, so the next boot counts too."""
    coming = at_boot(root.after(dict.fromkeys(sysctls.our_files(root))))
    return {
        name: wanted
        for name, wanted in WANTED.items()
        if coming[name] != wanted or sysctl_keys.current(root, name) not in (wanted, None)
    }


def at_boot(root: Root) -> dict[str, str]:
    values = dict(_KERNELS_OWN)
    release = (root.read_optional("/proc/sys/kernel/osrelease") or "").strip()
    built = root.read_optional(f"/boot/config-{release}") or root.read_optional(f"/lib/modules/{release}/config") or ""
    for option, value in re.findall(rf"(?m)^({'|'.join(_BUILT_IN)})=(\S+)", built):
        values[_BUILT_IN[option]] = "1" if value == "y" else value
    for word in proc.kernel_arguments(root):
        name, dummy, value = {"oops=panic": "kernel.panic_on_oops=1"}.get(word, word).partition("=")
        values["kernel.panic" if name == "panic" else re.sub(r"^sysctl\.", "", name)] = value
    return {**values, **{name: setting.value for name, setting in sysctl_keys.at_boot(root).items()}}
