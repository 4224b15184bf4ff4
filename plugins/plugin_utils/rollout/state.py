"""The state of one run of `site`, `rollback`, `reboot` or `maintain`: its settings, batches and phases."""

from __future__ import annotations

import enum
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ansible import constants

from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.rollout_lock import Holder, Unfinished
from ...module_utils.run.answer import Answer
from . import run_ids
from .host_plan import HostPlan
from .ledger import Table, Value, WriteOnce


class Playbook(enum.Enum):
    SITE = "site"
    ROLLBACK = "rollback"
    REBOOT = "reboot"
    MAINTAIN = "maintain"


class Phase(enum.Enum):
    """How far a host has come. docs/architecture.md has the table of what leads from one to the next."""

    CHECK = enum.auto()
    GATE_BEFORE = enum.auto()
    CHANGE = enum.auto()
    HOOK_BEFORE = enum.auto()
    TASKS = enum.auto()
    HOOK_AFTER = enum.auto()
    SOAK = enum.auto()
    GATE_AFTER = enum.auto()
    CONFIRM = enum.auto()
    DONE = enum.auto()
    FAILED = enum.auto()


class Kind(enum.Enum):
    """The kinds of trouble, with their headings in the summary."""

    REFUSED = "Refused"
    UNREACHABLE = "Unreachable"
    DROPPED_OUT = "Failed or unreachable in an earlier play"
    NOT_READY = "Not Ready"
    STILL_UNWELL = "Not well since an earlier run"
    UNJUDGED = "Not checked since an earlier run"
    LEFT_AS_IT_IS = "Not rolled back"
    HELD_BACK = "Held back"
    NO_LONGER_WELL = "No longer well"
    GATE_BEFORE = "FAILED kubenode_gate before the change"
    HOOK_BEFORE = "FAILED or lost in kubelet_before_restart, and not changed"
    TASKS = "FAILED or lost in kubenode_tasks"
    FAILED = "FAILED"
    HOOK_AFTER = "FAILED or lost in kubelet_after_restart"
    GATE_AFTER = "FAILED kubenode_gate after the change"
    UNWELL = "Not well after the change"

    @property
    def is_down(self) -> bool:
        """Whether `kubenode_max_down` can let the run go on without a worker that has this trouble."""
        return self in (Kind.UNREACHABLE, Kind.DROPPED_OUT, Kind.NOT_READY, Kind.STILL_UNWELL, Kind.UNJUDGED)


class Trouble(NamedTuple):
    """Why a host fails the run at its end. Until then Ansible does not see it as failed, so it can go back."""

    kind: Kind
    reason: str = ""
    may_have_changed: bool = False
    """Whether a change that has failed may be in effect all the same, wholly or in part."""


class Revert(NamedTuple):
    """The rollback of a host whose batch has failed its gate or its health check."""

    plan: HostPlan
    made: Answer | None = None
    fault: str = ""


class Host(NamedTuple):
    plan: HostPlan = HostPlan(Answer(), has_settings=False)
    phase: Phase = Phase.CHECK
    made: Answer | None = None
    """The node's answer to its change."""
    revert: Revert | None = None
    """With this, the phase is that of the revert."""
    is_working: bool = False
    """Whether it is a control plane that its check has found working, so that the others have to be well."""
    prepared: Answer | None = None
    """In `maintain`, the answer from before the user's tasks."""

    @property
    def has_changed(self) -> bool:
        return bool(self.prepared or (self.made and self.made.changed))

    @property
    def current_plan(self) -> HostPlan:
        return self.revert.plan if self.revert else self.plan


class Scope(NamedTuple):
    """What is known of the run before any node is asked."""

    nodes: Sequence[str] = ()
    control_planes: Sequence[str] = ()
    """The inventory's group of them, whatever `--limit` says."""
    lock_hosts: Sequence[str] = ()
    """Those on which every run of the inventory takes its lock."""
    variables: Mapping[str, object] = {}
    """The values of the variables that hold for the whole run."""
    problems: Sequence[str] = ()
    """What is wrong with those."""
    began: float = 0
    """On the monotonic clock."""
    salt: str = ""
    """With it, the nodes of one run can show that they have the same secret, and not what that is."""


class Agenda(NamedTuple):
    """What the run is to do, once every node has been planned."""

    playbook: Playbook = Playbook.SITE
    batches: Sequence[Sequence[str]] = ()
    """There are none in check mode, or if the run may not begin."""
    control_planes: Sequence[str] = ()
    """Those of the inventory, and each planned host that turned out to be one or to be a member of etcd."""
    max_down: int = 0
    is_approved: bool = False
    has_user_tasks: bool = False
    """Whether any host has a gate, a soak, hooks or a verdict to finish."""
    resumed: str = ""
    """The id of the unfinished run of `maintain` that this one goes on with."""

    def number_of_batch(self, host: str) -> int:
        """Return the number of the host's batch, counted from 0, or -1 if it is in none."""
        return next((number for number, batch in enumerate(self.batches) if host in batch), -1)


class HeldLease(NamedTuple):
    identity: str
    kubeconfig: str


class Locks(NamedTuple):
    holder: Holder | None = None
    hosts: Sequence[str] = ()
    """Those that have the run's lock."""
    lease: HeldLease | None = None
    is_plan_stale: bool = False
    """Whether another run may have changed a node since this one began to plan."""


class Run:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.scope = Value(folder / "scope", Scope())
        self.agenda = Value(folder / "agenda", Agenda())
        self.locks = Value(folder / "locks", Locks())
        self.inherited: Value[Unfinished | None] = Value(folder / "inherited", None)
        """What an earlier run has left unfinished."""
        self.recalled: Value[Unfinished | None] = Value(folder / "recalled", None)
        """The same, as `maintain` has asked for it before it has the lock."""
        self.progress: Value[Unfinished | None] = Value(folder / "progress", None)
        """What this run would leave unfinished if it stopped now."""
        self.id = Value(folder / "id", "")
        self.open_batch = Value(folder / "open-batch", -1)
        self.obstacle = Value(folder / "obstacle", "")
        """Why the whole run has to stop, through no fault of one host."""
        self.hosts = Table(folder / "hosts", Host())
        self.at_gate = Table(folder / "at-gate", False)
        """The hosts that have entered the user's gate, and have not passed it."""
        self.lost = Table(folder / "lost", "")
        """For each host for which a task of the user's could not connect, the file of steps in which that was."""
        self.found_well = Table(folder / "found-well", False)
        """The hosts that an earlier run has left to be checked, and that have passed."""
        self._troubles: Table[Trouble | None] = Table(folder / "troubles", None)
        self._claims = WriteOnce(folder / "claims")

    @classmethod
    def of_playbook(cls) -> Run:
        return cls(_temporary_folder() / "playbook")

    @classmethod
    def of_role(cls, role: str) -> Run:
        """Return the state of a role that runs on its own, perhaps in a hook. It uses only `hosts`."""
        return cls(_temporary_folder() / f"role-{role}")

    def begin(self, scope: Scope) -> None:
        """Begin a run, and forget that of any earlier playbook in the same command."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self.scope.set(scope)

    def id_for_a_role(self) -> str:
        """Return the id of the rollout in whose hook or gate a role runs, or else one that all hosts share."""
        return self.id.get() or self._claims.claim("id", run_ids.new())

    def note_plan(self, host: str, plan: HostPlan) -> None:
        first = self._claims.claim(f"machine-{plan.answer.machine}", host) if plan.answer.machine else host
        if first != host:
            raise ProvisionError(
                f"It is the same machine as {first}, so each name would undo what the other sets. "
                "Remove one from the inventory, or leave it out with --limit."
            )
        self.hosts[host] = Host(plan._replace(answer=without_bulk(plan.answer)))

    def forget_plan(self, host: str) -> None:
        self.hosts.discard(host)
        self._troubles.discard(host)

    def plans(self) -> dict[str, HostPlan]:
        """Return the plan of each host that has given one, in the inventory's order."""
        planned = set(self.hosts.hosts())
        return {host: self.hosts[host].plan for host in self.scope.get().nodes if host in planned}

    def note_trouble(self, host: str, trouble: Trouble) -> None:
        self._troubles[host] = trouble

    def noted_trouble(self, host: str) -> Trouble | None:
        return self._troubles[host]

    def noted_troubles(self) -> dict[str, Trouble]:
        return {host: trouble for host in self._troubles.hosts() if (trouble := self._troubles[host])}

    def soak_began(self, now: float) -> float:
        """Return when the first host of the open batch began to soak. With few forks, the others come to it late."""
        return float(self._claims.claim(f"soak-{self.open_batch.get()}", repr(now)))


def listening() -> Value[bool]:
    """Return the entry that says whether our callback runs, which tells us of hosts that are lost."""
    return Value(_temporary_folder() / "listening", False)


def without_bulk(answer: Answer) -> Answer:
    """Return an answer without what is large and of no further use. Ansible has already shown the diff."""
    return answer._replace(diff=(), status=answer.status._replace(labels={}))


def _temporary_folder() -> Path:
    """Return our part of the folder that Ansible makes for one command, for its user alone, and then deletes."""
    return Path(constants.DEFAULT_LOCAL_TMP, "kubenode")
