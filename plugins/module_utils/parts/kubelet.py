"""The part `kubelet`: the user's own fields, and those that are worked out from them on the node."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from ..checks import kubelet_setup
from ..engine.plan import Plan
from ..host.quantities import amount
from ..host.root import Root
from ..kubelet import config, pull_limits, reservation
from ..kubelet.setup import Setup
from ..kubespray import containerd as kubesprays_containerd
from ..kubespray import unapplied, versions
from ..kubespray.containerd_table import COMPARED
from ..kubespray.fields import Translation
from ..kubespray.inventory import Inventory
from ..resources import containerd, kubelet_fields
from ..resources.node import Node
from ..resources.wants import Alteration, Part, Wants
from ..runtime.fragments import Fragment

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
    reverts: Mapping[str, Any] = {}
    """Only in a rollback: the fields to `restore` with their values, those to `drop`, and the `parallel_pulls`."""

    def given_values(self) -> config.Config:
        """Return the values that the controller has itself."""
        return config.merge(Inventory(**self.kubespray).fields(), self.settings)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    if spec.reverts:
        return _reverting(spec.reverts, node)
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
    present = kubelet_fields.of_part(node, node.root, _NAME)
    translation.check_none_is_lost(present)
    fields = translation.fields
    coming = kubelet_with(fields)
    warnings = [*translation.warnings, *translation.differences(coming)]
    warnings += unapplied.warnings(inventory.values, node.kubelet, coming)
    warnings += _of_versions_and_containerd(inventory.values, node)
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
    return Wants(Plan(warnings=warnings), kubelet_fields=fields, runtime=Fragment(parallel_pulls=parallel_pulls))


def taking_back(alteration: Alteration) -> Spec:
    """Return the spec that restores only the fields that the change alters.

    The earlier variables would not do. Kubespray may have moved a value of theirs since, or may before the rollback.
    """
    node = alteration.node
    now, then = (kubelet_fields.of_part(node, root, _NAME) for root in (node.root, alteration.future))
    first = alteration.earlier.reverts if alteration.is_repeated else {}
    restore, drop = dict(first.get("restore", {})), list(first.get("drop", []))
    for field in sorted({*now, *then}.difference(restore, drop)):
        if field not in now:
            drop.append(field)
        elif field not in then or now[field] != then[field]:
            restore[field] = now[field]
    pulls = first.get("parallel_pulls", containerd.last_fragment(node.root, _NAME).parallel_pulls)
    return Spec({}, reverts={"restore": restore, "drop": drop, "parallel_pulls": pulls})


def _reverting(reverts: Mapping[str, Any], node: Node) -> Wants:
    fields = {**kubelet_fields.of_part(node, node.root, _NAME), **reverts["restore"]}
    kept = {field: value for field, value in fields.items() if field not in reverts["drop"]}
    return Wants(kubelet_fields=kept, runtime=Fragment(parallel_pulls=reverts["parallel_pulls"]))


def _of_versions_and_containerd(values: Mapping[str, Any], node: Node) -> list[str]:
    """Name Kubespray's variables for these whose value the node lacks. containerd is asked only if it has one."""
    if node.kubelet.layout.name != "kubespray":
        return []
    is_asked = any(name in values for name in (*versions.OF_THE_RUNTIME, *(row.name for row in COMPARED)))
    runtime = node.runtime if is_asked and node.runtime and node.runtime.is_containerd else None
    return [
        *versions.warnings(values, node.kubelet, node.run, runtime),
        *(kubesprays_containerd.warnings(values, node.root, runtime) if runtime else ()),
    ]


def _cuts(sized: Mapping[str, str], explicit: config.Config, installers: config.Config) -> list[str]:
    """Warn where the formula gives less than Kubespray has reserved."""
    theirs = installers.get("kubeReserved") or {}
    return [
        f"kubelet_reservation gives {resource} {value}, which is less than the {theirs[resource]} in Kubespray's file. "
        f"To keep that, set kube_{resource}_reserved."
        for resource, value in sized.items()
        if resource not in explicit and amount(value) < amount(theirs.get(resource))
    ]


PART = Part(Spec, wants, taking_back=taking_back)
