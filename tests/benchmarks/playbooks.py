"""What the playbook and the facts cost on a lab node."""

from __future__ import annotations

import base64
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from lab.cluster import Cluster, inventory
from lab.collection import AS_ROOT, Ansible, install_tarball
from lab.main_job import MAIN_JOB
from lab.node import FEATURES_DIR
from lab.support import LabError

from .bench import Bench
from .table import Row

SITE = "kubenode.provision.site"
COPIED = [
    "/etc/systemd/system/kubelet.service.d/90-kubenode.conf",
    "/etc/systemd/system/var-lib-kubenode-swapfile.512M.swap",
    "/etc/systemd/system/kubenode-nfd-worker.service",
    "/usr/local/bin/kubenode-nfd-worker",
    "/etc/kubenode/nfd-worker.conf",
    f"{FEATURES_DIR}/rack",
]


class Run(NamedTuple):
    seconds: float
    modules: int


def _run(ansible: Ansible, playbook: str | list[object], hosts: str) -> Run:
    """Time a run that changes nothing."""
    began = time.perf_counter()
    outcome = ansible.run(playbook, hosts, "-vvv")
    if outcome.code or outcome.changed:
        raise LabError(f"The run failed or changed something. {outcome!r}")
    return Run(time.perf_counter() - began, outcome.output.count("Using module file"))


def _site(lab: Cluster, ansible: Ansible, runs: int, copied: list[str]) -> Iterator[Row]:
    (node,), hosts = lab.nodes, inventory(lab.nodes, {**MAIN_JOB, "copied": copied})
    (ansible.folder / "files").mkdir()
    for name, path in {
        "config": "/etc/kubenode/kubelet.conf.d/90-kubenode.conf",
        **{Path(p).name: p for p in copied},
    }.items():
        (ansible.folder / "files" / name).write_bytes(base64.b64decode(node.run(f"base64 {path}")))
    plain = yaml.safe_load(Path(__file__).with_name("plain_tasks.yml").read_text())
    facts, setup = (
        [{**AS_ROOT, "tasks": [{module: None}]}]
        for module in ("kubenode.provision.node_features", "ansible.builtin.setup")
    )
    turns = [[_run(ansible, each, hosts) for each in (SITE, facts, setup)] for _ in range(runs)]
    ours, by_facts, by_setup = ([run.seconds for run in each] for each in zip(*turns, strict=True))
    by_tasks = _run(ansible, plain, hosts)
    node.run("rm /run/kubenode.compiled /run/kubenode-kubelet-version.json")
    first = _run(ansible, SITE, hosts)
    yield Row("`site` with nothing to change", "plain tasks", "s", ours, [by_tasks.seconds], most_ratio=0.5)
    yield Row("Its module runs for each host", "plain tasks", "", [turns[0][0].modules], [by_tasks.modules], most=1)
    yield Row("The same `site`", "`setup`", "s", ours, by_setup, most_ratio=1.25)
    yield Row("The same as the first run since a boot", "`setup`", "s", [first.seconds], by_setup)
    yield Row("`node_features`", "`setup`", "s", by_facts, by_setup, most_ratio=1)


def rows(bench: Bench) -> Iterator[Row]:
    ansible = Ansible(install_tarball(bench.folder / "collections"), bench.folder)
    with bench.lab() as lab:
        outcome = ansible.run(SITE, inventory(lab.nodes, bench.job))
        if outcome.code:
            raise LabError(repr(outcome))
        if not bench.is_smallest:
            # Real nodes compile Ansible's own code anew for each module, so a comparison of modules must too.
            lab.nodes[0].run("rm /usr/lib/python3/dist-packages/lab_compile_cache.pth")
        yield from _site(lab, ansible, bench.size(15, 1), bench.size(COPIED, []))
