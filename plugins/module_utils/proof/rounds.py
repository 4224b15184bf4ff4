"""One round of the proof's checks, made side by side."""

from __future__ import annotations

import contextlib
import os
import time
from functools import partial
from typing import Callable, Collection, Dict, Sequence

from ..host.errors import ProvisionError
from ..host.waiting import until, until_no_fault
from ..kubelet import endpoints
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from ..runtime import cri
from . import network
from .patience import Patience
from .pod import PodError, Pods
from .threads import Cancellation, side_by_side

CONNECTION = "a new connection"
API_SERVER = "the API server"
HEALTH = "/healthz"
CRI = "the CRI"
POD = "a new pod"
POD_NETWORK = "its own network"
SERVICE = "the Service address"
DNS = "DNS"
OF_A_POD = (POD, POD_NETWORK, SERVICE, DNS)
FAILURES = {
    CONNECTION: "The host cannot open a new connection",
    API_SERVER: "The host cannot reach the API server",
    HEALTH: "The kubelet cannot answer /healthz",
    CRI: "The container runtime does not answer over the CRI",
    POD: "The node cannot start a new pod",
    POD_NETWORK: "The node cannot start a new pod with its own network",
    SERVICE: "A new pod cannot reach the cluster's Service address",
    DNS: "A new pod cannot use the cluster's DNS",
}
_INTERVAL = 0.25
_LEAST_SECONDS_FOR_A_TRY = 1
_SECONDS_BETWEEN_PODS = 5
_SECONDS_FOR_THE_CRI = 8

Faults = Dict[str, str]
"""What was found for each check that was tried. An empty text means that it works."""
Check = Callable[[Cancellation], Faults]


class Round:
    """Makes the checks, and raises if one of `must_work` fails.

    They run in threads, so none may use the shared API connection, or read a cached property of `kubelet` that
    has not been computed yet.
    """

    def __init__(
        self, kubelet: Kubelet, pods: Pods, must_work: Collection[str], patience: Callable[[str], Patience]
    ) -> None:
        self._kubelet = kubelet
        self._pods = pods
        self._must_work = must_work
        self._patience = patience

    def of_host(self, setup: Setup | None, socket: str) -> list[Check]:
        """Return the checks that need no pod. `setup` is None if no kubelet runs, and `socket` is the runtime's."""
        checks: list[Check] = [partial(self._try, CONNECTION, lambda seconds: network.open_connection())]
        if self._kubelet.has_api_server:
            checks.append(partial(self._try, API_SERVER, lambda seconds: self._ask_api_server()))
        if setup and setup.config["healthzPort"]:
            checks.append(partial(self._try, HEALTH, lambda seconds: self._ask_kubelet(setup)))
        if CRI in self._must_work or os.path.exists(socket):
            checks.append(partial(self._try, CRI, lambda seconds: cri.ask_version(socket, _SECONDS_FOR_THE_CRI)))
        return checks

    def try_pods(self, setup: Setup, cancellation: Cancellation) -> Faults:
        """Try an ordinary pod. If none starts, as on a node with no network plugin, try one on the host's network."""
        ordinary = partial(self._try_ordinary_pod, setup, cancellation)
        try:
            # A kubelet that has yet to list the Services starts a static pod all the same, and names none to it.
            seconds = self._patience(SERVICE).seconds_for_an_address
            faults = until(partial(ordinary, needs_address=True), seconds, _SECONDS_BETWEEN_PODS) if seconds else {}
            return faults or ordinary(needs_address=False)
        except PodError as error:
            faults = self._judged(POD_NETWORK, str(error))
        try:
            with self._pods.running(setup, False, self._patience(POD), cancellation):
                return {**faults, POD: ""}
        except PodError as error:
            return {**faults, **self._judged(POD, str(error))}

    def _try_ordinary_pod(self, setup: Setup, cancellation: Cancellation, needs_address: bool) -> Faults:
        """Start a pod with its own network, and probe that.

        With `needs_address`, return nothing if the pod was not told the address of the Service `kubernetes`.
        """
        root = self._kubelet.root
        with self._pods.running(setup, True, self._patience(POD_NETWORK), cancellation) as pid:
            if needs_address and not network.service_address(root, pid):
                return {}
            checks = [
                partial(self._try, SERVICE, partial(network.reach_service, root, pid)),
                partial(self._try, DNS, partial(network.resolve_service, root, pid)),
            ]
            return {POD: "", POD_NETWORK: "", **make_all(checks, cancellation)}

    def _ask_api_server(self) -> str:
        try:
            with contextlib.closing(self._kubelet.connect()) as api:
                api.metadata()
        except ProvisionError as error:
            return str(error)
        return ""

    def _ask_kubelet(self, setup: Setup) -> str:
        return "" if endpoints.is_healthy(setup.config) else self._kubelet.log().reason()

    def _try(self, name: str, find_fault: Callable[[float], str], cancellation: Cancellation) -> Faults:
        """Repeat a probe until it passes or its time is up. `find_fault` gets the seconds that one try may take."""
        patience = self._patience(name)
        deadline = time.monotonic() + patience.seconds_to_answer

        def look() -> str:
            cancellation.check()
            left = max(deadline - time.monotonic(), _LEAST_SECONDS_FOR_A_TRY)
            return find_fault(min(patience.seconds_for_a_try, left))

        return self._judged(name, until_no_fault(look, patience.seconds_to_answer, _INTERVAL))

    def _judged(self, name: str, fault: str) -> Faults:
        if fault and name in self._must_work:
            raise ProvisionError(f"{FAILURES[name]}, as it could before the change: {fault}")
        return {name: fault}


def make_all(checks: Sequence[Check], cancellation: Cancellation | None = None) -> Faults:
    """Make the checks side by side, and return what they found, in their order."""
    return {name: fault for faults in side_by_side(checks, cancellation) for name, fault in faults.items()}
