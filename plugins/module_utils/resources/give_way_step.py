"""The step that runs `kubelet/give_way.py` before each start of a kubelet that Kubespray installed."""

from __future__ import annotations

import base64
import os

from ..engine.actions import with_diff, write, write_unit
from ..engine.plan import Plan
from ..host.files import FileChange
from ..host.root import STATE_DIR, Root
from ..host.unit_syntax import command_line
from ..host.units import HEADER
from ..kubelet import drop_in, give_way
from ..nfd.worker import program
from .node import Node

PROGRAM_ARCHIVE = "give_way_archive"
"""We ask the controller for this, and get the zipapp in base64. It carries PyYAML, which the node may lack."""
PROGRAM = f"{STATE_DIR}/give-way.pyz"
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
    command = command_line(node.interpreter, "-I", "-S", PROGRAM, os.path.dirname(recorded[0]))
    unit = write_unit(node.root, node.run, unit_path, _UNIT.format(header=HEADER, command=command))
    installed = FileChange.plan(node.root.path(PROGRAM), None).before
    revision = node.options.give_way_revision
    if installed and program.revision_of(installed) == revision:
        return Plan(unit)
    archive = base64.b64decode(node.supplies.get(PROGRAM_ARCHIVE, ""))
    writing = with_diff(write(node.root, PROGRAM, archive), PROGRAM, "", f"revision {revision}\n")
    return Plan([*writing, *unit], needs={} if archive else {PROGRAM_ARCHIVE: revision})
