"""Runs on a lab node: the transaction of the roles kubelet and swap, with a fault between two of its steps.

Arguments: the request as JSON, and optionally a fault and the number of the step that it comes before.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

from kubenode.change import node
from kubenode.change.converge import converge
from kubenode.change.transaction import Plan, Step
from kubenode.host.commands import run
from kubenode.host.errors import ProvisionError
from kubenode.host.root import Root


def hang_up() -> None:
    """What a node sees of a controller that dies."""
    os.killpg(0, signal.SIGHUP)
    os.killpg(0, signal.SIGTERM)


def cut_power() -> None:
    """Reset at once. What is only in the page cache is lost."""
    Path("/proc/sysrq-trigger").write_text("b")


FAULTS = {"hang-up": hang_up, "kill": lambda: os.kill(os.getpid(), signal.SIGKILL), "power": cut_power}


def plan() -> Plan:
    made = node.plan(Root(), run, node.Wanted.from_json(json.loads(sys.argv[1])))
    if sys.argv[2:3] == ["hang-up"]:
        return made._replace(steps=[each for step in made.steps for each in (Step(hang_up), step)])
    if sys.argv[2:3] and sys.argv[2] in FAULTS:
        made.steps.insert(int(sys.argv[3]), Step(FAULTS[sys.argv[2]]))
    return made


if os.getpgid(0) != os.getpid():
    os.setpgid(0, 0)
try:
    done = converge(Root(), run, plan, dry_run=sys.argv[2:] == ["check"])
    print(json.dumps({**done.result(), "steps": [step.diff and step.diff["after_header"] for step in done.steps]}))
except ProvisionError as error:
    print(json.dumps({"error": str(error)}))
