"""The steps of a rollout around one host's change: its lock, the look at the cluster, the gate and the soak."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..module_utils.api.node import NodeApi
from ..module_utils.host.errors import ProvisionError, some
from ..module_utils.host.waiting import until, until_no_fault
from ..module_utils.proof import standing
from ..module_utils.proof.standing import Standing
from ..plugin_utils import console
from ..plugin_utils.action import Result
from ..plugin_utils.cluster import control_planes
from ..plugin_utils.rollout import screen
from ..plugin_utils.rollout.rollout import AT_GATE, Kind, State, Trouble
from ..plugin_utils.rollout_action import RolloutAction

_ONLY_WHILE_WELL = "A working control plane is changed only while the others are well."


class ActionModule(RolloutAction):
    def act(self) -> Result:
        steps: dict[str, Callable[[], Result | None]] = {
            "lock": self._lock,
            "visit": self._visit,
            "soak": self._soak,
            "come_to_gate": self._come_to_gate,
            "pass_gate": lambda: self.rollout.note_trouble(self.host, None),
            "fail_gate": self._fail_gate,
            "unlock": lambda: self.unlock(self._task.args["host"]),
        }
        result = steps[self._task.args["step"]]()
        # What a delegated task has found, such as a Python, is not this host's.
        self.facts.clear()
        return result or {}

    @property
    def _seconds(self) -> int:
        return int(self.variables()["kubelet_verify_timeout"])

    def _lock(self) -> None:
        try:
            self.lock()
        except ProvisionError as error:
            self.note_trouble(Kind.HELD_BACK, error)

    def _visit(self) -> None:
        """Begin this host's turn, or check another host that has to be well before this one changes.

        The task is delegated to each host that `Rollout.to_visit` has named.
        """
        other = self._task.args["host"]
        if self.rollout.is_halted():
            return
        try:
            if other == self.host:
                self._begin_turn()
            elif self.rollout.standing_before_change(other).is_well:
                self._check_changed(other)
            elif self.rollout.ledger.read("is-working", self.host) and (fault := self._fault_within(self._seconds)):
                raise ProvisionError(f"{_ONLY_WHILE_WELL} {other}: {fault}")
        except ProvisionError as error:
            self.note_trouble(Kind.HELD_BACK, error)

    def _begin_turn(self) -> None:
        rollout = self.rollout
        if rollout.leads_batch(self.host):
            console.say([screen.turn(rollout, rollout.number_of_batch(self.host), self._seconds)])
            if self.lease and self.lease.is_lost():
                raise ProvisionError("This run has lost the cluster's Lease, so another may have begun. Run again.")
        if rollout.is_lock_due(self.host):
            self.lock()
        for earlier in rollout.share_of_earlier_hosts(self.host) if self.lease else []:
            if not rollout.is_halted():
                self._check_changed(earlier)
        if rollout.plan_of(self.host).answer.is_control_plane and not rollout.is_halted():
            own = Standing(**self.take_turn("look")["standing"])
            rollout.ledger.write("is-working", own.is_well, self.host)
            if own.is_well:
                self._check_control_planes(own.name)

    def _check_changed(self, host: str) -> None:
        if fault := self._fault_since_change(host):
            self.note_trouble(Kind.NO_LONGER_WELL, f"{fault} The playbook rollback reverts its change.", host)

    def _check_control_planes(self, own_name: str) -> None:
        fault = self.take_turn("look_at_etcd", seconds=self._seconds)["fault"]
        if self.lease and not fault:
            client = self.lease.client
            fault = until_no_fault(lambda: some(control_planes.faults(client, own_name), " "), self._seconds, 2)
        if fault:
            raise ProvisionError(f"{_ONLY_WHILE_WELL} {fault}")

    def _fault_since_change(self, host: str) -> str:
        """Wait for a changed host to be well, and return its fault if it is not.

        A host that was unwell before its change gives an empty text too. With the Lease, the controller can ask the API
        server, which is far quicker than a module run.
        """
        before = self.rollout.standing_before_change(host)
        if not before.is_well:
            return ""
        if not self.lease:
            return self._fault_within(self._seconds, were_ready=before.ready_pods, holder=self.holder._asdict())
        api = NodeApi(self.lease.client.kubeconfig, before.name)
        return until_no_fault(lambda: standing.of_node(api, before.ready_pods).fault, self._seconds, 2)

    def _fault_within(self, seconds: int, **options: object) -> str:
        try:
            return str(self.take_turn("look", seconds=seconds, **options)["standing"]["fault"])
        except ProvisionError as error:
            return str(error)

    def _soak(self) -> None:
        rollout = self.rollout
        soak = rollout.plan_of(self.host).soak
        if not soak or rollout.is_halted() or rollout.outcome_of(self.host).state is not State.DONE:
            return
        # With fewer forks than hosts, some come to this task late.
        topic = f"soak-{rollout.number_of_batch(self.host)}"
        if rollout.ledger.claim(topic, self.host) == self.host:
            console.say([f"The batch soaks for {soak} s."])
        end = rollout.ledger.path(topic).lstat().st_mtime + soak
        until(lambda: time.time() >= end, soak, 0.5)
        if fault := self._fault_since_change(self.host):
            self.note_trouble(Kind.UNWELL, fault)

    def _come_to_gate(self) -> Result | None:
        """Return the Node's name for the user's gate, or None if the host has no gate or the rollout has halted.

        The host is noted as having failed its gate until it has passed, so a host that is lost there counts as failed.
        """
        kind = Kind.GATE_BEFORE if self._task.args["phase"] == "before" else Kind.GATE_AFTER
        plan = self.rollout.plan_of(self.host)
        if not plan.has_gate or self.rollout.is_halted(despite=kind):
            return None
        self.rollout.note_trouble(self.host, Trouble(kind, AT_GATE))
        return {"node_name": plan.answer.node_name}

    def _fail_gate(self) -> None:
        """Note that the host has failed its gate.

        The failed task's message is not repeated, since that task may have no_log.
        """
        self.note_trouble(self.rollout.troubles()[self.host].kind, "The task that has failed is shown above.")
