"""What a node says that it would do, or has done. The node and the controller both use this type."""

from __future__ import annotations

from typing import Any, Collection, Mapping, NamedTuple, Sequence

from ..engine.changes import Basis, Change
from ..engine.plan import Disruption
from ..host.rollout_lock import Unfinished
from ..host.secrets import Secrets
from ..labelling.changes import LabelChanges
from ..proof.node_status import NodeStatus
from .hooks import AFTER_HOOK, BEFORE_HOOK
from .rollback import Runs
from .verdict import Owed


class Answer(NamedTuple):
    changed: bool = False
    changes: Sequence[Change] = ()
    labels: LabelChanges = LabelChanges()
    disruption: Disruption = Disruption.NONE
    restarts_kubelet: bool = False
    waits: bool = False
    """The Node does not show its label files yet, and the user wants to wait until it does."""
    needs: Mapping[str, Any] = {}
    proven: Sequence[str] = ()
    warnings: Sequence[str] = ()
    diff: Sequence[dict[str, str]] = ()
    is_control_plane: bool = False
    node_name: str | None = None
    machine: str = ""
    """The same under each name of one machine."""
    owes_hook: bool = False
    """An earlier run began its hooks and did not finish them."""
    for_controller: Mapping[str, Mapping[str, Any]] = {}
    """What each part that has a half on the controller tells that half."""
    status: NodeStatus = NodeStatus()
    """Its status before the change, if the rollout has a use for that."""
    unwell: str = ""
    """Why a node that was well is not so again after its change."""
    owed: Owed | None = None
    """The verdict that an earlier run has not given on its change."""
    unfinished: Unfinished | None = None
    """The note beside the lock, if the node has one. Only a plan of a rollback or of a reboot tells it."""
    runs: Runs = Runs()
    refusal: str = ""
    """Why its rollback cannot be planned. That counts only if its run turns out to be the one to take back."""
    obstacle: str = ""
    """Why the run that is to be taken back has to stay on this node."""
    altered: Mapping[str, str] = {}
    """The earlier settings that the plan changes or takes away. See `settings`."""
    undo_on_controller: Mapping[str, Mapping[str, Any]] = {}
    """What takes back each half that the controller has done. It never comes from the node."""
    has_no_need_to_reboot: bool = False
    """It reboots only because every node is to."""
    owes_reboot: bool = False
    """An earlier run was to reboot every node, and did not come to this one."""
    ends_boot: str = ""
    """The id of the boot that the node is about to end. The change goes on once it has another."""
    verifies_boot: bool = False
    """An earlier run has rebooted it, and has not verified that."""
    awaits_tasks: bool = False
    """It is ready for the user's tasks. The change goes on after those."""
    is_in_maintenance: bool = False
    """An earlier `maintain` has begun on it, and it has not passed the proof."""
    finished_runs: Sequence[str] = ()
    """The runs whose last change on it was kept. Only a plan of `maintain` tells it."""
    fingerprint: str = ""
    fingerprint_of_0_3: str = ""
    digest: str = ""
    """See `review` for these three."""

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Answer:
        fields = dict(given)
        fields["changes"] = [Change.from_json(each)._replace(basis=Basis[each["basis"]]) for each in fields["changes"]]
        fields["labels"] = LabelChanges(**fields["labels"])
        fields["disruption"] = Disruption[fields["disruption"]]
        fields["status"] = NodeStatus(**fields["status"])
        fields["owed"] = fields["owed"] and Owed.from_json(fields["owed"])
        fields["unfinished"] = fields["unfinished"] and Unfinished.from_json(fields["unfinished"])
        fields["runs"] = Runs(**fields["runs"])
        return cls(**{**fields, "undo_on_controller": {}})

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        fields["changes"] = [{**each.to_json(), "basis": each.basis.name} for each in self.changes]
        fields["labels"] = self.labels._asdict()
        fields["disruption"] = self.disruption.name
        fields["status"] = self.status._asdict()
        fields["owed"] = self.owed and self.owed.to_json()
        fields["unfinished"] = self.unfinished and self.unfinished.to_json()
        fields["runs"] = self.runs._asdict()
        return fields

    def followed_by(self, other: Answer) -> Answer:
        """Add what the controller does once the node is done."""
        return self._replace(
            changed=self.changed or other.changed,
            changes=[*self.changes, *other.changes],
            disruption=max(self.disruption, other.disruption),
            warnings=[*self.warnings, *other.warnings],
            diff=[*self.diff, *other.diff],
            undo_on_controller={**self.undo_on_controller, **other.undo_on_controller},
        )

    def continued_by(self, later: Answer) -> Answer:
        """Join the answers from before and after a reboot. The first has the lines of the whole change."""
        return later._replace(
            changed=True,
            changes=self.changes,
            labels=self.labels,
            disruption=self.disruption,
            diff=self.diff,
            warnings=list(dict.fromkeys([*self.warnings, *later.warnings])),
        )

    def without(self, secrets: Secrets) -> Answer:
        """Hide the secrets in all that people read."""
        return self._replace(
            changes=[change.without(secrets) for change in self.changes],
            labels=LabelChanges(*map(secrets.hide_in_settings, self.labels)),
            proven=secrets.hide(list(self.proven)),
            refusal=secrets.hide(self.refusal),
            warnings=secrets.hide(list(self.warnings)),
            diff=list(map(secrets.hide_in_diff, self.diff)),
        )

    def hooks_to_run(self, hooks: Collection[str]) -> list[str]:
        """Return those of the user's hooks that this change calls for."""
        due = [BEFORE_HOOK, AFTER_HOOK] if self.disruption.needs_hooks else [AFTER_HOOK] if self.owes_hook else []
        return [hook for hook in due if hook in hooks]

    def result(self) -> dict[str, Any]:
        """Return the answer as a task's result."""
        return {
            "changed": self.changed,
            "changes": [change.line() for change in [*self.changes, *self.labels.changes()]],
            "restarted": self.restarts_kubelet,
            "checks": " ".join(self.proven),
            "diff": list(self.diff),
        }
