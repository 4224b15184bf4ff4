"""A test pod, which shows that the kubelet can start a container.

A node may create no pod through the API server, so this is a static pod. It is watched through /proc, since Pod
Security may refuse its mirror. It has the runtime's own pause image and the host's network, so it needs neither a
registry nor the network plugin.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from typing import Callable, Generator

from ..api.node import NodeApi
from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.root import Root
from ..runtime.settings import Runtime
from .config import Config, pod_slots
from .log import Log, shortened

NAME = "kubenode-canary"
_VARIABLE = "KUBENODE_CANARY"
# A static pod counts as critical, so on a full node the kubelet would evict another to admit it. These are for the pod
# before the restart, the one after it, and one that the scheduler sends meanwhile.
_FREE_SLOTS = 3
# The kubelet tries a pod again after 10 s, and a first failure may be chance.
_MOST_FAILURES = 2
_LOG_INTERVAL = 4


class PodError(ProvisionError):
    """The pod did not start."""


def manifest_path(settings: Config) -> str | None:
    folder = settings.get("staticPodPath")
    return os.path.join(folder, f"{NAME}.json") if folder and os.path.isabs(folder) else None


class Canary:
    def __init__(self, root: Root, api: NodeApi | None, runtime: Runtime | None, open_log: Callable[[], Log]) -> None:
        self._root = root
        self._api = api
        self._runtime = runtime
        self._open_log = open_log
        self._containers: dict[int, str] = {}

    def obstacle(self, settings: Config) -> str:
        """Say why a kubelet with these settings can get no test pod now."""
        manifest = manifest_path(settings)
        if not manifest or os.path.isfile(self._root.path(os.path.dirname(manifest))):
            return "staticPodPath names no folder"
        if not self._runtime:
            return "the runtime does not name its pause image"
        if settings.get("imagePullCredentialsVerificationPolicy") in ("AlwaysVerify", "NeverVerifyAllowlistedImages"):
            return "the kubelet may use no image without its registry"
        slots = pod_slots(settings, len(proc.online_cpus(self._root)))
        if slots - self._pod_count(os.path.dirname(manifest)) < _FREE_SLOTS:
            return "the node is almost full"
        return ""

    def starting(self, settings: Config) -> Generator[None, None, None]:
        """Yield for as long as the container has not started. Its manifest is gone once this ends, or is closed."""
        token = os.urandom(4).hex()
        manifest = self._root.path(manifest_path(settings) or "")
        made_folders = [] if os.path.isdir(os.path.dirname(manifest)) else [os.path.dirname(manifest)]
        older = set(self._root.names("/proc"))
        log = self._open_log()
        look_at = time.monotonic() + _LOG_INTERVAL
        try:
            put(manifest, json.dumps(self._pod(token)).encode(), 0o600)
            while not self._find_container(token, older):
                if time.monotonic() > look_at:
                    _check_log(log, token)
                    look_at = time.monotonic() + _LOG_INTERVAL
                yield
        finally:
            put(manifest, None)
            remove_empty_folders(*made_folders)

    def is_gone(self) -> bool:
        if any(self._is_container(pid, token) for pid, token in self._containers.items()):
            return False
        return not (self._api and any(map(is_canary, self._api.pods())))

    def _pod(self, token: str) -> dict[str, object]:
        container = {
            "name": "pause",
            "image": self._runtime and self._runtime.pause_image,
            "imagePullPolicy": "Never",
            "env": [{"name": _VARIABLE, "value": token}],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{NAME}-{token}", "namespace": "kube-system"},
            "spec": {
                "containers": [container],
                "hostNetwork": True,
                "terminationGracePeriodSeconds": 1,
                "tolerations": [{"operator": "Exists"}],
            },
        }

    def _find_container(self, token: str, older: set[str]) -> bool:
        newer = (int(name) for name in self._root.names("/proc") if name.isdigit() and name not in older)
        found = {pid: token for pid in newer if self._is_container(pid, token)}
        self._containers.update(found)
        return bool(found)

    def _is_container(self, pid: int, token: str) -> bool:
        with contextlib.suppress(OSError):
            return f"{_VARIABLE}={token}" in self._root.read(f"/proc/{pid}/environ").split("\0")
        return False

    def _pod_count(self, static_folder: str) -> int:
        if not self._api:
            return len(self._root.names(static_folder))
        pods = [pod for pod in self._api.pods() if not is_canary(pod)]
        return sum(pod["status"].get("phase") not in ("Succeeded", "Failed") for pod in pods)


def is_canary(pod: Config) -> bool:
    return bool(pod["metadata"]["namespace"] == "kube-system" and pod["metadata"]["name"].startswith(f"{NAME}-"))


def _check_log(log: Log, token: str) -> None:
    failures = [line for line in log.lines() if "Error syncing pod" in line and f"{NAME}-{token}" in line]
    if len(failures) >= _MOST_FAILURES:
        raise PodError(shortened(failures[-1]).replace('"Error syncing pod, skipping" ', "").partition(" pod=")[0])
