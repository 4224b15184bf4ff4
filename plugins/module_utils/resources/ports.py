"""Keep containerd off the ports of the kubelet and the worker. At a boot, whichever starts later would lose."""

from __future__ import annotations

import contextlib
from typing import Mapping

from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import WORKER_UNIT, is_enabled
from ..nfd.worker.config import config_file
from . import containerd
from .node import Node
from .wants import Wants

_KUBELET_FIELDS = ("port", "healthzPort", "readOnlyPort")


def of_kubelet(node: Node, future: Root) -> dict[int, str]:
    """Map each port of the next kubelet to its field."""
    coming = node.kubelet.at_next_start(future).config if node.kubelet.is_known else {}
    return {coming[field]: field for field in _KUBELET_FIELDS if coming.get(field)}


def of_worker(root: Root) -> int:
    """Return the port in the worker's config, or 0 if it has none."""
    with contextlib.suppress(ProvisionError):
        return config_file.installed(root).service.metrics_port
    return 0


def check(node: Node, future: Root, wanted: Mapping[str, Wants]) -> None:
    """Refuse a shared port in a run that sets containerd or a port of the kubelet. The worker's part checks its own."""
    if not any(wants.runtime.settings or wants.kubelet_fields.keys() & _KUBELET_FIELDS for wants in wanted.values()):
        return
    taken = {port: f"the kubelet's {field}" for port, field in of_kubelet(node, future).items()}
    if is_enabled(future, WORKER_UNIT):
        taken[of_worker(future)] = "nfd_worker_metrics_port"
    with_fragments = node.root
    for part, wants in wanted.items():
        with_fragments = containerd.noted(with_fragments, part, wants.runtime)
    problems = [
        f"containerd's {setting}, and {taken[port]} is {port} too. Give one of them a free port."
        for port, setting in containerd.ports(node, with_fragments).items()
        if port in taken
    ]
    if problems:
        raise ProvisionError("\n".join(problems))
