"""The part `kubelet`: the user's own fields, and those that are worked out from them on the node."""

from __future__ import annotations

from typing import NamedTuple

from ..checks import kubelet_setup
from ..host.root import Root
from ..kubelet import config, drop_in, pull_limits, reservation
from ..resources import kubelet_fields
from ..resources.node import Node
from ..resources.wants import Part, Wants

_NAME = kubelet_fields.USERS_PART


class Spec(NamedTuple):
    settings: config.Config
    """The fields that the user set. With none, our files go."""
    is_absent: bool = False
    says_unlimited: bool = False
    reservation: str | None = None
    raises_rate: bool = False
    """Whether the kubelet's rate of pulls is to follow their number."""
    raises_downloads: bool = False
    """Whether the runtime's limit is to follow it too."""


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    if spec.says_unlimited:
        kubelet_setup.check_unlimited(node.kubelet.layout)
    fields = dict(spec.settings)
    sets_pulls = bool(fields.keys() & drop_in.PULL_PAIR)
    if not (spec.reservation or sets_pulls):
        return Wants(kubelet_fields=fields)
    others = node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, {_NAME: {}})).config
    coming = node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, {_NAME: fields})).config
    pulls = pull_limits.slots_of(coming) if sets_pulls else 1
    if spec.raises_rate and pulls > 1:
        fields.update(pull_limits.rate_for(pulls, {**others, **spec.settings}))
    explicit = fields.get("kubeReserved", {})
    if spec.reservation and explicit is not None:
        sized = reservation.for_node(node.root, spec.reservation, coming, _memory_reserved_so_far(node))
        fields["kubeReserved"] = {**sized, **explicit}
    return Wants(kubelet_fields=fields, parallel_pulls=pulls if spec.raises_downloads and pulls > 1 else 0)


def _memory_reserved_so_far(node: Node) -> object:
    paths = drop_in.paths(node.root, node.kubelet.found)
    present = {field: value for path in paths for field, value in drop_in.settings_at(node.root, path).items()}
    return config.value_at(present, ("kubeReserved", "memory"))


PART = Part(Spec, wants)
