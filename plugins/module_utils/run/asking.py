"""Ask the parts of a spec what they want."""

from __future__ import annotations

from ..host.errors import Refusals
from ..resources import containerd, kubelet_fields
from ..resources.node import Node
from ..resources.wants import Wants
from .catalog import PARTS, NodeSpec


def ask_parts(spec: NodeSpec, node: Node, refusals: Refusals) -> dict[str, Wants]:
    """Return each part's wants. A part sees the machine as those before it leave it."""
    wanted = {}
    future = node.root
    for name, given in spec.parts.items():
        with refusals.collecting():
            wanted[name] = wants = PARTS[name].wants(given, node, future)
            # A rollback gives label files back as they were, also one that another file overrides.
            refusals.texts += () if spec.goes_back and PARTS[name].is_only_labels else wants.refusals
            future = kubelet_fields.foreseen(node, wants.own.leaves(future), {name: dict(wants.kubelet_fields)})
            future = future if PARTS[name].is_only_labels else containerd.noted(future, name, wants.runtime)
    return wanted
