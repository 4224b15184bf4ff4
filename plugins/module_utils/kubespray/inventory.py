"""Kubespray's variables of one host, as the controller sends them."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..kubelet import config
from ..kubelet.config import Config
from .table import APPLIED, Applied


class Inventory(NamedTuple):
    values: Mapping[str, Any] = {}
    """For a variable that we apply, its field's value, or None if Kubespray would leave the field out.

    For any other, what the node is compared with. The node stores all this, so a login has only its registry here.
    """
    faults: Mapping[str, str] = {}
    """What is wrong with a variable. Only the node knows whether that variable counts there."""
    unreadable: Sequence[str] = ()
    """Variables that rest on another which our play lacks, such as a default of Kubespray's roles."""
    shared_fields: Sequence[str] = ()
    """The fields of `kubelet_config_extra_args` itself. Kubespray reads no addition to it."""

    def fields(self) -> Config:
        """Return all that the variables could give on any node."""
        found: Config = {}
        for row in APPLIED:
            if self.values.get(row.name) is not None:
                found = config.merge(found, field_of(row, self.values[row.name]))
        return found


def field_of(row: Applied, value: object) -> Config:
    for name in reversed(row.path[1:]):
        value = {name: value}
    return {row.path[0]: value}
