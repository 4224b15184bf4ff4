"""The states that a lab test may start from, besides a node that has only joined. Each is made once in a test run."""

from __future__ import annotations

import json
from collections.abc import Callable

from . import parts
from .cluster import Cluster, inventory
from .collection import SITE, Ansible, Outcome
from .direct import Direct
from .main_job import MAIN_JOB, NO_POD
from .registry import SlowRegistry

# As the package unattended-upgrades has it.
_LOGIND_RIVAL = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"


def warm_up(lab: Cluster, ansible: Ansible) -> None:
    """Have the nodes compile our code, which takes long under emulation. This changes no setting."""
    for node in lab.nodes:
        Direct(node).install()
        Direct(node).change({}, "check")
    ansible.run(SITE, inventory(lab.nodes), "--tags=node_tuning").succeeded()


def _main_job(lab: Cluster, ansible: Ansible) -> None:
    (node,) = lab.nodes
    (lab.notes / "before.json").write_text(json.dumps(parts.state_of(lab, node)))
    ansible.run(SITE, inventory([node], {**MAIN_JOB, **NO_POD, "feature_files_wait": True})).succeeded()


def change_everything(lab: Cluster, ansible: Ansible) -> Outcome:
    """Change every part in one run, beside the pod `survivor`. The state before that is noted in before.json."""
    (node,) = lab.nodes
    SlowRegistry(lab.admin, node)
    node.write(_LOGIND_RIVAL, "[Login]\nInhibitDelayMaxSec=30\n")
    node.run("systemctl restart systemd-logind")
    node.run("modprobe algif_aead")
    lab.admin.start_pod("survivor")
    (lab.notes / "before.json").write_text(json.dumps(parts.state_of(lab, node)))
    return ansible.run(SITE, inventory([node], {**parts.everything(lab), "feature_files_wait": True})).succeeded()


def _with_a_menu(lab: Cluster, ansible: Ansible) -> None:
    """Give each node the grub.cfg that Debian generates. The image's own only starts the kernel."""
    for node in lab.nodes:
        node.run("update-grub")


STATES: dict[str, Callable[[Cluster, Ansible], object]] = {
    "update-grub": _with_a_menu,
    "the main job": _main_job,
    "everything": change_everything,
}
