"""The part `node_boot`: the kernel's arguments."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ..host.root import Root
from ..resources.node import Node
from ..resources.wants import Part, Wants


class Spec(NamedTuple):
    kernel_args: Sequence[str] = ()
    removed_args: Sequence[str] = ()


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    return Wants(kernel_arguments=spec.kernel_args, removed_kernel_arguments=spec.removed_args)


PART = Part(Spec, wants)
