"""The program that runs before each start of containerd, or of a kubelet that Kubespray installed."""

from __future__ import annotations

import base64

from ..engine.actions import with_diff, write
from ..engine.plan import Plan
from ..host.files import FileChange
from ..host.root import STATE_DIR
from ..host.unit_syntax import command_line
from ..nfd.worker import program
from .node import Node

ARCHIVE = "start_archive"
"""We ask the controller for this, and get the zipapp in base64. It carries PyYAML, which the node may lack."""


def path_for(service: str) -> str:
    """Return the path of the program for a service.

    Each service has its own copy, which comes and goes with its step.
    """
    return f"{STATE_DIR}/before-{service}.pyz"


def command(node: Node, service: str, argument: str) -> str:
    """Return the line of a unit that runs the step."""
    return command_line(node.interpreter, "-I", "-S", path_for(service), service, argument)


def installing(node: Node, service: str) -> Plan:
    path = path_for(service)
    installed = FileChange.plan(node.root.path(path), None).before
    revision = node.options.start_revision
    if installed and program.revision_of(installed) == revision:
        return Plan()
    archive = base64.b64decode(node.supplies.get(ARCHIVE, ""))
    writing = with_diff(write(node.root, path, archive), path, "", f"revision {revision}\n")
    return Plan(writing, needs={} if archive else {ARCHIVE: revision})
