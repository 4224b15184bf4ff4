"""Reservations, and what the CPU and memory managers need. The kubelet finds these out only once it runs."""

from __future__ import annotations

from typing import Iterator

from ..host import proc
from ..host.errors import suggestion
from ..host.quantities import amount, is_amount, threshold
from ..kubelet import allocatable, config
from .proposal import Proposal

_RESERVATIONS = ("kubeReserved", "systemReserved")
_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pid")
_POLICIES = {"cpuManagerPolicy": ("none", "static"), "memoryManagerPolicy": ("None", "Static")}
_MEBIBYTE = 2**20


def problems(proposal: Proposal) -> Iterator[str]:
    bad_values = list(_bad_values(proposal))
    yield from bad_values
    if bad_values:
        return
    if proposal.changes("cpuManagerPolicy", "cpuManagerPolicyOptions", "reservedSystemCPUs", *_RESERVATIONS):
        yield from _cpu(proposal)
    if proposal.changes("memoryManagerPolicy", "reservedMemory", "evictionHard", *_RESERVATIONS):
        yield from _memory(proposal)


def _bad_values(proposal: Proposal) -> Iterator[str]:
    for field in _RESERVATIONS:
        for resource, value in (proposal.new_value(field) or {}).items():
            if resource not in _RESOURCES:
                yield f"{field} has {resource}, which cannot be reserved. {suggestion(resource, _RESOURCES)}"
            elif not is_amount(value):
                yield f"{field}.{resource} is {value}. Write it as {'500m' if resource == 'cpu' else '512Mi or 1G'}."
    for field, known in _POLICIES.items():
        policy = proposal.new_value(field)
        if policy and policy not in known:
            yield f"{field} is {policy}. Use {' or '.join(known)}, in that spelling."


def _cpu(proposal: Proposal) -> Iterator[str]:
    online = proc.online_cpus(proposal.root)
    listed = proposal.value("reservedSystemCPUs")
    named = proc.numbers_in(listed or "")
    reserved = len(named) or allocatable.reserved(proposal.after, "cpu")
    if online and named - online:
        yield f"reservedSystemCPUs is {listed}, but this node has no CPU {min(named - online)}. Name some that it has."
    elif online and reserved >= len(online):
        yield f"The reservations take {reserved:g} CPUs of this node's {len(online)}, and leave pods none. Lower them."
    is_static = proposal.value("cpuManagerPolicy") == "static"
    if is_static and not reserved:
        yield (
            "cpuManagerPolicy is static with no CPU reserved, so the kubelet would not start. "
            "Set reservedSystemCPUs, or cpu in kubeReserved or systemReserved."
        )
    if proposal.value("cpuManagerPolicyOptions") and not is_static:
        yield "With cpuManagerPolicyOptions and no static policy, the kubelet would not start. Set cpuManagerPolicy."


def _memory(proposal: Proposal) -> Iterator[str]:
    total = proc.memory(proposal.root, "MemTotal")
    hard = config.eviction_thresholds(proposal.root, proposal.flags).get("memory.available")
    reserved = allocatable.reserved(proposal.after, "memory") + threshold(hard, total)
    if reserved >= total:
        yield (
            f"The reservations and evictionHard take {reserved / _MEBIBYTE:.0f}Mi of this node's "
            f"{total / _MEBIBYTE:.0f}Mi of memory, and leave pods none. Lower them."
        )
    if proposal.value("memoryManagerPolicy") != "Static":
        return
    entries = proposal.value("reservedMemory") or []
    nodes = proposal.root.names("/sys/devices/system/node")
    for number in (entry.get("numaNode", 0) for entry in entries):
        if nodes and f"node{number}" not in nodes:
            yield f"reservedMemory names NUMA node {number}, which this machine lacks. Remove that entry."
    spread = sum(amount((entry.get("limits") or {}).get("memory")) for entry in entries)
    if not spread or abs(spread - reserved) >= 1:
        yield (
            f"memoryManagerPolicy is Static, so reservedMemory must add up to kubeReserved, systemReserved and "
            f"evictionHard, which is {reserved / _MEBIBYTE:g}Mi. It has {spread / _MEBIBYTE:g}Mi, so the kubelet "
            "would not start. Make them equal."
        )
