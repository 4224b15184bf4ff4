"""Settings that the kubelet accepts, and that then do nothing, or not what they seem to."""

from __future__ import annotations

from typing import Iterator

from ..host.quantities import amount
from ..kubelet import config
from ..tuning import logind
from .cgroups import runtime_chooses_driver
from .proposal import Proposal

_AT_REGISTRATION = {
    "registerWithTaints": "Use `kubectl taint` for this node.",
    "registerNode": "",
}
_IGNORED = ("iptablesMasqueradeBit", "iptablesDropBit")
_ZERO_IS_DEFAULT = ("maxPods", "registryBurst", "eventBurst", "kubeAPIBurst", "maxOpenFiles")
# Each field, and another without which it does nothing.
_NEEDS = {
    "evictionSoftGracePeriod": "evictionSoft",
    "evictionMaxPodGracePeriod": "evictionSoft",
}


def warnings(proposal: Proposal) -> Iterator[str]:
    yield from _from_a_drop_in(proposal)
    yield from _without_another_field(proposal)
    yield from _on_this_node(proposal)


def _from_a_drop_in(proposal: Proposal) -> Iterator[str]:
    for field, value in proposal.ours.items():
        kept = (
            config.eviction_thresholds(proposal.root, proposal.flags)
            if field == "evictionHard"
            else proposal.value(field)
        )
        if value == {} and kept:
            fix = "Set each signal to 0% to turn it off." if field == "evictionHard" else "Set each key to null."
            yield f"{field} is an empty map, which in a drop-in clears nothing: {', '.join(sorted(kept))} stay. {fix}"
    if proposal.new_value("mergeDefaultEvictionSettings"):
        yield "mergeDefaultEvictionSettings does nothing in a drop-in. Set each threshold that you want."
    for field in _IGNORED:
        if proposal.new_value(field) is not None:
            yield f"{field} does nothing any more. Remove it."
    for field in _ZERO_IS_DEFAULT:
        if proposal.new_value(field) == 0 and proposal.release >= (1, 32):
            yield f"{field} is 0, which the kubelet takes to mean its default. Give another number, or remove it."


def _without_another_field(proposal: Proposal) -> Iterator[str]:
    for field, needed in _NEEDS.items():
        if proposal.new_value(field) and not proposal.value(needed):
            yield f"{field} does nothing without {needed}."
    gates = proposal.value("featureGates") or {}
    if proposal.new_value("memoryThrottlingFactor") and not gates.get("MemoryQoS") and proposal.release < (1, 37):
        yield "memoryThrottlingFactor does nothing without the feature gate MemoryQoS."
    if proposal.new_value("reservedMemory") and proposal.value("memoryManagerPolicy") != "Static":
        yield "reservedMemory does nothing unless memoryManagerPolicy is Static."
    if proposal.new_value("serverTLSBootstrap") and proposal.value("tlsCertFile"):
        yield "serverTLSBootstrap does nothing while tlsCertFile is set."
    for field in ("kubeReserved.memory", "systemReserved.memory"):
        if 0 < amount(proposal.new_value(field)) < 2**20:
            yield f"{field} is {proposal.value(field)}, which is less than a mebibyte. Write it as 512Mi."


def _on_this_node(proposal: Proposal) -> Iterator[str]:
    if proposal.workloads:
        for field, fix in _AT_REGISTRATION.items():
            if proposal.new_value(field) is not None:
                yield f"{field} counts only when a node registers, which this one has done. {fix}".strip()
        known = proposal.workloads.node["spec"].get("providerID")
        if known and proposal.new_value("providerID") not in (None, known):
            yield f"providerID does nothing here: the Node has {known}, and that never changes."
        if proposal.new_value("podCIDR"):
            yield "podCIDR does nothing in a cluster, where the control plane gives each node its range."
    runtime = proposal.runtime
    if (
        runtime
        and runtime_chooses_driver(proposal)
        and proposal.new_value("cgroupDriver") not in (None, runtime.cgroup_driver)
    ):
        yield f"cgroupDriver does nothing here: the kubelet takes {runtime.cgroup_driver} from {runtime.name}."
    wants_time = proposal.new_value("shutdownGracePeriodByPodPriority") or proposal.new_value("shutdownGracePeriod")
    if wants_time not in (None, "0s", "0") and logind.delay(proposal.run) is None:
        yield "A graceful shutdown needs systemd-logind, which does not run on this node."
