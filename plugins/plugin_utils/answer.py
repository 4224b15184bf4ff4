"""What a node says that it would do, or has done."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..module_utils.engine.changes import Change, LabelChanges
from ..module_utils.engine.plan import Disruption
from .inputs.argument_specs import HOOKS

BEFORE_HOOK, AFTER_HOOK = HOOKS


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
    owes_hook: bool = False
    """An earlier run began its hooks and did not finish them."""
    claims: Mapping[str, Any] = {}
    """What the role node_admin goes by."""

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Answer:
        """Read what the module returns under `answer`, or what `to_json` gave."""
        fields = dict(given["answer"])
        fields["changes"] = [Change(**change) for change in fields["changes"]]
        fields["labels"] = LabelChanges(**fields["labels"])
        fields["disruption"] = Disruption[fields["disruption"]]
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        """The diff is left out. It is large, and Ansible has shown it."""
        fields = self._replace(diff=())._asdict()
        fields["changes"] = [change._asdict() for change in self.changes]
        fields["labels"] = self.labels._asdict()
        fields["disruption"] = self.disruption.name
        return {"answer": fields}

    def followed_by(self, other: Answer) -> Answer:
        """Add what the controller does once the node is done."""
        return self._replace(
            changed=self.changed or other.changed,
            changes=[*self.changes, *other.changes],
            disruption=max(self.disruption, other.disruption),
            warnings=[*self.warnings, *other.warnings],
            diff=[*self.diff, *other.diff],
        )

    def hooks_to_run(self, hooks: Collection[str]) -> list[str]:
        """`hooks` are the ones that the user has set."""
        due = HOOKS if self.disruption.needs_hooks else [AFTER_HOOK] if self.owes_hook else []
        return [hook for hook in due if hook in hooks]

    def result(self) -> dict[str, Any]:
        """Return it as a task's result."""
        return {
            "changed": self.changed,
            "changes": [change.line() for change in [*self.changes, *self.labels.changes()]],
            "restarted": self.restarts_kubelet,
            "checks": " ".join(self.proven),
            "diff": list(self.diff),
        }
