"""What our kubelet fields need of the machine, whichever part has set them. Nothing is added that it has already."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from ..engine.actions import Action, write
from ..engine.changes import Change
from ..engine.plan import Plan
from ..host.root import Root
from ..host.times import parse_duration
from ..host.unit_syntax import quote
from ..host.units import HEADER
from ..kubelet import checkpoints
from ..kubelet.config import Config
from ..tuning import logind, protected, sysctls
from .node import Node

_CHECKPOINTS_FILE = "/etc/tmpfiles.d/kubenode-kubelet.conf"
FILES = (logind.FILE, _CHECKPOINTS_FILE)


class Needs(NamedTuple):
    plan: Plan
    sysctls: dict[str, str]
    restart_reasons: Sequence[str]


def of(node: Node, future: Root, asked: Config, held: Config) -> Needs:
    """Plan what the kubelet's fields need of the host: logind's delay, sysctls, and checkpoints removed at boot.

    `asked` are the fields that the parts want, and `held` those that our drop-ins have to give. A field that Kubespray
    gives already brings nothing new along, but keeps what it has brought.
    """

    def fields_for(file: str) -> Config:
        return asked if future.exists(file) else held

    seconds = _shutdown_seconds(fields_for(logind.FILE))
    delaying = logind.actions(future, node.run, seconds)
    protects = fields_for(sysctls.file_of("kubelet")).get("protectKernelDefaults")
    return Needs(
        Plan([*delaying, *_forgetting_checkpoints(node, future, fields_for(_CHECKPOINTS_FILE))]),
        protected.lacking(future) if protects else {},
        # A kubelet that found the delay too short at its start has given up on graceful shutdowns.
        ["logind's delay changed"] if delaying and seconds and node.kubelet.running else [],
    )


def _shutdown_seconds(fields: Config) -> int:
    by_priority = fields.get("shutdownGracePeriodByPodPriority") or []
    summed = sum(step.get("shutdownGracePeriodSeconds") or 0 for step in by_priority)
    return summed or math.ceil(parse_duration(str(fields.get("shutdownGracePeriod"))) or 0)


def _forgetting_checkpoints(node: Node, future: Root, fields: Config) -> list[Action]:
    """Have each boot remove the checkpoints of static policies. No container that they tell of survives a boot.

    A kubelet does not start on one from a machine with other CPUs or NUMA totals, and those totals move between boots.
    """
    coming = node.kubelet.at_next_start(future) if fields and node.kubelet.is_known else None
    paths = checkpoints.of_static_policies(coming.config, coming.flags) if coming else []
    text = "\n".join([HEADER, *(f"r! {quote(path)}" for path in paths), ""]) if paths else None
    before = "removed" if future.exists(_CHECKPOINTS_FILE) else "kept"
    change = Change("the kubelet's checkpoints at a boot", before, "removed" if paths else "kept")
    return [action._replace(change=change) for action in write(future, _CHECKPOINTS_FILE, text)]
