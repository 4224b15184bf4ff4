"""What runs on the node, and what a kubelet restart would cost, or has cost, of it."""

from __future__ import annotations

from typing import Any, Iterable

from ..api.node import NodeApi
from ..api.selectors import selects

_SHOWN = 10


class Workloads:
    def __init__(self, api: NodeApi) -> None:
        self._api = api
        self.node = api.whole()
        self._pods = {
            pod["metadata"]["uid"]: pod
            for pod in api.pods()
            if pod["status"].get("phase") in ("Pending", "Running") and not pod["metadata"].get("deletionTimestamp")
        }

    def endangered(self, max_pods: int | None) -> list[str]:
        """A kubelet that starts admits every pod anew."""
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
        """Say what a drain would still have to do."""
        staying = [
            pod
            for pod in self._pods.values()
            if not any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences") or [])
        ]
        if staying:
            return f"it runs {_names(staying)}"
        return "" if self.node["spec"].get("unschedulable") else "it is not cordoned"

    def killed(self) -> str:
        """A pod that fails by itself has no reason in its status. One that the kubelet turned away does."""
        pods = [
            pod
            for pod in self._api.pods()
            if pod["metadata"]["uid"] in self._pods
            and pod["status"].get("phase") == "Failed"
            and pod["status"].get("reason") not in (None, "DeadlineExceeded")
        ]
        return f"{_names(pods)} ({', '.join(sorted({pod['status']['reason'] for pod in pods}))})" if pods else ""

    def missing_devices(self, now: dict[str, Any]) -> str:
        before, after = _devices(self.node), _devices(now)
        return ", ".join(
            f"{after.get(name, 0)} of {count} {name}" for name, count in before.items() if after.get(name, 0) < count
        )


def _devices(node: dict[str, Any]) -> dict[str, int]:
    allocatable = node.get("status", {}).get("allocatable") or {}
    # The server writes 1000 as 1k.
    counts = {
        name: text.replace("k", "000").replace("M", "000000") for name, text in allocatable.items() if "/" in name
    }
    return {name: int(text) for name, text in sorted(counts.items()) if text.isdecimal()}


def _names(pods: Iterable[Any]) -> str:
    names = sorted(f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" for pod in pods)
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")
