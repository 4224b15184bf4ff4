"""What the playbook and the facts cost on a lab node."""

from __future__ import annotations

import base64
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.cluster import Cluster, inventory, running
from lab.collection import AS_ROOT, Ansible, install_tarball
from lab.demo import MAIN_JOB
from lab.node import FEATURES_DIR
from lab.support import LabError

from .table import Row

SITE = "kubenode.provision.site"
RUNS = 3
COPIED = [
    "/etc/systemd/system/kubelet.service.d/90-kubenode.conf",
    "/etc/systemd/system/var-lib-kubenode-swapfile.512M.swap",
    "/etc/systemd/system/kubenode-nfd-worker.service",
    "/usr/local/bin/kubenode-nfd-worker",
    "/etc/kubenode/nfd-worker.conf",
    f"{FEATURES_DIR}/rack",
]


def _seconds(ansible: Ansible, playbook: str | list[object], hosts: str) -> float:
    """Time a run that changes nothing."""
    began = time.perf_counter()
    outcome = ansible.run(playbook, hosts)
    if outcome.code or outcome.changed:
        raise LabError(f"The run failed or changed something. {outcome!r}")
    return time.perf_counter() - began


def _in_turn(ansible: Ansible, ours: str | list[object], theirs: list[object], hosts: str) -> list[tuple[float, ...]]:
    return list(zip(*([_seconds(ansible, each, hosts) for each in (ours, theirs)] for _ in range(RUNS)), strict=True))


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
    yield Row("Its module runs for each host", "plain tasks", "", ours, theirs, most=1)
    facts, setup = (
        [{**AS_ROOT, "tasks": [{module: None}]}]
        for module in ("kubenode.provision.node_features", "ansible.builtin.setup")
    )
    yield Row("The same `site`", "`setup`", "s", *_in_turn(ansible, SITE, setup, hosts), most_ratio=1.25)
    yield Row("`node_features`", "`setup`", "s", *_in_turn(ansible, facts, setup, hosts), most_ratio=1)


def rows(folder: Path) -> Iterator[Row]:
    with running(folder, ["node1"]) as lab:
        ansible = Ansible(install_tarball(folder / "collections"), folder)
        outcome = ansible.run(SITE, inventory(lab.nodes, MAIN_JOB))
        if outcome.code:
            raise LabError(repr(outcome))
        # Real nodes compile each module anew, so a comparison of modules must too.
        lab.nodes[0].run("rm /usr/lib/python3/dist-packages/lab_compile_cache.pth")
        yield from _site(lab, ansible)
