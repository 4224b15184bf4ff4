"""What a change to many nodes costs the controller, beside the earlier releases.

Each release does the README's job on a lab node once. Any number of hosts then give the same answers at once.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lab import snapshots, systems
from lab.cluster import inventory
from lab.collection import FIRST_RELEASE, SECOND_RELEASE, SITE, Ansible, install_commit, install_tarball
from lab.demo import MAIN_JOB
from lab.support import LabError

from .table import Row

FEW, MANY, HUGE = 50, 1000, 5000
# Ansible sends a module only once it has read sudo's marker, so the output must pass through at once.
_RECORDING_SSH = """#!/bin/bash
answer={folder}/$(ls {folder} | wc -l)
ssh "$@" | tee $answer
code=${{PIPESTATUS[0]}}
sed -i /^BECOME-SUCCESS-/d $answer
! grep -qE '"step": "(un)?lock"' $answer || rm $answer
exit $code
"""


class Cost(NamedTuple):
    cpu_each: float
    mebibytes: float
    lines_each: float


def record(ansible: Ansible) -> None:
    (ansible.folder / "answers").mkdir()
    (ansible.folder / "lab").mkdir()
    ssh = ansible.folder / "ssh"
    ssh.write_text(_RECORDING_SSH.format(folder=ansible.folder / "answers"))
    ssh.chmod(0o755)
    with snapshots.joined(systems.chosen(), ["node1"]).running(ansible.folder / "lab") as lab:
        outcome = ansible.run(SITE, inventory(lab.nodes, {**MAIN_JOB, "ansible_ssh_executable": str(ssh)}))
    if outcome.code:
        raise LabError(repr(outcome))


def _start(ansible: Ansible, count: int, variables: dict[str, object]) -> subprocess.Popen[str]:
    calls = ansible.folder / "answers/calls"
    shutil.rmtree(calls, ignore_errors=True)
    calls.mkdir()
    plugins = Path(__file__).with_name("connection_plugins")
    (ansible.folder / "ansible.cfg").write_text(f"[defaults]\nconnection_plugins = {plugins}\n")
    connection = {
        "ansible_connection": "replay",
        "ansible_python_interpreter": "/usr/bin/python3",
        "replay_folder": str(calls.parent),
    }
    hosts = dict.fromkeys(f"host-{number}" for number in range(count))
    return ansible.start(SITE, json.dumps({"all": {"hosts": hosts, "vars": MAIN_JOB | connection | variables}}))


def _call_times(ansible: Ansible, hosts: str = "*") -> list[list[float]]:
    return [list(map(float, path.read_text().split())) for path in ansible.folder.glob(f"answers/calls/{hosts}")]


def replay(ansible: Ansible, count: int, **variables: object) -> Cost:
    with _start(ansible, count, variables) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    answers = len(list(ansible.folder.glob("answers/[0-9]*")))
    if status or [len(each) for each in _call_times(ansible)] != [answers] * count:
        raise LabError(f"Not every host went through the recorded run:\n{output[-5000:]}")
    return Cost((usage.ru_utime + usage.ru_stime) / count, usage.ru_maxrss / 1024, len(output.splitlines()) / count)


def beginning(ansible: Ansible, count: int) -> Iterator[Row]:
    """The run is ended once its first host has been changed."""
    began = time.time()
    with _start(ansible, count, {}) as process:
        for _ in process.stdout or ():
            if any(len(times) > 1 for times in _call_times(ansible, "host-0")):
                os.killpg(process.pid, signal.SIGKILL)
                break
        else:
            raise LabError("The run ended before it changed a host.")
    planned = [times[0] for times in _call_times(ansible)]
    changed = _call_times(ansible, "host-0")[0][1]
    yield Row(f"{count:,} hosts: from the start to the first host's plan", "", "s", [min(planned) - began], [])
    yield Row(f"{count:,} hosts: planning them all", "", "s", [max(planned) - min(planned)], [])
    yield Row(f"{count:,} hosts: from the last plan to the first change", "", "s", [changed - max(planned)], [])


def measure(ours: Ansible, first: Ansible, second: Ansible) -> Iterator[Row]:
    few, oldest, last = (replay(each, FEW) for each in (ours, first, second))
    cpu, title = [few.cpu_each], f"`site`, changing {FEW} hosts: controller CPU for each"
    yield Row(title, FIRST_RELEASE, "s", cpu, [oldest.cpu_each], most_ratio=0.333)
    yield Row(title, SECOND_RELEASE, "s", cpu, [last.cpu_each])
    many = replay(ours, MANY)
    yield Row(f"The same for {MANY:,} hosts", f"{FEW} hosts", "s", [many.cpu_each], cpu, most_ratio=1.25)
    lines = [few.lines_each], [last.lines_each]
    yield Row(f"Lines of output for each of {FEW} hosts", SECOND_RELEASE, "", *lines, most=12)
    added = (many.mebibytes - few.mebibytes) / (MANY - FEW)
    yield Row("The controller's memory that one more host adds", "", "MiB", [added], [])
    one_by_one = [replay(each, FEW, kubenode_serial=1).cpu_each for each in (ours, second)]
    yield Row(f"{title}, with `kubenode_serial: 1`", SECOND_RELEASE, "s", one_by_one[:1], one_by_one[1:])
    yield from beginning(ours, HUGE)


def rows(folder: Path) -> Iterator[Row]:
    runs = [Ansible(install_tarball(folder / "ours/collections"), folder / "ours")]
    for commit in (FIRST_RELEASE, SECOND_RELEASE):
        runs.append(Ansible(install_commit(folder / commit / "collections", commit), folder / commit))
    for ansible in runs:
        record(ansible)
    # Two CPUs may be threads of one core. Large batches keep both busy, and the same work then counts as more seconds.
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        yield from measure(*runs)
    finally:
        os.sched_setaffinity(0, allowed)
