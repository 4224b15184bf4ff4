"""Runs on a lab node: a transaction, with a fault between two of its actions.

Arguments: a file with the options of the module `_node`, and optionally a fault and the number of the action that it
comes before. The fault `check` only plans. `unchecked` lets a harmful value past the checks, as if unforeseen.
`power-in-arming` counts the steps that prepare a trial boot. `slow` answers long after the change.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from kubenode.boot import trial
from kubenode.checks import runtime_settings, sysctl_harm
from kubenode.engine.actions import Action
from kubenode.engine.plan import Disruption
from kubenode.host.commands import run
from kubenode.host.errors import ProvisionError
from kubenode.resources.node import Node
from kubenode.run import planner, reboot, steps
from kubenode.run.catalog import NodeSpec
from kubenode.run.machine import Machine


def hang_up() -> None:
    """Send the signals that a node gets when its controller dies."""
    os.killpg(0, signal.SIGHUP)
    os.killpg(0, signal.SIGTERM)


def cut_power() -> None:
    """Reset at once. What is only in the page cache is lost."""
    Path("/proc/sysrq-trigger").write_text("b")


def fill_disk() -> None:
    """Fill /etc/kubenode, which the test has put on a small file system of its own."""
    subprocess.run(["sh", "-c", "cat /dev/zero > /etc/kubenode/filler"], check=False, stderr=subprocess.DEVNULL)


FAULTS = {
    "hang-up": hang_up,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "power": cut_power,
    "full-disk": fill_disk,
}
plan_without_faults = planner.make


def plan(spec: NodeSpec, node: Node) -> planner.NodePlan:
    made = plan_without_faults(spec, node)
    actions = list(made.plan.actions)
    if fault == "hang-up":
        actions = [each for action in actions for each in (Action(hang_up, stage=action.effective_stage), action)]
    elif fault in FAULTS:
        place = int(sys.argv[3])
        # After the last step, it still comes before the change is kept.
        stage = [action.effective_stage for action in actions[: place + 1] if not action.is_final][-1]
        actions.insert(place, Action(FAULTS[fault], stage=stage))
    names[:] = [
        action.change.what if action.change else action.effective_stage.name
        for action in actions
        if not action.is_final
    ]
    return made._replace(plan=made.plan._replace(actions=actions))


def counted(step):
    def take(*arguments):
        if next(steps_left, None) is None:
            cut_power()
        step(*arguments)

    return take


if os.getpgid(0) != os.getpid():
    os.setpgid(0, 0)
fault = "".join(sys.argv[2:3])
names: list[str] = []
planner.make = plan
if fault == "unchecked":
    sysctl_harm.problems = lambda *arguments: iter(())
    runtime_settings.check = lambda *arguments: None
if fault == "power-in-arming":
    steps_left = iter(range(int(sys.argv[3])))
    trial.put, trial.link, reboot.after_the_answer = map(counted, (trial.put, trial.link, reboot.after_the_answer))
options = json.loads(Path(sys.argv[1]).read_text())
wanted = NodeSpec.from_json(options["spec"])
machine = Machine.here(run)
try:
    if fault == "check":
        answer, _ = steps.plan(wanted, machine)
    else:
        answer = steps.change(wanted, machine, options["supplies"], Disruption.REBOOT)
    time.sleep(12 if fault == "slow" else 0)
    print(json.dumps({**answer.to_json(), "restarts": answer.restarts_kubelet, "steps": names}))
except ProvisionError as error:
    print(json.dumps({"error": str(error)}))
