"""The one proof that every change to the kernel, the runtime or the kubelet gets.

Each check is tried before the change and after it. One that worked before has to work afterwards.
"""

from __future__ import annotations

import time
from functools import partial
from typing import NamedTuple, Sequence

from ..api.node import is_ready
from ..engine.actions import Action, command, in_order
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.root import Root
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from ..kubelet.workloads import TEST_POD
from ..runtime import cni
from ..runtime.settings import DEFAULT_ENDPOINT, socket_of
from . import unproven
from .evidence import FAILED_BEFORE, Evidence
from .head_start import HeadStart
from .patience import Patience
from .pod import Pods, manifest_path
from .rounds import CRI, FAILURES, OF_A_POD, POD, POD_NETWORK, Check, Faults, Round, make_all

# A network plugin may take some seconds to let a new pod's traffic through.
_SECONDS_TO_ANSWER = 8
_SECONDS_TO_ANSWER_AGAIN = 30
_SECONDS_FOR_A_TRY = 3
_LEAST_SECONDS_FOR_A_POD = 60
# The kubelet tries a pod again after 10 s, and a first failure may be chance.
_POD_FAILURES = 2
_BRIEFLY = Patience(seconds_to_answer=0, seconds_for_a_try=1, seconds_for_a_pod=30, pod_failures=1)


class AfterBoot(NamedTuple):
    worked: Sequence[str]
    """The checks that passed before the reboot. They take the place of a first round."""
    deadline: float
    """Until when they may take to pass again, on the monotonic clock."""


def is_due(plan: Plan) -> bool:
    """Return whether a plan changes how the machine behaves, by its own word or by the files that it touches."""
    live = [action for action in plan.actions if action.stage < Stage.PROOF or action.stage is Stage.ONE_WAY]
    touches_kernel = any(path.startswith(("/proc/", "/sys/")) for action in live for path in action.leaves)
    return plan.disruption >= Disruption.TUNING or touches_kernel or any(each.writes_boot_file for each in live)


def _changes_after_restart(plan: Plan, unit: str) -> bool:
    """Return whether a plan changes anything between the restart of this unit and the proof."""
    live = [action for action in in_order(plan.actions) if action.effective_stage <= Stage.PROOF]
    changing = [action for action in live if action.change or action.leaves]
    return not (changing and changing[-1].restarts == unit)


class Proof:
    def __init__(
        self,
        kubelet: Kubelet,
        seconds: float,
        wants_pod: bool,
        evidence: Evidence,
        after_boot: AfterBoot | None = None,
        head_start: HeadStart | None = None,
    ) -> None:
        self._kubelet = kubelet
        self._wants_pod = wants_pod
        self._evidence = evidence
        self._head_start = head_start or HeadStart()
        self._seconds_for_a_pod = max(seconds, _LEAST_SECONDS_FOR_A_POD)
        self._pods = Pods(kubelet, self._seconds_for_a_pod)
        self._is_after_boot = after_boot is not None
        self._boot_deadline = after_boot.deadline if after_boot else None
        self._must_work = set(after_boot.worked if after_boot else ())
        self._faults: Faults = {}
        """What the last round found."""
        self._socket = ""

    def around(self, change: Plan, future: Root, restarts_kubelet: bool) -> Plan:
        """Return the actions that go before and after those of `change`, which leaves the machine as `future`."""
        before = self._kubelet.running
        after = self._kubelet.at_next_start(future) if restarts_kubelet else before
        endpoint = (after.config if after else self._kubelet.config).get("containerRuntimeEndpoint")
        self._socket = future.path(socket_of(endpoint or DEFAULT_ENDPOINT))
        manifests = {manifest_path(setup.config) or "" for setup in (before, after) if setup} - {""}
        clearing = [command("rm", "-f", future.path(path), may_fail=True) for path in sorted(manifests)]
        may_overlap = restarts_kubelet and not _changes_after_restart(change, self._kubelet.layout.unit)

        def begin() -> None:
            self._see_what_works(before)
            if after and may_overlap:
                self._head_start.offer(partial(self._early_check, after), self._pods)

        actions = [
            Action(begin, clearing, stage=Stage.BASELINE),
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
        if self._is_after_boot:
            return
        self._try_all(setup)
        self._must_work = {name for name, fault in self._faults.items() if not fault}
        # A running kubelet that could get no test pod is taken to start pods.
        if setup and POD not in self._faults:
            self._must_work.add(POD)

    def _prove(self, setup: Setup | None) -> None:
        failed_before = {name for name, fault in self._faults.items() if fault}
        obstacle = self._try_all(setup)
        # The boot is proven now, so a later round has nothing late to wait for.
        self._boot_deadline = None
        self._pods.wait_until_gone()
        if self._pods.why_mirrors_stay:
            self._evidence.warn(
                f"The test pods have ended, but the cluster keeps their objects, kube-system/{TEST_POD}-*. "
                f"Let nodes delete those. {self._pods.why_mirrors_stay}"
            )
        for name, fault in self._faults.items():
            if not fault:
                self._evidence.checked(name)
        for name in (name for name in FAILURES if self._faults.get(name)):
            why = FAILED_BEFORE if name in failed_before else "does not work"
            self._evidence.not_checked(name, why)
        for name in OF_A_POD:
            self._evidence.not_checked(name, obstacle or "no pod with its own network started")
        if self._faults.get(POD):
            self._evidence.warn(f"This node starts no new pod, before the change or after it: {self._faults[POD]}")
        elif setup and self._wants_pod and self._kubelet.workloads and is_ready(self._kubelet.workloads.node):
            plugins = cni.plugins(self._kubelet.root, self._kubelet.runtime(setup.config))
            self._evidence.warn(unproven.warning(self._faults, obstacle, plugins))

    def _prove_one_way(self, setup: Setup | None) -> None:
        try:
            self._prove(setup)
        except ProvisionError as error:
            raise ProvisionError(
                f"{error} The cause is a sysctl that cannot be unset. It is in no boot file, so reboot the node."
            ) from None

    def _try_all(self, setup: Setup | None) -> str:
        """Try each check that can be made, and return why no pod could be tried. `setup` is None if no kubelet runs."""
        this_round = Round(self._kubelet, self._pods, self._must_work, self._patience)
        checks = this_round.of_host(setup, self._socket)
        found_early = self._head_start.take_result()
        obstacle = "" if found_early else self._obstacle(setup)
        if setup and not (found_early or obstacle):
            checks.append(partial(this_round.try_pods, setup))
        try:
            self._faults = {**make_all(checks), **found_early}
        except ProvisionError:
            self._pods.give_time_to_end()
            raise
        return obstacle

    def _early_check(self, setup: Setup) -> Check | None:
        """Return the check of a pod for the head start. It passes only if it finds no fault but those known before."""
        if self._obstacle(setup):
            return None
        expected = [name for name in OF_A_POD if not self._failed_before(name)]

        def patience(name: str) -> Patience:
            # Short tries let a watch that fails end the check at once.
            return _BRIEFLY._replace(seconds_to_answer=_SECONDS_TO_ANSWER if name in expected else 0)

        return partial(Round(self._kubelet, self._pods, expected, patience).try_pods, setup)

    def _failed_before(self, name: str) -> bool:
        """Return whether a check is known not to have worked. A reboot's record names only those that passed."""
        return name not in self._must_work and (self._is_after_boot or bool(self._faults.get(name)))

    def _patience(self, name: str) -> Patience:
        """Return how long a check may take. One that has to work gets the longest, and most of all after a boot."""
        if self._failed_before(name):
            return _BRIEFLY
        usual = Patience(_SECONDS_TO_ANSWER, _SECONDS_FOR_A_TRY, self._seconds_for_a_pod, _POD_FAILURES)
        if name not in self._must_work:
            # A runtime that is up answers at once.
            return _BRIEFLY if name == CRI else usual
        again = usual._replace(seconds_to_answer=_SECONDS_TO_ANSWER_AGAIN, waits_for_network=name == POD_NETWORK)
        if self._boot_deadline is None:
            return again
        # The daemons of the network plugin, kube-proxy and DNS may come minutes after the Node is Ready.
        left = max(self._boot_deadline - time.monotonic(), 0)
        return again._replace(
            seconds_to_answer=max(again.seconds_to_answer, left),
            seconds_for_a_pod=max(again.seconds_for_a_pod, left),
            pod_failures=None if name == POD_NETWORK else again.pod_failures,
            seconds_for_an_address=left,
        )

    def _obstacle(self, setup: Setup | None) -> str:
        if not self._wants_pod:
            return "kubelet_verify_pod is false"
        if self._kubelet.is_installed and not self._kubelet.is_known:
            return "the kubelet's layout is unknown"
        if not setup:
            return "the kubelet is not running" if self._kubelet.has_joined else "the node has not joined"
        return self._pods.obstacle(setup)
