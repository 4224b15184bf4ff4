"""The test pod, which shows that the node can start a container.

A node may create no pod through the API server, so this is a static pod. It is watched through /proc, since Pod
Security may refuse its mirror. It has the runtime's own pause image, so it needs no registry.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Iterator

from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.waiting import until
from ..kubelet import config
from ..kubelet.log import Log, shortened
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from ..kubelet.workloads import TEST_POD, is_test_pod

_VARIABLE = "KUBENODE_CANARY"
# A static pod counts as critical, so on a full node the kubelet would evict another to admit it. These are for the pod
# before the change, the one after it, and one that the scheduler sends meanwhile.
_FREE_SLOTS = 3
# The kubelet tries a pod again after 10 s, and a first failure may be chance.
_MOST_FAILURES = 2
_LOG_INTERVAL = 4
_NO_NETWORK = "network is not ready"


class PodError(ProvisionError):
    """The pod did not start."""


def manifest_path(settings: config.Config) -> str | None:
    folder = settings.get("staticPodPath")
    return os.path.join(folder, f"{TEST_POD}.json") if folder and os.path.isabs(folder) else None


class Pods:
    """Starts test pods, one at a time."""

    def __init__(self, kubelet: Kubelet, seconds: float) -> None:
        """`seconds` is how long a pod has to start, and then to go."""
        self._kubelet = kubelet
        self._root = kubelet.root
        self._seconds = seconds
        self._tokens: dict[int, str] = {}

    def obstacle(self, setup: Setup) -> str:
        """Say why a kubelet with this setup can get no test pod now."""
        manifest = manifest_path(setup.config)
        if not manifest or os.path.isfile(self._root.path(os.path.dirname(manifest))):
            return "staticPodPath names no folder"
        if not self._kubelet.runtime(setup.config):
            return "the runtime does not name its pause image"
        policy = setup.config.get("imagePullCredentialsVerificationPolicy")
        if policy in ("AlwaysVerify", "NeverVerifyAllowlistedImages"):
            return "the kubelet may use no image without its registry"
        if config.pod_slots(setup.config, len(proc.online_cpus(self._root))) - self._count(setup) < _FREE_SLOTS:
            return "the node is almost full"
        return ""

    @contextlib.contextmanager
    def running(self, setup: Setup, has_own_network: bool, waits_for_network: bool = False) -> Iterator[int]:
        """Start a pod, and give the id of its container's process. The pod is ended afterwards.

        A network plugin that is not ready fails the pod, unless `waits_for_network` says that it should come back.
        """
        token = os.urandom(4).hex()
        manifest = self._root.path(manifest_path(setup.config) or "")
        made_folders = [] if os.path.isdir(os.path.dirname(manifest)) else [os.path.dirname(manifest)]
        older = set(self._root.names("/proc"))
        log = self._kubelet.log()

        def started() -> int | None:
            pid = until(lambda: self._find_container(token, older), _LOG_INTERVAL, 0.5)
            if not pid:
                _check_log(log, token, waits_for_network)
            return pid

        try:
            put(manifest, json.dumps(self._manifest(setup, token, has_own_network)).encode(), 0o600)
            pid = until(started, self._seconds, 0)
            if not pid:
                raise PodError(f"its container was not running after {self._seconds:.0f} s.")
            self._tokens[pid] = token
            yield pid
        finally:
            put(manifest, None)
            remove_empty_folders(*made_folders)

    def wait_until_gone(self) -> None:
        """Refuse a node that does not end its pods."""
        if self._tokens and not until(self._are_gone, self._seconds, 0.5):
            raise ProvisionError(f"The kubelet did not remove its test pod within {self._seconds:.0f} s.")

    def _are_gone(self) -> bool:
        if any(self._is_container(pid, token) for pid, token in self._tokens.items()):
            return False
        with contextlib.suppress(ProvisionError):
            workloads = self._kubelet.workloads
            return not (workloads and any(map(is_test_pod, workloads.api.pods())))
        return False

    def _manifest(self, setup: Setup, token: str, has_own_network: bool) -> dict[str, object]:
        runtime = self._kubelet.runtime(setup.config)
        container = {
            "name": "pause",
            "image": runtime and runtime.pause_image,
            "imagePullPolicy": "Never",
            "env": [{"name": _VARIABLE, "value": token}],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{TEST_POD}-{token}", "namespace": "kube-system"},
            "spec": {
                "containers": [container],
                "enableServiceLinks": False,
                "hostNetwork": not has_own_network,
                "terminationGracePeriodSeconds": 1,
                "tolerations": [{"operator": "Exists"}],
            },
        }

    def _find_container(self, token: str, older: set[str]) -> int | None:
        newer = sorted(int(name) for name in self._root.names("/proc") if name.isdigit() and name not in older)
        return next((pid for pid in newer if self._is_container(pid, token)), None)

    def _is_container(self, pid: int, token: str) -> bool:
        with contextlib.suppress(OSError):
            return f"{_VARIABLE}={token}" in self._root.read(f"/proc/{pid}/environ").split("\0")
        return False

    def _count(self, setup: Setup) -> int:
        """Count the node's pods. With no API server, go by their folders, which a pod that has ended may still have."""
        with contextlib.suppress(ProvisionError):
            if self._kubelet.workloads:
                pods = [pod for pod in self._kubelet.workloads.api.pods() if not is_test_pod(pod)]
                return sum(pod["status"].get("phase") not in ("Succeeded", "Failed") for pod in pods)
        return len(self._root.names(f"{config.root_dir(setup.flags)}/pods"))


def _check_log(log: Log, token: str, waits_for_network: bool) -> None:
    failures = [line for line in log.lines() if "Error syncing pod" in line and f"{TEST_POD}-{token}" in line]
    failures = [line for line in failures if not (waits_for_network and _NO_NETWORK in line)]
    if len(failures) >= _MOST_FAILURES:
        raise PodError(shortened(failures[-1]).replace('"Error syncing pod, skipping" ', "").partition(" pod=")[0])
