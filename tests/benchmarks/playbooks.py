"""What the playbook, the facts and the kubelet's pulls cost on a lab node."""

from __future__ import annotations

import base64
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.cluster import Cluster, inventory, running
from lab.collection import Ansible, install_tarball
from lab.demo import MAIN_JOB
from lab.direct import Direct
from lab.node import FEATURES_DIR, Node
from lab.registry import SlowRegistry
from lab.support import LabError

from .table import Row

SITE, RUNS, LAYER_SECONDS = "kubenode.provision.site", 3, 5
FLAT = 1.1
COPIED = [
    "/etc/systemd/system/kubelet.service.d/90-kubenode.conf",
    "/etc/systemd/system/var-lib-kubenode-swapfile.512M.swap",
    "/etc/systemd/system/kubenode-nfd-worker.service",
    "/usr/local/bin/kubenode-nfd-worker",
    "/etc/kubenode/nfd-worker.conf",
    f"{FEATURES_DIR}/rack",
]


def _cost(ansible: Ansible, playbook: str | list[object], hosts: str) -> tuple[float, float, float]:
    """For a run that changes nothing, return its seconds, the controller's CPU seconds and its peak MiB."""
    began = time.perf_counter()
    with ansible.start(playbook, hosts) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status or "changed: [" in output:
        raise LabError(f"The run failed or changed something:\n{output}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _in_turn(ansible: Ansible, ours: str | list[object], theirs: list[object], hosts: str) -> list[tuple[float, ...]]:
    return list(zip(*([_cost(ansible, each, hosts)[0] for each in (ours, theirs)] for _ in range(RUNS)), strict=True))


def _site(lab: Cluster, ansible: Ansible) -> Iterator[Row]:
    (node,), hosts = lab.nodes, inventory(lab.nodes, {**MAIN_JOB, "copied": COPIED})
    (ansible.folder / "files").mkdir()
    for name, path in {
        "config": "/etc/kubenode/kubelet.conf.d/90-kubenode.conf",
        **{Path(p).name: p for p in COPIED},
    }.items():
        (ansible.folder / "files" / name).write_bytes(base64.b64decode(node.run(f"base64 {path}")))
    plain = yaml.safe_load(Path(__file__).with_name("plain_tasks.yml").read_text())
    yield Row(
        "`site` with nothing to change", "plain tasks", "s", *_in_turn(ansible, SITE, plain, hosts), most_ratio=0.5
    )
    ours, theirs = ([ansible.run(each, hosts, "-vvv").output.count("Using module file")] for each in (SITE, plain))
    yield Row("Its module runs for each host", "plain tasks", "", ours, theirs, most=6)
    facts, setup = (
        [{"hosts": "all", "gather_facts": False, "tasks": [{module: None}]}]
        for module in ("kubenode.provision.node_features", "ansible.builtin.setup")
    )
    yield Row("`node_features`", "`setup`", "s", *_in_turn(ansible, facts, setup, hosts), most_ratio=1)


def _many_hosts(node: Node, ansible: Ansible) -> Iterator[Row]:
    """The hosts are names for the one node."""
    costs = {}
    for count in (10, 100):
        aliases = {f"host-{number}": node.host_variables() for number in range(count)}
        costs[count] = _cost(ansible, SITE, json.dumps({"all": {"hosts": aliases, "vars": MAIN_JOB}}))
    for index, (what, unit) in enumerate({"time": "s", "controller CPU": "s", "controller memory": "MiB"}.items()):
        few, many = ([costs[count][index] / count] for count in costs)
        yield Row(f"`site` on 100 hosts: {what} for each", "10 hosts", unit, many, few, most_ratio=FLAT)
    yield Row("The memory that one more host adds", "", "MiB", [(costs[100][2] - costs[10][2]) / 90], [])


def _pulls(lab: Cluster) -> Row:
    (node,), seconds = lab.nodes, []
    direct, registry = Direct(node), SlowRegistry(lab.admin, node)
    for pulls in (5, 1):
        if "error" in (result := direct.change({**MAIN_JOB, "kubelet_max_parallel_image_pulls": pulls})):
            raise LabError(result["error"])
        registry.queue_pulls(10)
        began = time.perf_counter()
        registry.finish(LAYER_SECONDS)
        seconds.append([time.perf_counter() - began])
        registry.delete_pods()
    return Row(f"Ten images of {LAYER_SECONDS} s each, pulls 5", "pulls 1", "s", *seconds)


def rows(folder: Path) -> Iterator[Row]:
    with running(folder, ["node1"]) as lab:
        ansible = Ansible(install_tarball(folder / "collections"), folder)
        outcome = ansible.run(SITE, inventory(lab.nodes, MAIN_JOB))
        if outcome.code:
            raise LabError(repr(outcome))
        yield from _many_hosts(lab.nodes[0], ansible)
        # Real nodes compile each module anew, so a comparison of modules must too.
        lab.nodes[0].run("rm /usr/lib/python3/dist-packages/lab_compile_cache.pth")
        yield from _site(lab, ansible)
        yield _pulls(lab)
