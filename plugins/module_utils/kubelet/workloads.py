"""What runs on the node, and what a kubelet restart would cost, or has cost, of it."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ..api.client import ApiError
from ..api.node import NodeApi, is_ready
from ..api.selectors import selects, tolerations_of
from ..host.errors import some
from ..host.quantities import amount

TEST_POD = "kubenode-canary"
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# A pod that has two budgets gets the second.
_OF_A_BUDGET = (429, 500)
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


class Workloads:
    def __init__(self, api: NodeApi) -> None:
        self.api = api
        self.node = api.whole()
        self._pods = {
            pod["metadata"]["uid"]: pod
            for pod in api.pods()
            if pod["status"].get("phase") in ("Pending", "Running") and not pod["metadata"].get("deletionTimestamp")
            if not is_test_pod(pod)
        }

    def count(self) -> int:
        return len(self._pods)

    def without_controller(self) -> str:
        """Name the pods that nothing would start again after an eviction."""
        return _names(pod for pod in self._pods.values() if is_evictable(pod) and not _controller(pod))

    def using_gpus(self) -> str:
        """Name the pods that have an NVIDIA GPU, but for those of DaemonSets, which a drain leaves too."""
        return _names(pod for pod in self._pods.values() if is_evictable(pod) and _uses_gpu(pod["spec"]))

    def with_empty_dir(self) -> str:
        """Name the pods whose eviction loses data."""
        return _names(filter(_loses_data, self._pods.values()))

    def unsafe_to_evict(self) -> str:
        """Name the pods whose eviction loses data, and that say that they are not to be evicted."""
        pods = filter(_loses_data, self._pods.values())
        return _names(pod for pod in pods if (pod["metadata"].get("annotations") or {}).get(_SAFE_TO_EVICT) == "false")

    def held_by_budgets(self) -> str:
        """Name the pods whose disruption budget would turn an eviction down now."""

        def is_held(pod: dict[str, Any]) -> bool:
            try:
                self.api.evict(pod["metadata"], is_dry_run=True)
            except ApiError as error:
                return error.status in _OF_A_BUDGET
            return False

        return _names(pod for pod in self._pods.values() if is_evictable(pod) and is_held(pod))

    def endangered(self, max_pods: int | None) -> list[str]:
        """Say which pods a restart would kill. A kubelet that starts admits every pod anew."""
        risks = []
        misplaced = [pod for pod in self._pods.values() if not selects(pod["spec"], self.node)]
        if misplaced:
            risks.append(
                f"A restart would kill {_names(misplaced)}, whose node selector or affinity no longer matches."
            )
        if max_pods and 0 < max_pods < len(self._pods):
            risks.append(f"A restart would kill some of the {len(self._pods)} pods, since maxPods would be {max_pods}.")
        return risks

    def not_drained(self) -> str:
        """Say what a drain would still have to do. It cannot keep away a pod that tolerates the cordon."""
        staying = [pod for pod in self._pods.values() if is_evictable(pod) and not tolerations_of(pod["spec"], _CORDON)]
        if staying:
            return f"it runs {_names(staying)}"
        return "" if self.node["spec"].get("unschedulable") else "it is not cordoned"

    def evictable(self) -> str:
        """Name the pods that a drain evicts."""
        return _names(filter(is_evictable, self._pods.values()))

    def killed(self) -> str:
        """Name the pods that the kubelet has turned away. Unlike one that fails by itself, they have a reason."""
        pods = [
            pod
            for pod in self.api.pods()
            if pod["metadata"]["uid"] in self._pods
            and pod["status"].get("phase") == "Failed"
            and pod["status"].get("reason") not in (None, "DeadlineExceeded")
        ]
        return f"{_names(pods)} ({', '.join(sorted({pod['status']['reason'] for pod in pods}))})" if pods else ""

    def are_settled(self) -> bool:
        """Return whether each pod that was ready is so again, or has gone or ended."""
        were_ready = {uid for uid, pod in self._pods.items() if is_ready(pod)}
        pods = (pod for pod in self.api.pods() if pod["metadata"]["uid"] in were_ready)
        return all(is_ready(pod) or pod["status"].get("phase") == "Succeeded" for pod in pods)

    def outgrown(self, now: dict[str, Any]) -> str:
        """Name what the pods request more of than is left.

        A kubelet admits its pods before it reports its new size, so they would die only at the restart after this.
        """
        before = _allocatable(self.node)
        after = _allocatable(now)
        requested = self.requests()
        shrunk = (name for name in ("cpu", "memory") if after.get(name, 0) < before.get(name, 0))
        return " and ".join(name for name in shrunk if requested.get(name, 0) > after.get(name, 0))

    def requests(self) -> dict[str, float]:
        total: dict[str, float] = {}
        for pod in self._pods.values():
            total = _sum(total, _requests_of(pod["spec"]))
        return total


def missing_devices(node_before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    before = _allocatable(node_before)
    after = _allocatable(now)
    lost = (name for name in sorted(before) if "/" in name and after.get(name, 0) < before[name])
    return ", ".join(f"{after.get(name, 0):.0f} of {before[name]:.0f} {name}" for name in lost)


def is_evictable(pod: dict[str, Any]) -> bool:
    """Return whether a drain evicts it. A DaemonSet's pod would come straight back, and a mirror is only a file."""
    is_mirror = "kubernetes.io/config.mirror" in (pod["metadata"].get("annotations") or {})
    has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return not (is_mirror or has_ended or _controller(pod) == "DaemonSet")


def _loses_data(pod: dict[str, Any]) -> bool:
    return is_evictable(pod) and any("emptyDir" in each for each in pod["spec"].get("volumes") or [])


def is_test_pod(pod: dict[str, Any]) -> bool:
    return bool(pod["metadata"]["namespace"] == "kube-system" and pod["metadata"]["name"].startswith(f"{TEST_POD}-"))


def full_name(pod: dict[str, Any]) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _requests_of(spec: dict[str, Any]) -> dict[str, float]:
    """Return what a pod requests of each resource, counted as the kubelet does.

    An init container runs beside the sidecars before it, and those stay.
    """
    sidecars: dict[str, float] = {}
    phases = []
    for container in spec.get("initContainers") or []:
        phases.append(_sum(sidecars, _own_requests(container)))
        if container.get("restartPolicy") == "Always":
            sidecars = phases[-1]
    phases.append(_sum(sidecars, *map(_own_requests, spec["containers"])))
    maximum = {name: max(phase.get(name, 0) for phase in phases) for name in _sum(*phases)}
    overhead = {name: amount(text) for name, text in (spec.get("overhead") or {}).items()}
    return _sum({**maximum, **_own_requests(spec)}, overhead)


def _uses_gpu(spec: dict[str, Any]) -> bool:
    """Return whether a pod gets a GPU from the device plugin, or asks NVIDIA's runtime for one by itself."""
    settings = (each for container in spec["containers"] for each in container.get("env") or [])
    asked = (each.get("value") for each in settings if each["name"] == "NVIDIA_VISIBLE_DEVICES")
    is_counted = any(name.startswith("nvidia.com/") and count for name, count in _requests_of(spec).items())
    return is_counted or any(value not in ("", "none", "void") for value in asked)


def _own_requests(holder: dict[str, Any]) -> dict[str, float]:
    return {name: amount(text) for name, text in ((holder.get("resources") or {}).get("requests") or {}).items()}


def _sum(*amounts: dict[str, float]) -> dict[str, float]:
    return {name: sum(each.get(name, 0) for each in amounts) for name in set().union(*amounts)}


def _controller(pod: dict[str, Any]) -> str | None:
    owners = pod["metadata"].get("ownerReferences") or []
    return next((owner["kind"] for owner in owners if owner.get("controller")), None)


def _allocatable(node: Mapping[str, Any]) -> dict[str, float]:
    return {name: amount(text) for name, text in (node.get("status", {}).get("allocatable") or {}).items()}


def _names(pods: Iterable[Any]) -> str:
    return some(sorted(map(full_name, pods)))
