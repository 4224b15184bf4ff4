"""The parts, and one plan for the whole node from them."""

from __future__ import annotations

import json
from functools import partial
from typing import Any, Mapping, NamedTuple, Protocol

from ..engine.plan import Draft, Plan
from ..host.errors import ProvisionError
from ..host.root import Root
from ..tuning import sysctls
from . import (
    drain,
    feature_files,
    hooks,
    image_pulls,
    kubelet,
    kubelet_restart,
    label_preview,
    nfd_worker,
    node_tuning,
    pod_proof,
    runtime_restart,
    swap,
    swap_and_kubelet,
    worker_service,
)
from .node import KubeletOptions, Node


class Part(Protocol):
    """A module with these, and a NamedTuple `Spec`. It has the name of its role, which is also its tag."""

    @property
    def Spec(self) -> type: ...

    def plan(self, spec: Any, node: Node, future: Root) -> Plan:
        """Refuse by raising ProvisionError, and change nothing. `future` is what the parts before this one leave."""

    def is_installed(self, root: Root) -> bool:
        """Return whether anything of this part is on the node."""


PARTS: dict[str, Part] = {
    "node_tuning": node_tuning,
    "kubelet": kubelet,
    "swap": swap,
    "image_pulls": image_pulls,
    "nfd_worker": nfd_worker,
    "feature_files": feature_files,
}


class NodeSpec(NamedTuple):
    parts: Mapping[str, Any]
    """The Spec of each part that this run has. Any other part is left alone."""
    kubelet_options: KubeletOptions
    assumes_drained: bool = False
    """True while we only plan, and the node is to be drained before the plan is carried out."""
    admin: Mapping[str, bool] | None = None
    """It is given if this run has the role node_admin, and says whether that wants `rule_taints`."""

    @classmethod
    def from_json(cls, given: Mapping[str, Any], secrets: str | None) -> NodeSpec:
        """`secrets` is JSON with more fields for the parts, which must reach no log."""
        more = json.loads(secrets or "{}")
        chosen = [name for name in PARTS if name in given["parts"]]
        parts = {name: PARTS[name].Spec(**{**given["parts"][name], **more.get(name, {})}) for name in chosen}
        return cls(parts, KubeletOptions(**given["kubelet_options"]), given["assumes_drained"], given["admin"])


def plan(spec: NodeSpec, node: Node) -> Plan:
    """Run every check, and change nothing."""
    draft = Draft(node.root)
    draft.add_parts({name: partial(PARTS[name].plan, wanted, node) for name, wanted in spec.parts.items()})
    draft.add("swap and kubelet", swap_and_kubelet.plan(spec.parts.get("swap"), node, draft))
    if {"node_tuning", "kubelet", "swap"} & set(spec.parts):
        sysctls.check_not_overridden(draft.future)
    draft.add_restarts()
    pod_proof.add(node, draft)
    draft.add("reloads", hooks.plan_for_reloads(node.root, draft))
    draft.add("labels", label_preview.plan(node, draft))
    if set(spec.parts) - {"feature_files"}:
        draft.add("uncordon", drain.plan_uncordon(node))
    whole = draft.merged(_order(node, draft))
    if drain.is_due(node, whole):
        return drain.before(node, whole)
    if whole.unless_drained and not spec.assumes_drained:
        raise ProvisionError(" ".join(whole.unless_drained))
    return whole


def _order(node: Node, draft: Draft) -> list[str]:
    """A part that is not named here comes first. No label moves until the kubelet is proven."""
    return [
        pod_proof.BEFORE,
        # A pull is what fails most often, and is cheapest to undo.
        "image_pulls",
        "node_tuning",
        *swap_and_kubelet.order(node, draft),
        runtime_restart.SERVICE,
        kubelet_restart.SERVICE,
        pod_proof.AFTER,
        "nfd_worker",
        worker_service.SERVICE,
        "feature_files",
        "uncordon",
    ]
