"""Where the kernel shows that an argument has taken effect. It boots with one that it does not know, too."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from ..host import page_pool, proc
from ..host.commands import Runner
from ..host.quantities import binary
from ..host.root import Root
from ..tuning import module_options, modules, transparent_pages
from . import arguments, documented

_CPUS = "/sys/devices/system/cpu"
_CGROUP_V2 = "systemd.unified_cgroup_hierarchy"
_OFF = ("0", "no", "false", "off")
# The kernel calls these unknown, but the initramfs, systemd or another program reads them.
_READ_BY_OTHERS = {
    *("apparmor", "biosdevname", "cloud_init", "crashkernel", "ds", "enforcing", "fips", "ip", "nokaslr", "resume"),
    *("rhgb", "selinux", "splash", "swapaccount", "zswap"),
}


def foreseen(root: Root, words: Sequence[str]) -> Root:
    """Return the machine as it will be on this command line, as far as a plan depends on that."""
    given = arguments.values(words)
    files: dict[str, str | None] = {"/proc/cmdline": " ".join(words)}
    if _CGROUP_V2 in given and (given[_CGROUP_V2] in _OFF) == proc.has_cgroup_v2(root):
        files[proc.CGROUP_V2_FILE] = None if given[_CGROUP_V2] in _OFF else "cpuset cpu io memory hugetlb pids"
    barred = modules.barred_by(words)
    loaded = (root.read_optional("/proc/modules") or "").splitlines(keepends=True)
    files["/proc/modules"] = "".join(line for line in loaded if line.partition(" ")[0] not in barred)
    return root.after(files)


def faults(root: Root, run: Runner, wanted: Sequence[str]) -> list[str]:
    """Say what the running kernel has not made of these arguments."""
    found = [f"it was started without {word}" for word in arguments.missing(proc.kernel_arguments(root), wanted)]
    log = run("dmesg")
    unknown = " ".join(re.findall(r'Unknown kernel command line parameters "(.*)"', log)).split()
    unknown += map(".".join, re.findall(r"(\w+): unknown parameter '([\w-]+)' ignored", log))
    names = {arguments.name_of(word) for word in unknown}.intersection(arguments.values(wanted))
    names -= {*_READ_BY_OTHERS, *map(arguments.name_of, documented.NAMES)}
    found += [f"it does not know {name}" for name in sorted(names)]
    for size, count in arguments.huge_pages(wanted).items():
        real_size = size or page_pool.default_size(root)
        has = page_pool.counts(root).get(real_size, 0)
        found += [f"it has {has} huge pages of {binary(real_size)}, not {count}"] if has != count else []
    for name, value in arguments.values(wanted).items():
        found += _of_one(root, name, value)
    found += [f"{name} is loaded" for name in sorted(modules.barred_by(wanted)) if modules.is_loaded(root, name)]
    return found


def _of_one(root: Root, name: str, value: str) -> Iterator[str]:
    module, dummy, parameter = name.partition(".")
    if name == _CGROUP_V2 and (value in _OFF) == proc.has_cgroup_v2(root):
        yield f"it has cgroup {'v2' if value in _OFF else 'v1'}"
    elif name in ("intel_iommu", "amd_iommu") and "on" in value.split(",") and not root.names("/sys/class/iommu"):
        yield "it has no IOMMU, which the firmware may have turned off"
    elif name == "nosmt" and (root.read_optional(f"{_CPUS}/smt/active") or "").strip() == "1":
        yield "SMT is on"
    elif name == "transparent_hugepage" and transparent_pages.mode(root) != value:
        yield f"transparent huge pages are {transparent_pages.mode(root)}"
    elif name in ("isolcpus", "nohz_full"):
        yield from _of_cpus(root, name, value)
    elif parameter and root.exists(f"/sys/module/{module}/parameters"):
        shown = module_options.current(root, module, parameter)
        if module_options.differs(shown, value):
            yield f"{name} is {shown}"


def _of_cpus(root: Root, name: str, value: str) -> Iterator[str]:
    """Say so if the kernel has not applied an argument to all the CPUs that it lists.

    Only `domain`, the default among the flags of isolcpus, shows in sysfs.
    """
    last = str(max(proc.online_cpus(root), default=0))
    given = re.fullmatch(r"((?:[a-z_]+,)*)([\d,-]+)", value.replace("N", last))
    if given and (not given[1] or "domain" in given[1]):
        shown = (root.read_optional(f"{_CPUS}/{'isolated' if name == 'isolcpus' else name}") or "").strip()
        shown = shown.replace("(null)", "")
        if not proc.numbers_in(given[2]) <= proc.numbers_in(shown):
            yield f"{name} holds for {f'the CPUs {shown}' if shown else 'no CPU'}, not for {given[2]}"
