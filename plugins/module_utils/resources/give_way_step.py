"""The step that runs `kubelet/give_way.py` before each start of a kubelet that Kubespray installed."""

from __future__ import annotations

import os

from ..engine.actions import write, write_unit
from ..engine.plan import Plan
from ..host.root import Root
from ..host.units import HEADER
from ..kubelet import drop_in, give_way
from . import start_program
from .node import Node

PROGRAM = start_program.path_for("kubelet")
_UNIT = """\
{header}
# Takes a setting out of our drop-ins once Kubespray has changed its own. If this fails, the kubelet still starts.
[Service]
ExecStartPre=-{command}
"""


def plan(node: Node, future: Root) -> Plan:
    """Install the step while any drop-in of ours has a record, and remove it afterwards."""
    found = node.kubelet.found
    unit_path = os.path.join(os.path.dirname(drop_in.unit_drop_in(found)), "91-kubenode-give-way.conf")
    recorded = [path for path in drop_in.all_of_ours(future, found) if future.exists(give_way.record_of(path))]
    if not recorded:
        return Plan([*write_unit(node.root, node.run, unit_path, None), *write(node.root, PROGRAM, None)])
    command = start_program.command(node, "kubelet", os.path.dirname(recorded[0]))
    unit = write_unit(node.root, node.run, unit_path, _UNIT.format(header=HEADER, command=command))
    installing = start_program.installing(node, "kubelet")
    return installing._replace(actions=[*installing.actions, *unit])
