"""Plan the checks that follow a change to containerd or its mirrors."""

from __future__ import annotations

from typing import Sequence

from ..engine.plan import Plan
from ..host.root import Root
from ..proof.runtime import RuntimeProof
from ..runtime import hosts_folders
from . import containerd
from .node import Node


def plan(node: Node, future: Root, handlers: Sequence[str]) -> Plan:
    """Plan a pull, and a sandbox for each of these handlers, with the containerd of the machine at `future`."""
    overlay = node.containerd
    if not overlay:
        return Plan()
    present = overlay.present
    coming = containerd.foreseen(overlay, future)
    proof = RuntimeProof(node.root, present, node.options.verify_timeout, node.evidence)
    pulling = proof.of_pull(*(hosts_folders.read(values, overlay.release) for values in (present.values, coming)))
    return Plan([*pulling, *(proof.of_handlers(coming, handlers) if handlers else [])])
