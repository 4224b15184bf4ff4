"""From variables to a plan on a root folder, the way that `site` goes, but with no Ansible in between."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Collection

from plugins.module_utils.checks import vetting
from plugins.module_utils.engine.plan import Disruption, Plan
from plugins.module_utils.host.errors import CommandError
from plugins.module_utils.host.root import Root
from plugins.module_utils.run import converge as converging
from plugins.module_utils.run import planner
from plugins.module_utils.run.catalog import NodeSpec
from plugins.module_utils.run.machine import Machine
from plugins.plugin_utils.inputs.request import ROLES, Request
from plugins.plugin_utils.inputs.variables import Variables

from .root_folder import RootFolder


def request(given: dict[str, object], roles: Collection[str] = ()) -> Request:
    """Return the request for these variables. By default, the roles are those whose variables are given."""
    named = [role for role in ROLES if any(map(_of(role), given))]
    return Request(Variables(given.get, names=given), roles or named)


def node_spec(given: dict[str, object], roles: Collection[str] = (), assumes_drained: bool = False) -> NodeSpec:
    options = json.loads(json.dumps(request(given, roles).module_options(assumes_drained)))
    return NodeSpec.from_json(options["spec"])


def runner(version: str = "Kubernetes v1.34.3", **properties: str) -> Callable[..., str]:
    """Answer for the kubelet's version, its verdict on any config, and what systemd shows of any unit."""
    shown = {"ActiveState": "active", "MainPID": "0", "StatusText": "", **properties}
    lines = "\n".join(f"{name}={value}" for name, value in shown.items())

    def run(*command: str) -> str:
        if "--exit-on-lock-contention" in command:
            raise CommandError("It is vetted.", vetting.PASSED)
        return lines if command[0] == "systemctl" else version

    return run


def node_plan(folder: RootFolder, spec: NodeSpec, run: Callable[..., str] | None = None) -> planner.NodePlan:
    return planner.make(spec, Machine(Root(str(folder.path)), run or runner(), sys.executable).look(spec, {}))


def plan(folder: RootFolder, spec: NodeSpec, run: Callable[..., str] | None = None) -> Plan:
    return node_plan(folder, spec, run).plan


def converge(
    folder: RootFolder, given: dict[str, object], run: Callable[..., str] | None = None, roles: Collection[str] = ()
) -> Plan:
    spec = node_spec(given, roles)
    supplies = request(given, roles).supplies(plan(folder, spec, run).needs)
    machine = Machine(Root(str(folder.path)), run or runner(), sys.executable)
    return converging.converge(spec, machine, supplies, Disruption.REBOOT).plan


def lines(made: Plan) -> list[str]:
    return [change.line() for change in made.changes()]


def _of(role: str) -> Callable[[str], bool]:
    return lambda name: name.startswith(role)
