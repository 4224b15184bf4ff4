"""The one proof that every change to the kernel, the runtime or the kubelet gets.

Each check is tried before the change and after it. One that worked before has to work afterwards.
"""

from __future__ import annotations

import contextlib
from typing import Callable, Sequence

from ..engine.actions import Action, command
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.waiting import until_no_fault
from ..kubelet import endpoints
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from . import network
from .evidence import Evidence
from .pod import PodError, Pods, manifest_path

CONNECTION = "a new connection"
API_SERVER = "the API server"
HEALTH = "/healthz"
POD = "a new pod"
POD_NETWORK = "its own network"
SERVICE = "the Service address"
DNS = "DNS"
_OF_A_POD = (POD, POD_NETWORK, SERVICE, DNS)
_FAILURES = {
    CONNECTION: "The host cannot open a new connection",
    API_SERVER: "The host cannot reach the API server",
    HEALTH: "The kubelet cannot answer /healthz",
    POD: "The node cannot start a new pod",
    POD_NETWORK: "The node cannot start a new pod with its own network",
    SERVICE: "A new pod cannot reach the cluster's Service address",
    DNS: "A new pod cannot use the cluster's DNS",
}
# A network plugin may take some seconds to let a new pod's traffic through.
_SECONDS_TO_ANSWER = 8
_SECONDS_TO_ANSWER_AGAIN = 30
_LEAST_SECONDS_FOR_A_POD = 60


def is_due(plan: Plan) -> bool:
    """Return whether a plan changes how the machine behaves, by its own word or by the files that it touches."""
    live = [action for action in plan.actions if action.stage < Stage.PROOF or action.stage is Stage.ONE_WAY]
    touches_kernel = any(path.startswith(("/proc/", "/sys/")) for action in live for path in action.leaves)
    return plan.disruption >= Disruption.TUNING or touches_kernel or any(each.writes_boot_file for each in live)


class Proof:
    def __init__(
        self, kubelet: Kubelet, seconds: float, wants_pod: bool, evidence: Evidence, worked: Sequence[str] | None = None
    ) -> None:
        """`worked` are the checks that passed before a reboot. They then take the place of a first round."""
        self._has_baseline = worked is not None
        self._kubelet = kubelet
        self._wants_pod = wants_pod
        self._evidence = evidence
        self._pods = Pods(kubelet, max(seconds, _LEAST_SECONDS_FOR_A_POD))
        self._must_work = set(worked or ())
        self._faults: dict[str, str] = {}
        """What the last round found for each check that it tried. An empty text means that it works."""

    def around(self, change: Plan, future: Root, restarts_kubelet: bool) -> Plan:
        """Return the actions that go before and after those of `change`, which leaves the machine as `future`."""
        before = self._kubelet.running
        after = self._kubelet.at_next_start(future) if restarts_kubelet else before
        manifests = {manifest_path(setup.config) or "" for setup in (before, after) if setup} - {""}
        clearing = [command("rm", "-f", future.path(path), may_fail=True) for path in sorted(manifests)]
        actions = [
            Action(lambda: self._see_what_works(before), clearing, stage=Stage.BASELINE),
            Action(lambda: self._prove(after), stage=Stage.PROOF),
        ]
        if any(action.stage is Stage.ONE_WAY for action in change.actions):
            actions.append(Action(lambda: self._prove_one_way(after), stage=Stage.PROOF_OF_ONE_WAY))
        return Plan(actions, Disruption.TUNING)

    def worked(self) -> list[str]:
        """Return the checks that have passed before the change, once its test pod has gone."""
        self._pods.wait_until_gone()
        return sorted(self._must_work)

    def _see_what_works(self, setup: Setup | None) -> None:
        if self._has_baseline:
            return
        self._try_all(setup)
        self._must_work = {name for name, fault in self._faults.items() if not fault}
        # A running kubelet that could get no test pod is taken to start pods.
        if setup and POD not in self._faults:
            self._must_work.add(POD)

    def _prove(self, setup: Setup | None) -> None:
        failed_before = {name for name, fault in self._faults.items() if fault}
        obstacle = self._try_all(setup)
        self._pods.wait_until_gone()
        for name, fault in self._faults.items():
            if not fault:
                self._evidence.checked(name)
        for name in (name for name in _FAILURES if self._faults.get(name)):
            why = "did not work before the change either" if name in failed_before else "does not work"
            self._evidence.not_checked(name, why)
        for name in _OF_A_POD:
            self._evidence.not_checked(name, obstacle or "no pod with its own network started")
        if self._faults.get(POD):
            self._evidence.warnings.append(
                f"This node starts no new pod, before the change or after it: {self._faults[POD]}"
            )

    def _prove_one_way(self, setup: Setup | None) -> None:
        try:
            self._prove(setup)
        except ProvisionError as error:
            raise ProvisionError(
                f"{error} The cause is a sysctl that cannot be unset. It is in no boot file, so reboot the node."
            ) from None

    def _try_all(self, setup: Setup | None) -> str:
        """Try each check that can be made, and return why no pod could be tried. `setup` is None if no kubelet runs."""
        self._faults = {}
        self._try(CONNECTION, network.open_connection)
        if self._kubelet.has_api_server:
            self._try(API_SERVER, self._ask_api_server)
        if setup and setup.config["healthzPort"]:
            self._try(HEALTH, lambda: "" if endpoints.is_healthy(setup.config) else self._kubelet.log().reason())
        obstacle = self._obstacle(setup)
        if setup and not obstacle:
            self._try_pods(setup)
        return obstacle

    def _obstacle(self, setup: Setup | None) -> str:
        if not self._wants_pod:
            return "kubelet_verify_pod is false"
        if self._kubelet.is_installed and not self._kubelet.is_known:
            return "the kubelet's layout is unknown"
        if not setup:
            return "the kubelet is not running" if self._kubelet.has_joined else "the node has not joined"
        return self._pods.obstacle(setup)

    def _try_pods(self, setup: Setup) -> None:
        """Try an ordinary pod. If none starts, as on a node with no network plugin, try one on the host's network."""
        root = self._kubelet.root
        try:
            with self._pods.running(setup, True, waits_for_network=POD_NETWORK in self._must_work) as pid:
                self._faults.update({POD: "", POD_NETWORK: ""})
                self._try(SERVICE, lambda: network.reach_service(root, pid))
                self._try(DNS, lambda: network.resolve_service(root, pid))
            return
        except PodError as error:
            self._note(POD_NETWORK, str(error))
        try:
            with self._pods.running(setup, has_own_network=False):
                self._note(POD, "")
        except PodError as error:
            self._note(POD, str(error))

    def _ask_api_server(self) -> str:
        try:
            with contextlib.closing(self._kubelet.connect()) as api:
                api.metadata()
        except ProvisionError as error:
            return str(error)
        return ""

    def _try(self, name: str, find_fault: Callable[[], str]) -> None:
        patience = _SECONDS_TO_ANSWER_AGAIN if name in self._must_work else _SECONDS_TO_ANSWER
        self._note(name, until_no_fault(find_fault, patience))

    def _note(self, name: str, fault: str) -> None:
        if fault and name in self._must_work:
            raise ProvisionError(f"{_FAILURES[name]}, as it could before the change: {fault}")
        self._faults[name] = fault
