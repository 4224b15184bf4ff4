"""Runs on a lab node: a transaction, with a fault between two of its actions.

Arguments: the options of the module `_node` as JSON, and optionally a fault and the number of the action that it comes
before. The fault `check` only plans.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from kubenode.engine.actions import Action
from kubenode.engine.plan import Disruption, Plan
from kubenode.host.commands import run
from kubenode.host.errors import ProvisionError
from kubenode.parts import answers, catalog
from kubenode.parts.converge import Machine
from kubenode.parts.node import Node


def hang_up() -> None:
    """What a node sees of a controller that dies."""
    os.killpg(0, signal.SIGHUP)
    os.killpg(0, signal.SIGTERM)


def cut_power() -> None:
    """Reset at once. What is only in the page cache is lost."""
    Path("/proc/sysrq-trigger").write_text("b")


def fill_disk() -> None:
    """The test has put /etc/kubenode on a small file system of its own."""
    subprocess.run(["sh", "-c", "cat /dev/zero > /etc/kubenode/filler"], check=False, stderr=subprocess.DEVNULL)


FAULTS = {
    "hang-up": hang_up,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "power": cut_power,
    "full-disk": fill_disk,
}
plan_without_faults = catalog.plan


def plan(spec: catalog.NodeSpec, node: Node) -> Plan:
    made = plan_without_faults(spec, node)
    actions = list(made.actions)
    if sys.argv[2:3] == ["hang-up"]:
        actions = [each for action in actions for each in (Action(hang_up), action)]
    elif sys.argv[2:3] and sys.argv[2] in FAULTS:
        actions.insert(int(sys.argv[3]), Action(FAULTS[sys.argv[2]]))
    steps[:] = [action.change and action.change.what for action in actions if not action.is_final]
    return made._replace(actions=actions)


if os.getpgid(0) != os.getpid():
    os.setpgid(0, 0)
catalog.plan = plan
steps: list[str | None] = []
options = json.loads(sys.argv[1])
wanted = catalog.NodeSpec.from_json(options["spec"], options["secrets"])
machine = Machine.here(run)
try:
    if sys.argv[2:] == ["check"]:
        answer = answers.plan(wanted, machine)
    else:
        answer = answers.change(wanted, machine, options["supplies"], Disruption.DRAIN)
    print(json.dumps({**answer, "restarts": answer["restarts_kubelet"], "steps": steps}))
except ProvisionError as error:
    print(json.dumps({"error": str(error)}))
