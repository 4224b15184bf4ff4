"""What a change to many nodes costs the controller, beside the last release.

Each release does the README's job on a lab node once. Any number of hosts then give the same answers at once.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lab.cluster import inventory
from lab.collection import (
    SITE,
    THIRD_RELEASE,
    Ansible,
    install_commit,
    install_tarball,
    kill_controller,
)
from lab.main_job import MAIN_JOB
from lab.support import LabError
from lab.systems import chosen

from .bench import Bench
from .table import Row

# Ansible sends a module only once it has read sudo's marker, so the output must pass through at once.
_RECORDING_SSH = """#!/bin/bash
answer={folder}/$(ls {folder} | wc -l)
ssh "$@" | tee $answer
code=${{PIPESTATUS[0]}}
sed -i /^BECOME-SUCCESS-/d $answer
grep -q '"answer": ' $answer || rm $answer
exit $code
"""
_CHANGE_ANSWERS = 2
"""The plan and the change. The answer after them is the plan of a second run."""


class Cost(NamedTuple):
    cpu_each: float
    mebibytes: float
    lines_each: float
    modules_each: float


def record(bench: Bench, ansible: Ansible) -> None:
    (ansible.folder / "answers").mkdir()
    ssh = ansible.folder / "ssh"
    ssh.write_text(_RECORDING_SSH.format(folder=ansible.folder / "answers"))
    ssh.chmod(0o755)
    with bench.lab(f"lab-{ansible.folder.name}", chosen(containerd="2.1")) as lab:
        for _ in ("the change", "a second run"):
            outcome = ansible.run(SITE, inventory(lab.nodes, {**bench.job, "ansible_ssh_executable": str(ssh)}))
            if outcome.code:
                raise LabError(repr(outcome))


def _start(ansible: Ansible, count: int, variables: dict[str, object]) -> subprocess.Popen[str]:
    calls = ansible.folder / "answers/calls"
    (ansible.folder / "answers/other-calls").write_text("")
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


def _peak_mebibytes(pid: int) -> float:
    """Return a process's peak memory.

    `ru_maxrss` would count what the process had before its exec, as a fork of ours. One that has ended gives 0.
    """
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def replay(ansible: Ansible, count: int, changes: bool = True, **variables: object) -> Cost:
    """Measure a run in which each host changes, or else one in which none has anything to change."""
    variables["replay_first"] = 0 if changes else _CHANGE_ANSWERS
    with _start(ansible, count, variables) as process:
        lines, mebibytes = [], 0.0
        for line in process.stdout or ():
            lines.append(line)
            if line.startswith("PLAY"):
                mebibytes = max(mebibytes, _peak_mebibytes(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
    answers = _CHANGE_ANSWERS if changes else 1
    if status or [len(each) for each in _call_times(ansible)] != [answers] * count:
        raise LabError(f"Not every host went through the recorded run:\n{''.join(lines)[-5000:]}")
    modules = answers + len((ansible.folder / "answers/other-calls").read_text()) / count
    return Cost((usage.ru_utime + usage.ru_stime) / count, mebibytes, len(lines) / count, modules)


def beginning(ansible: Ansible, count: int) -> Iterator[Row]:
    """Time a run until its first host has been changed, and end it there."""
    began = time.time()
    with _start(ansible, count, {}) as process:
        for _ in process.stdout or ():
            if any(len(times) > 1 for times in _call_times(ansible, "host-0")):
                kill_controller(process)
                break
        else:
            raise LabError("The run ended before it changed a host.")
    planned = [times[0] for times in _call_times(ansible)]
    changed = _call_times(ansible, "host-0")[0][1]
    yield Row(f"{count:,} hosts: from the start to the first host's plan", "", "s", [min(planned) - began], [])
    title, planning = f"{count:,} hosts: from the last plan to the first change", max(planned) - min(planned)
    yield Row(title, "planning them all", "s", [changed - max(planned)], [planning], most_ratio=0.1)


def measure(bench: Bench, ours: Ansible, released: Ansible) -> Iterator[Row]:
    few, many, huge = bench.size((50, 1000, 5000), (2, 3, 3))

    def turns(count: int, changes: bool = True, **variables: object) -> list[list[Cost]]:
        """Measure both in turn, since a machine's speed drifts."""
        return [[replay(each, few, changes, **variables) for each in (ours, released)] for _ in range(count)]

    def cpu_of(measured: list[list[Cost]]) -> tuple[list[float], list[float]]:
        return [turn[0].cpu_each for turn in measured], [turn[1].cpu_each for turn in measured]

    before, large, after = turns(bench.size(2, 1)), replay(ours, many), turns(bench.size(1, 0))
    (small, theirs), (cpu, their_cpu) = before[0], cpu_of([*before, *after])
    yield Row(f"`site`, changing {few} hosts: controller CPU for each", "0.3.0", "s", cpu, their_cpu, most_ratio=0.6)
    yield Row("Module runs for each", "0.3.0", "", [small.modules_each], [theirs.modules_each], most=4)
    yield Row("Lines of output for each", "0.3.0", "", [small.lines_each], [theirs.lines_each], most=12)
    yield Row("CPU for each with `kubenode_serial: 1`", "0.3.0", "s", *cpu_of(turns(1, kubenode_serial=1)))
    idle = cpu_of(turns(bench.size(5, 1), changes=False))
    yield Row("CPU for each with nothing to change", "0.3.0", "s", *idle, most_ratio=1)
    yield Row(
        f"CPU for each of {many:,} hosts that change", f"{few} hosts", "s", [large.cpu_each], cpu, most_ratio=1.25
    )
    added = (large.mebibytes - small.mebibytes) / (many - few)
    yield Row("The controller's memory that one more host adds", "", "MiB", [added], [])
    yield from beginning(ours, huge)


def rows(bench: Bench) -> Iterator[Row]:
    ours = Ansible(install_tarball(bench.folder / "ours/collections"), bench.folder / "ours")
    record(bench, ours)
    released = ours
    if not bench.is_smallest:
        folder = bench.folder / THIRD_RELEASE
        released = Ansible(install_commit(folder / "collections", THIRD_RELEASE), folder)
        record(bench, released)
    yield from measure(bench, ours, released)
