"""What the steps of a rollout need of the world. The action plugins give them the real one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol

from ...module_utils.run.answer import Answer
from .host_plan import HostPlan


class Order(NamedTuple):
    """How a node is to make the change of its plan."""

    plan: HostPlan
    run_id: str
    is_watched: bool = False
    """Whether the node owes a verdict, and waits until it is well again."""
    is_last_check: bool = True
    is_approved: bool = False
    undo_on_controller: Mapping[str, Mapping[str, Any]] = {}
    prepared: Answer | None = None
    """In `maintain`, once the user's tasks have run, the node's answer from before them."""


class Cluster(Protocol):
    """The API server, with the credentials of a run that holds the Lease."""

    def is_lease_lost(self) -> bool: ...

    def fault_of(self, node: str, were_ready: Collection[str], seconds: int) -> str: ...

    def fault_of_control_planes(self, but: str, seconds: int) -> str: ...


class Remote(Protocol):
    """The host to which a task is connected. Each call raises ProvisionError if it fails."""

    @property
    def cluster(self) -> Cluster | None: ...

    def ask(self, step: str, **given: object) -> Mapping[str, Any]:
        """Run a step of the module `_visit`."""

    def plan_host(self, takes_back: str, undo_on_controller: Mapping[str, Mapping[str, Any]]) -> HostPlan: ...

    def change_host(self, order: Order) -> Answer: ...

    def set_hook_owed(self, owed: bool) -> None: ...

    def hidden(self, error: object) -> str:
        """Return the text of a failure with no secret in it."""

    def say(self, line: str) -> None: ...

    def sleep_until(self, moment: float) -> None: ...
