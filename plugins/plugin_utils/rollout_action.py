"""The base of the action plugins that take a rollout's steps."""

from __future__ import annotations

import contextlib
from functools import cached_property, partial

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.rollout_lock import Holder
from ..module_utils.run import reboot
from .cluster.lease import Lease
from .inputs.variables import Variables
from .node_action import NodeAction
from .rollout import holder
from .rollout.rollout import Kind, Rollout, State, Trouble


class RolloutAction(NodeAction):
    @cached_property
    def rollout(self) -> Rollout:
        return Rollout.of_this_run()

    @cached_property
    def holder(self) -> Holder:
        return Holder(**self.rollout.ledger.read("holder"))

    @cached_property
    def lease(self) -> Lease | None:
        """The cluster's Lease, or None unless the run holds it."""
        held = self.rollout.ledger.read("lease")
        return Lease(self.connect(Variables(held.get)).client, held["identity"]) if held else None

    def note_trouble(self, kind: Kind, reason: object, host: str = "") -> None:
        hidden = self.secrets_of_a_failure().hide(str(reason))
        self.rollout.note_trouble(host or self.host, Trouble(kind, hidden))

    def lock(self) -> None:
        """Take or renew the lock of this host."""
        is_to_come = self.rollout.outcome_of(self.host).state is State.NOT_BEGUN
        owes_reboot = is_to_come and reboot.ASKED in self.rollout.plan_of(self.host).answer.reboot_reasons
        holder.lock_host(partial(self.take_turn, owes_reboot=owes_reboot), self.holder)
        self.rollout.ledger.write("locked", True, self.host)

    def unlock(self, host: str) -> None:
        """Release a host's lock, if this run has taken it. The lock of a host that does not answer lapses."""
        if self.rollout.ledger.read("locked", host):
            self.rollout.ledger.write("locked", None, host)
            with contextlib.suppress(ProvisionError):
                self.take_turn("unlock", holder=self.holder._asdict())
