"""The test pod, which shows that the node can start a container.

A node may create no pod through the API server, so this is a static pod. It is watched through /proc, since Pod
Security may refuse its mirror. It has the runtime's own pause image, so it needs no registry.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Callable, Iterator

from ..api.client import ApiError
from ..api.node import NodeApi
from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.waiting import until
from ..kubelet import config
from ..kubelet.log import Log, shortened
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from ..kubelet.workloads import TEST_POD, is_test_pod
from .patience import Patience
from .threads import Cancellation, CancelledError

_VARIABLE = "KUBENODE_CANARY"
# A static pod counts as critical, so on a full node the kubelet would evict another to admit it. These are for a test
# pod that is ending, the next one, and a pod that the scheduler sends meanwhile.
_FREE_SLOTS = 3
_INTERVAL = 0.1
_LOG_INTERVAL = 2
_SECONDS_TO_END = 10
# No answer, a mirror that has just gone, and too many requests.
_PASSING_FAILURES = (0, 404, 409, 429)
_NO_NETWORK = "network is not ready"


class PodError(ProvisionError):
    """The pod did not start."""


def manifest_path(settings: config.Config) -> str | None:
    folder = settings.get("staticPodPath")
    return os.path.join(folder, f"{TEST_POD}.json") if folder and os.path.isabs(folder) else None


class Pods:
    """Starts test pods, one at a time."""

    def __init__(self, kubelet: Kubelet, seconds: float) -> None:
        """Give each pod `seconds` to go."""
        self._kubelet = kubelet
        self._root = kubelet.root
        self._seconds = seconds
        self._to_go: dict[str, set[str]] = {}
        """For the token of each pod that may have a container, the processes that are older than the pod."""
        self.why_mirrors_stay = ""
        """What the API server has said as it refused to delete one. That is no fault of the node's."""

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
    def running(
        self, setup: Setup, has_own_network: bool, patience: Patience, cancellation: Cancellation
    ) -> Iterator[int]:
        """Start a pod, and give the id of its container's process. The pod is ended afterwards.

        Once `obstacle` has been asked, this is safe in another thread.
        """
        cancellation.check()
        token = os.urandom(4).hex()
        manifest = self._root.path(manifest_path(setup.config) or "")
        made_folders = [] if os.path.isdir(os.path.dirname(manifest)) else [os.path.dirname(manifest)]
        older = set(self._root.names("/proc"))
        log = self._kubelet.log()

        def find() -> int | None:
            cancellation.check()
            return self._find_container(token, older)

        try:
            put(manifest, json.dumps(self._manifest(setup, token, has_own_network)).encode(), 0o600)
            pid = _wait_for_container(find, log, token, patience)
            self._to_go[token] = older
            yield pid
        except CancelledError:
            self._to_go[token] = older
            raise
        finally:
            put(manifest, None)
            remove_empty_folders(*made_folders)

    def wait_until_gone(self) -> None:
        """Wait until the pods' containers and mirrors have gone, and refuse a node that does not end them."""
        if self._to_go and not until(self._are_gone, self._seconds, _INTERVAL):
            raise ProvisionError(f"The kubelet did not remove its test pod within {self._seconds:.0f} s.")

    def give_time_to_end(self) -> None:
        """Wait a little for the containers to end. A harmful change may keep them until it is undone."""
        until(self._have_ended, _SECONDS_TO_END)

    def _have_ended(self) -> bool:
        return not any(self._find_container(token, older) for token, older in self._to_go.items())

    def _are_gone(self) -> bool:
        if not self._have_ended():
            return False
        with contextlib.suppress(ProvisionError):
            workloads = self._kubelet.workloads
            if not workloads:
                return True
            # The kubelet would delete them itself, one or two seconds later.
            stay = [
                self._stays_despite_deletion(workloads.api, pod) for pod in filter(is_test_pod, workloads.api.pods())
            ]
            return all(stay)
        return False

    def _stays_despite_deletion(self, api: NodeApi, mirror: dict[str, Any]) -> bool:
        """Delete a mirror, and return whether the cluster keeps it all the same, by a finalizer or by a policy."""
        if mirror["metadata"].get("finalizers") and mirror["metadata"].get("deletionGracePeriodSeconds") == 0:
            return True
        try:
            api.delete_pod(mirror["metadata"])
        except ApiError as error:
            if error.status in _PASSING_FAILURES:
                raise
            self.why_mirrors_stay = str(error)
            return True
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


def _wait_for_container(find: Callable[[], int | None], log: Log, token: str, patience: Patience) -> int:
    """Return the process that `find` finds, or raise with the kubelet's reason once the patience is used up."""
    last_failure = ""

    def look() -> int | None:
        nonlocal last_failure
        pid = until(find, _LOG_INTERVAL, _INTERVAL)
        if pid:
            return pid
        failures = [line for line in log.lines() if "Error syncing pod" in line and f"{TEST_POD}-{token}" in line]
        # On a busy node, a line soon leaves the part of the log that is read.
        last_failure = failures[-1] if failures else last_failure
        counted = [line for line in failures if not (patience.waits_for_network and _NO_NETWORK in line)]
        if patience.pod_failures and len(counted) >= patience.pod_failures:
            raise PodError(_reason(counted[-1]))
        return None

    pid = until(look, patience.seconds_for_a_pod, 0)
    if pid:
        return pid
    if last_failure and not patience.pod_failures:
        raise PodError(_reason(last_failure))
    raise PodError(f"its container was not running after {patience.seconds_for_a_pod:.0f} s.")


def _reason(line: str) -> str:
    return shortened(line).replace('"Error syncing pod, skipping" ', "").partition(" pod=")[0]
