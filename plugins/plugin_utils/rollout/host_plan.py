"""One host's plan, with the care that its variables ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...module_utils.engine.plan import Disruption
from ...module_utils.run.answer import Answer
from ...module_utils.run.hooks import BEFORE_HOOK


class Safeguards(NamedTuple):
    """The variables that say how carefully a host is changed. An approved plan binds them."""

    serial: Sequence[str] = ()
    zone: str = ""
    """Its value for `kubenode_batch_by`."""
    soak: int = 0
    task_files: Mapping[str, str] = {}
    """The digest of the files of the gate and of each hook that is set, by the name of its variable."""
    drain: str | None = None
    may_reboot: bool = False
    allows_pod_loss: bool = False
    verifies_pod: bool = True
    has_verify_kubeconfig: bool = False
    has_kubeconfig: bool = False
    is_control_plane: bool = False


class HostPlan(NamedTuple):
    answer: Answer
    hooks: Sequence[str] = ()
    """The hooks that are to run."""
    safeguards: Safeguards = Safeguards()
    has_settings: bool = True
    """Whether the host has any variable that says what it is to be like."""
    takes_back: str = ""
    """The run that its change takes back, if it is a rollback."""
    verify_timeout: int = 0
    reboot_timeout: int = 0
    kubeconfig: str = ""
    runs_tasks: bool = False
    """Whether its change is the user's tasks, with what `maintain` does around them."""

    @property
    def has_work(self) -> bool:
        return self.answer.changed or self.answer.waits or self.answer.owes_hook

    @property
    def disrupts(self) -> bool:
        """Whether its change could disturb pods, and so needs a verdict."""
        return self.has_work and self.answer.disruption.needs_batches

    @property
    def leaves_service(self) -> bool:
        """Whether its change drains or reboots it. The user's first hook is taken to drain it."""
        return self.answer.disruption >= Disruption.DRAIN or BEFORE_HOOK in self.hooks

    @property
    def finishes_verdict(self) -> bool:
        """Whether it owes the verdict on an earlier run's change, and has no new change whose verdict replaces that."""
        return bool(self.answer.owed) and not self.disrupts

    @property
    def changes_after_verdict(self) -> bool:
        """Whether its own small change has to wait for the verdict, as it would keep the earlier one from going back.

        What only completes the earlier change, such as a hook that uncordons the node, comes first.
        """
        owed = self.answer.owed
        return bool(
            owed
            and self.finishes_verdict
            and owed.fingerprint != self.answer.fingerprint
            and not self.goes_between_hooks
        )

    @property
    def goes_in_batches(self) -> bool:
        return self.disrupts or self.finishes_verdict

    @property
    def has_gate(self) -> bool:
        return self.goes_in_batches and "kubenode_gate" in self.safeguards.task_files

    @property
    def soak(self) -> int:
        return self.safeguards.soak if self.goes_in_batches else 0

    @property
    def seconds_away(self) -> int:
        """How long its batch may spend on a soak and on reboots. A trial that fails takes three boots' time."""
        return self.soak + (3 * self.reboot_timeout if self.answer.disruption is Disruption.REBOOT else 0)

    @property
    def goes_between_hooks(self) -> bool:
        """Whether the change goes through the tasks that run hooks.

        The tasks of `maintain` run there too. A note that a hook is owed has to be cleared even if the hook is
        no longer set.
        """
        return bool(self.hooks) or self.answer.owes_hook or self.runs_tasks

    def max_disruption(self, hooks_are_set: bool) -> Disruption:
        """Return the most that the host's batch allows for. The node is planned again then, and may have changed."""
        planned = self.answer.disruption
        if not planned.needs_batches:
            return Disruption.NONE
        if planned is Disruption.REBOOT:
            return planned
        return Disruption.TUNING if hooks_are_set and not planned.needs_hooks else Disruption.DRAIN

    def with_nothing_to_do(self) -> HostPlan:
        known = self.answer
        answer = Answer(is_control_plane=known.is_control_plane, status=known.status, runs=known.runs)
        return self._replace(answer=answer._replace(fingerprint=known.fingerprint), hooks=(), runs_tasks=False)
