"""The runtime's cgroup driver, and the cgroups that settings name."""

from __future__ import annotations

import contextlib
import re
from typing import Iterator

from ..host import boot_units, proc, units
from ..host.quantities import amount
from .proposal import Proposal

_TOP = "/sys/fs/cgroup"
_RESERVATIONS = {"kube-reserved": "kubeReserved", "system-reserved": "systemReserved"}


def problems(proposal: Proposal) -> Iterator[str]:
    yield from _driver(proposal)
    if not proc.has_cgroup_v2(proposal.root):
        return
    top = proposal.new_value("cgroupRoot")
    if top and top != "/":
        yield from _missing(proposal, "cgroupRoot", top)
    enforced = proposal.value("enforceNodeAllocatable") or []
    for key, field in _RESERVATIONS.items():
        cgroup = proposal.value(f"{field}Cgroup")
        is_enforced = key in enforced or f"{key}-compressible" in enforced
        if cgroup and is_enforced and proposal.changes("enforceNodeAllocatable", field, f"{field}Cgroup"):
            yield from _missing(proposal, f"{field}Cgroup", cgroup)
            if key in enforced:
                yield from _too_small(proposal, field, _folder(proposal, cgroup))


def runtime_chooses_driver(proposal: Proposal) -> bool:
    gate = (proposal.value("featureGates") or {}).get("KubeletCgroupDriverFromCRI", proposal.release >= (1, 31))
    return bool(proposal.runtime and proposal.runtime.tells_its_driver and gate)


def _driver(proposal: Proposal) -> Iterator[str]:
    runtime = proposal.runtime
    driver = proposal.value("cgroupDriver") or "cgroupfs"
    is_ours_to_choose = proposal.changes("cgroupDriver") and not runtime_chooses_driver(proposal)
    if runtime and is_ours_to_choose and driver != runtime.cgroup_driver:
        yield (
            f"cgroupDriver would be {driver}, but {runtime.name} uses {runtime.cgroup_driver}, so no new pod would "
            f"start. Set it to {runtime.cgroup_driver}."
        )


def _folder(proposal: Proposal, cgroup: str) -> str:
    """Return the cgroup that the kubelet takes this name to mean. With the systemd driver, that is always a slice."""
    if _driver_in_use(proposal) != "systemd":
        return "/" + cgroup.strip("/")
    names = re.sub(r"\.slice$", "", cgroup.rstrip("/").rpartition("/")[2]).split("-")
    return "".join(f"/{'-'.join(names[: depth + 1])}.slice" for depth in range(len(names)))


def _driver_in_use(proposal: Proposal) -> str:
    return str(proposal.runtime.cgroup_driver if proposal.runtime else proposal.value("cgroupDriver"))


def _missing(proposal: Proposal, field: str, cgroup: str) -> Iterator[str]:
    folder = _folder(proposal, cgroup)
    name = folder.rpartition("/")[2]
    if any(name in text for text in units.texts_of(proposal.root, proposal.layout.unit)):
        return  # The kubelet's unit runs in it, or makes it.
    if not proposal.root.exists(_TOP + folder):
        yield (
            f"{field} is {cgroup}, but there is no cgroup {_TOP}{folder}, so the kubelet would not start. "
            "Name a slice that systemd starts at boot, such as /system.slice."
        )
    elif name != "system.slice" and not _comes_back(proposal, name):
        yield (
            f"{field} is {cgroup}, which nothing makes at boot, so the kubelet would not start after the next one. "
            "Give it an enabled slice unit."
        )


def _comes_back(proposal: Proposal, name: str) -> bool:
    starting = boot_units.find(proposal.root)
    return name in starting or any(name in unit.commands for unit in starting.values())


def _too_small(proposal: Proposal, field: str, folder: str) -> Iterator[str]:
    """Say so if a cgroup already uses more memory or tasks than its reservation would allow.

    The kubelet makes the reservation the cgroup's limit, and that limit outlasts an undo.
    """
    reserved = proposal.value(field) or {}
    with contextlib.suppress(OSError, LookupError):
        used = int(re.findall(r"(?m)^anon (\d+)", proposal.root.read(f"{_TOP}{folder}/memory.stat"))[0])
        if 0 < amount(reserved.get("memory")) < used:
            yield (
                f"{field}.memory is {reserved['memory']} and would be enforced, but {folder} uses {used // 2**20}Mi, "
                "so its services would be killed. Raise it, or do not enforce it."
            )
    with contextlib.suppress(OSError):
        tasks = int(proposal.root.read(f"{_TOP}{folder}/pids.current"))
        if 0 < amount(reserved.get("pid")) <= tasks:
            yield f"{field}.pid is {reserved['pid']} and would be enforced, but {folder} has {tasks} tasks. Raise it."
