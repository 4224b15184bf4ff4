"""The part `node_runtime`: any setting of containerd."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple

from ..host.errors import ProvisionError
from ..host.root import Root
from ..resources.node import Node
from ..resources.wants import Part, Wants
from ..runtime.fragments import Fragment


class Spec(NamedTuple):
    config: Mapping[str, Any] = {}


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    if spec.config and not node.containerd:
        found = f"this node has {node.runtime.name}" if node.runtime else "none answers at the kubelet's endpoint"
        raise ProvisionError(f"node_runtime_config is for containerd, and {found}. Unset it for this host.")
    return Wants(runtime=Fragment(settings=sorted(_settings(spec.config, []))), needs_runtime=True)


def _settings(table: Mapping[str, Any], above: list[str]) -> Iterator[list[Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, [*above, name])
        elif value is not None:
            yield [[*above, name], value]


PART = Part(Spec, wants)
