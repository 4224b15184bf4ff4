"""The part `kubelet`: the user's own fields, and those that are worked out from them on the node."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from ..checks import kubelet_setup
from ..engine.plan import Plan
from ..host.quantities import amount
from ..host.root import Root
from ..kubelet import config, drop_in, pull_limits, reservation
from ..kubelet.setup import Setup
from ..kubespray import unapplied
from ..kubespray.fields import Translation
from ..kubespray.inventory import Inventory
from ..resources import kubelet_fields
from ..resources.node import Node
from ..resources.wants import Part, Wants
from ..runtime.wishes import Wish

_NAME = kubelet_fields.USERS_PART


class Spec(NamedTuple):
    settings: config.Config
    """The fields that the user set, besides Kubespray's variables. With none at all, our files go."""
    is_absent: bool = False
    says_unlimited: bool = False
    reservation: str | None = None
    raises_rate: bool = False
    """Whether the kubelet's rate of pulls is to follow their number."""
    raises_downloads: bool = False
    """Whether the runtime's limit is to follow it too."""
    kubespray: Mapping[str, Any] = {}
    """The fields of an `Inventory`."""

    def given_values(self) -> config.Config:
        """Return the values that the controller has itself."""
        return config.merge(Inventory(**self.kubespray).fields(), self.settings)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    if spec.says_unlimited:
        kubelet_setup.check_unlimited(node.kubelet.layout)
    inventory = Inventory(**spec.kubespray)
    # Kubespray's variables are in its inventory also before it has installed a kubelet.
    if not (spec.settings or spec.reservation or (any(inventory) and node.kubelet.is_known)):
        return Wants()

    def kubelet_with(fields: config.Config) -> Setup:
        return node.kubelet.at_next_start(kubelet_fields.foreseen(node, future, {_NAME: fields}))

    without_ours = kubelet_fields.without_ours(node, future)
    installers = config.effective(without_ours.root, without_ours.flags)
    translation = Translation(inventory, spec.settings, node.kubelet, installers)
    present = _present_fields(node)
    translation.check_none_is_lost(present)
    fields = translation.fields
    coming = kubelet_with(fields)
    warnings = [*translation.warnings, *translation.differences(coming)]
    warnings += unapplied.warnings(inventory.values, node.kubelet, coming)
    pulls = pull_limits.slots_of(coming.config) if fields.keys() & config.PULL_PAIR else 1
    if spec.raises_rate and pulls > 1:
        fields.update(pull_limits.rate_for(pulls, {**installers, **fields}))
    explicit = fields.get("kubeReserved", {})
    if spec.reservation and explicit is not None:
        earlier = config.value_at(present, ("kubeReserved", "memory"))
        sized = reservation.for_node(node.root, spec.reservation, coming.config, earlier)
        fields["kubeReserved"] = {**sized, **explicit}
        warnings += _cuts(sized, explicit, installers) if node.kubelet.layout.name == "kubespray" else []
    parallel_pulls = pulls if spec.raises_downloads and pulls > 1 else 0
    return Wants(Plan(warnings=warnings), kubelet_fields=fields, runtime=Wish(parallel_pulls=parallel_pulls))


def _present_fields(node: Node) -> config.Config:
    paths = [f"{folder}/{drop_in.NAME}" for folder in node.drop_in_folders]
    return {field: value for path in paths for field, value in drop_in.settings_at(node.root, path).items()}


def _cuts(sized: Mapping[str, str], explicit: config.Config, installers: config.Config) -> list[str]:
    """Warn where the formula gives less than Kubespray has reserved."""
    theirs = installers.get("kubeReserved") or {}
    return [
        f"kubelet_reservation gives {resource} {value}, which is less than the {theirs[resource]} in Kubespray's file. "
        f"To keep that, set kube_{resource}_reserved."
        for resource, value in sized.items()
        if resource not in explicit and amount(value) < amount(theirs.get(resource))
    ]


PART = Part(Spec, wants)
