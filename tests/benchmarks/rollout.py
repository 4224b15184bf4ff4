"""What a change to many nodes costs the controller, beside the earlier releases.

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
    FIRST_RELEASE,
    SECOND_RELEASE,
    SITE,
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

# The earlier releases do not work these two out from swap_size.
_FOR_SWAP = {"kubelet_fail_swap_on": False, "kubelet_swap_behavior": "LimitedSwap"}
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


def record(bench: Bench, ansible: Ansible) -> None:
    (ansible.folder / "answers").mkdir()
    ssh = ansible.folder / "ssh"
    ssh.write_text(_RECORDING_SSH.format(folder=ansible.folder / "answers"))
    ssh.chmod(0o755)
    # The first release cannot reach an API server whose CA is an intermediate, as the default system's is.
    system = (
        chosen(containerd="2.1")._replace(has_intermediate_ca=False) if ansible.folder.name == FIRST_RELEASE else None
    )
    with bench.lab(f"lab-{ansible.folder.name}", system) as lab:
        outcome = ansible.run(
            SITE, inventory(lab.nodes, {**bench.job, **_FOR_SWAP, "ansible_ssh_executable": str(ssh)})
        )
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
    return ansible.start(
        SITE, json.dumps({"all": {"hosts": hosts, "vars": MAIN_JOB | _FOR_SWAP | connection | variables}})
    )


def _call_times(ansible: Ansible, hosts: str = "*") -> list[list[float]]:
    return [list(map(float, path.read_text().split())) for path in ansible.folder.glob(f"answers/calls/{hosts}")]


def _peak_mebibytes(pid: int) -> float:
    """Return a process's peak memory.

    `ru_maxrss` would count what the process had before its exec, as a fork of ours. One that has ended gives 0.
    """
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def replay(ansible: Ansible, count: int, **variables: object) -> Cost:
    with _start(ansible, count, variables) as process:
        lines, mebibytes = [], 0.0
        for line in process.stdout or ():
            lines.append(line)
            if line.startswith("PLAY"):
                mebibytes = max(mebibytes, _peak_mebibytes(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
    answers = len(list(ansible.folder.glob("answers/[0-9]*")))
    if status or [len(each) for each in _call_times(ansible)] != [answers] * count:
        raise LabError(f"Not every host went through the recorded run:\n{''.join(lines)[-5000:]}")
    return Cost((usage.ru_utime + usage.ru_stime) / count, mebibytes, len(lines) / count)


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
    yield Row(f"{count:,} hosts: planning them all", "", "s", [max(planned) - min(planned)], [])
    yield Row(f"{count:,} hosts: from the last plan to the first change", "", "s", [changed - max(planned)], [])


def measure(bench: Bench, ours: Ansible, released: dict[str, Ansible]) -> Iterator[Row]:
    few, many, huge = bench.size((50, 1000, 5000), (2, 3, 3))
    title = f"`site`, changing {few} hosts: controller CPU for each"
    # A machine's speed drifts, so the short runs stand on both sides of the long one, and the releases take turns.
    runs = {"ours": ours, **released}

    def turns(count: int) -> list[dict[str, Cost]]:
        return [{commit: replay(ansible, few) for commit, ansible in runs.items()} for _ in range(count)]

    before, large, after = turns(bench.size(2, 1)), replay(ours, many), turns(bench.size(2, 0))
    cpu = {commit: [turn[commit].cpu_each for turn in (*before, *after)] for commit in runs}
    small, one_by_one = before[0]["ours"], replay(ours, few, kubenode_serial=1)
    for commit, ansible in released.items():
        most = 0.333 if commit == FIRST_RELEASE else None
        yield Row(title, commit[:7], "s", cpu["ours"], cpu[commit], most_ratio=most)
        theirs = replay(ansible, few, kubenode_serial=1)
        yield Row("The same with `kubenode_serial: 1`", commit[:7], "s", [one_by_one.cpu_each], [theirs.cpu_each])
    yield Row(f"The same for {many:,} hosts", f"{few} hosts", "s", [large.cpu_each], cpu["ours"], most_ratio=1.25)
    yield Row(f"Lines of output for each of {few} hosts", "", "", [small.lines_each], [], most=12)
    added = (large.mebibytes - small.mebibytes) / (many - few)
    yield Row("The controller's memory that one more host adds", "", "MiB", [added], [])
    yield from beginning(ours, huge)


def rows(bench: Bench) -> Iterator[Row]:
    ours = Ansible(install_tarball(bench.folder / "ours/collections"), bench.folder / "ours")
    released = {
        commit: Ansible(install_commit(bench.folder / commit / "collections", commit), bench.folder / commit)
        for commit in bench.size([FIRST_RELEASE, SECOND_RELEASE], [])
    }
    for ansible in (ours, *released.values()):
        record(bench, ansible)
    yield from measure(bench, ours, released)
