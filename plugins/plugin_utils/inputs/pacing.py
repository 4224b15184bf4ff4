"""The variables that say how one host takes its turn in a rollout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils.host.errors import quoted
from ..rollout import batches
from .variables import Variables


class Pacing(NamedTuple):
    serial: Sequence[str] = ()
    batch_by: str = ""
    zone: str = ""
    """The value of the host's variable that `batch_by` names. It wins over a label of that name."""
    has_gate: bool = False
    soak: int = 0
    needs_standing: bool = False
    """Whether the run counts the nodes that are not Ready, also those with nothing to change."""


def read(variables: Variables) -> Pacing:
    serial: list[str] = []
    with variables.checking():
        serial = batches.parse_serial(variables["kubenode_serial"])
    batch_by = variables["kubenode_batch_by"]
    zone = variables.raw(batch_by)
    if isinstance(zone, (dict, list)):
        variables.problems.append(f"kubenode_batch_by names {batch_by}, which is {quoted(zone)}. Name one with a text.")
    return Pacing(
        serial,
        batch_by,
        "" if zone is None else str(zone),
        variables.has_task_file("kubenode_gate"),
        variables.number("kubenode_soak", 0, 86400) or 0,
        variables["kubenode_max_down"] is not None,
    )
