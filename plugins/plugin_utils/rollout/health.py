"""Whether other nodes are well enough for one to be changed: by the API server, or else by asking those nodes."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils.api.client import Client
from ...module_utils.api.node import NodeApi
from ...module_utils.host.errors import ProvisionError, some
from ...module_utils.host.waiting import until_no_fault
from ...module_utils.proof import node_status
from ..cluster import control_planes
from ..cluster.lease import Lease
from . import continuity, policy
from .policy import Purpose, Visit
from .remote import Remote
from .state import Kind, Playbook, Run, Trouble

_ONLY_WHILE_WELL = "A working control plane is changed only while the others are well."
_INTERVAL = 2


class ThroughApiServer:
    """The real `Cluster`."""

    def __init__(self, client: Client, identity: str) -> None:
        self.lease = Lease(client, identity)
        self._client = client

    def is_lease_lost(self) -> bool:
        return self.lease.is_lost()

    def fault_of(self, node: str, were_ready: Collection[str], seconds: int) -> str:
        api = NodeApi(self._client.kubeconfig, node)
        return until_no_fault(lambda: node_status.of_node(api, were_ready).fault, seconds, _INTERVAL)

    def fault_of_control_planes(self, but: str, seconds: int) -> str:
        return until_no_fault(lambda: some(control_planes.faults(self._client, but), " "), seconds, _INTERVAL)


class HealthCheck:
    """One host's check before its change. Each visit is a task of its own, connected to the visited host."""

    def __init__(self, run: Run, remote: Remote, host: str) -> None:
        self._run = run
        self._remote = remote
        self._host = host
        self._state = run.hosts[host]
        self._seconds = self._state.plan.verify_timeout

    def visit(self, visit: Visit) -> None:
        """Note the trouble of any earlier node that is unwell. Raise ProvisionError if this host has to wait."""
        run, other = self._run, visit.host
        if visit.purpose is Purpose.CHANGED:
            self._note(other, Kind.NO_LONGER_WELL, self._look(continuity.pods_that_were_ready(run.hosts[other])))
        elif visit.purpose is Purpose.LEFT_BY_EARLIER_RUN:
            self._visit_inherited(other)
        elif visit.purpose is Purpose.OWN:
            self._ask_api_server()
            self._check_quorum()
        elif self._state.is_working and (fault := self._look(())):
            raise ProvisionError(f"{_ONLY_WHILE_WELL} {other}: {fault}")

    def _visit_inherited(self, other: str) -> None:
        inherited = self._run.inherited.get()
        if not inherited or self._run.noted_trouble(other):
            return
        try:
            said = self._remote.ask("look", seconds=self._seconds, were_ready=inherited.watched[other])
        except ProvisionError as error:
            said = {"fault": "" if inherited.watched[other] is None else str(error)}
        if said["fault"]:
            self._note(other, Kind.STILL_UNWELL, f"{said['fault']} The run {inherited.run_id} has changed it.")
        elif said.get("owes_verdict"):
            reason = f"Its change by the run {inherited.run_id} has yet to pass its checks. Include it in this run."
            reason += " See --limit and kubenode_tasks_when." * (inherited.playbook == Playbook.MAINTAIN.value)
            self._note(other, Kind.UNJUDGED, reason)
        else:
            self._run.found_well[other] = True

    def _ask_api_server(self) -> None:
        cluster = self._remote.cluster
        if not (cluster and self._state.plan.disrupts) or self._state.revert:
            return
        for other in policy.to_recheck(self._run, self._host):
            state = self._run.hosts[other]
            name = (state.made.status.name if state.made else "") or state.plan.answer.status.name
            if fault := cluster.fault_of(name, continuity.pods_that_were_ready(state), self._seconds):
                self._note(other, Kind.NO_LONGER_WELL, fault)
                return

    def _check_quorum(self) -> None:
        if not policy.checks_quorum(self._state):
            return
        own, cluster = self._remote.ask("look_at_quorum", seconds=self._seconds), self._remote.cluster
        self._run.hosts[self._host] = self._state._replace(is_working=bool(own["is_working"]))
        fault = own["fault"]
        if own["is_working"] and cluster and not fault:
            fault = cluster.fault_of_control_planes(own["name"], self._seconds)
        if fault:
            raise ProvisionError(f"{_ONLY_WHILE_WELL} {fault}")

    def _look(self, were_ready: Collection[str]) -> str:
        try:
            return str(self._remote.ask("look", seconds=self._seconds, were_ready=list(were_ready))["fault"])
        except ProvisionError as error:
            return str(error)

    def _note(self, host: str, kind: Kind, fault: str) -> None:
        if fault:
            self._run.note_trouble(host, Trouble(kind, self._remote.hidden(fault)))
