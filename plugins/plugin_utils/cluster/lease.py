"""The Lease by which one run at a time disrupts a cluster."""

from __future__ import annotations

import contextlib
import datetime
import os
import time
from collections.abc import Callable
from typing import Any

from ...module_utils.api.client import ApiError, Client
from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.waiting import until

NAME = "kubenode-provision"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_PATH = f"{LEASES}/{NAME}"
_SECONDS = 60
_RENEWAL = 5


class Lease:
    def __init__(self, client: Client, holder: str) -> None:
        self.client = client
        self._holder = holder

    def acquire(self, on_waiting: Callable[[str], object]) -> bool:
        """Take the Lease, and return whether another run had it. The wait lasts as long as that run renews it.

        Only our own clock is used, since the other's may differ.
        """
        first_seen: dict[str, float] = {}
        announced = set()

        def take() -> bool:
            found = self.client.find(_PATH)
            other = _holder_of(found)
            if other and other != self._holder:
                since = first_seen.setdefault(found["metadata"]["resourceVersion"], time.monotonic())
                if time.monotonic() - since < found["spec"].get("leaseDurationSeconds", _SECONDS):
                    if other not in announced:
                        announced.add(other)
                        on_waiting(other)
                    return False
            return self._write(found)

        try:
            until(take, float("inf"), 1)
        except ApiError as error:
            raise ProvisionError(
                f"The run cannot take the Lease kube-system/{NAME} with kubenode_kubeconfig. {error} "
                "Let its user get, create, update and delete that Lease."
            ) from None
        return bool(first_seen)

    def renew(self) -> bool:
        """Renew the Lease if it is still ours, and return whether it was renewed."""
        found = self.client.find(_PATH)
        return _holder_of(found) == self._holder and self._write(found)

    def is_lost(self) -> bool:
        return _holder_of(self.client.find(_PATH)) != self._holder

    def release(self) -> None:
        """Delete the Lease if it is ours. If the API server does not answer, the Lease lapses."""
        with contextlib.suppress(ApiError):
            found = self.client.find(_PATH)
            if _holder_of(found) == self._holder:
                self.client.request("DELETE", _PATH, {"preconditions": {"uid": found["metadata"]["uid"]}})

    def keep_while(self, is_needed: Callable[[], bool]) -> None:
        """Keep renewing the Lease while it is needed, and then release it.

        A process of its own does that, since Ansible ends this one with the task.
        """
        self.client.close()
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                _close_inherited_files()
                while not until(lambda: not is_needed(), _RENEWAL):
                    with contextlib.suppress(ProvisionError):
                        self.renew()
                self.release()
        finally:
            os._exit(0)

    def _write(self, found: Any) -> bool:
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._holder, "leaseDurationSeconds": _SECONDS, "renewTime": now}
        body = {"metadata": found["metadata"] if found else {"name": NAME}, "spec": spec}
        try:
            self.client.request(*(("PUT", _PATH) if found else ("POST", LEASES)), body)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True


def _holder_of(lease: Any) -> str:
    return str(lease["spec"].get("holderIdentity", "")) if lease else ""


def _close_inherited_files() -> None:
    """Point every open file descriptor at /dev/null.

    Otherwise, whoever reads the playbook's output would wait for us. The numbers stay taken, since Python's objects
    still hold them.
    """
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        os.dup2(nothing, descriptor)
