"""Say why the Service address or DNS could not be proven on a node that is Ready.

The text names no host, so that a run's summary shows it once for all nodes that share the cause.
"""

from __future__ import annotations

from typing import Collection

from .rounds import DNS, POD_NETWORK, SERVICE, Faults

_CILIUM = "Cilium before 1.18.9, and 1.19 before 1.19.3, denies all traffic of a static pod such as the test pod."
_CALICO = "Calico gives no network to a static pod if an admission policy rejects its mirror pod in kube-system."


def warning(faults: Faults, obstacle: str, plugins: Collection[str]) -> str:
    """Return the warning, or an empty text if both checks have passed. `obstacle` is why no pod could be tried."""
    unproven = [name for name in (SERVICE, DNS) if faults.get(name, "not tried")]
    if not unproven:
        return ""
    cause = f"No test pod could run, since {obstacle}." if obstacle else f"The likely cause: {_cause(faults, plugins)}"
    return (
        f"The Node is Ready, but {' and '.join(unproven)} could not be proven, so a run cannot see harm there. {cause}"
    )


def _cause(faults: Faults, plugins: Collection[str]) -> str:
    if faults.get(POD_NETWORK):
        return _CALICO if "calico" in plugins else "the network plugin gives the test pod no network."
    if not faults.get(SERVICE):
        return "the cluster's DNS is down, or a NetworkPolicy in kube-system keeps pods from it."
    if "cilium-cni" in plugins:
        return _CILIUM
    return "a NetworkPolicy in kube-system denies the test pod its traffic, or kube-proxy is down."
