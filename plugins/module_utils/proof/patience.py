"""How long one check may take to pass."""

from __future__ import annotations

from typing import NamedTuple


class Patience(NamedTuple):
    seconds_to_answer: float
    """How long a probe is repeated. With 0, it is tried once."""
    seconds_for_a_try: float
    """How long one probe of a pod's network waits for its answer."""
    seconds_for_a_pod: float
    pod_failures: int | None
    """After how many failures in the kubelet's log a pod is given up. With None, only the time counts."""
    waits_for_network: bool = False
    """Whether to pass over the failures which say that the network plugin is not ready."""
    seconds_for_an_address: float = 0
    """For how long a pod that lacks KUBERNETES_SERVICE_HOST is replaced by a new one. With 0, it is kept."""
