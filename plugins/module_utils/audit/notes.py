"""What is worth knowing about a node, and calls for no action. A note is no finding, so it never fails an audit."""

from __future__ import annotations

from ..kubelet import schema
from ..kubelet.version import release
from ..resources import sysctl_files
from ..resources.node import Node


def of(node: Node) -> list[str]:
    notes = sysctl_files.overridden_by_ours(node.root)
    if node.kubelet.is_known and release(node.kubelet.version) > schema.NEWEST:
        notes.append(f"Kubernetes {node.kubelet.version} is newer than 1.{schema.NEWEST[1]}, whose fields we know.")
    return notes
