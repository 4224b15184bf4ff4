"""These run in order on one node."""

import contextlib
import json
import re

import pytest

from lab.admin import Watch
from lab.cluster import inventory
from lab.collection import Ansible, install_release
from lab.demo import MAIN_JOB, NO_POD
from lab.node import FEATURES_DIR
from lab.support import wait_for

WORKER = "kubenode-nfd-worker"
HELD = "nvidia.com/gpu.count"
JOB = {
    **MAIN_JOB,
    "swap_size": "64M",
    "swap_swappiness": 10,
    "kubelet_config_extra_args": {"maxPods": 90, "evictionHard": {"memory.available": "50Mi"}},
    "nfd_worker_removal_grace": {"gfd*": 3600},
    "nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "true"}}],
    "feature_files": {**MAIN_JOB["feature_files"], "trial": {"labels": {"example.com/trial": 1}, "expires": "2h"}},
    "feature_files_wait": True,
}


def run_of(node, unit):
    return node.run(f"systemctl show --value --property=InvocationID {unit}")


def seconds_held(node):
    found = re.search(r"gone, and held for (\d+)", node.run(f"{WORKER} status"))
    return int(found[1]) if found else 0


@pytest.fixture(scope="module", autouse=True)
def pristine(lab, node):
    return node.files(), node.configz(), lab.admin.labels(node.name)


def test_the_first_release_sets_the_node_up(lab, node, tmp_path):
    released = Ansible(install_release(tmp_path / "released"), tmp_path)
    outcome = released.run("kubenode.provision.site", inventory([node], JOB))
    assert outcome.code == 0, outcome
    node.write(f"{FEATURES_DIR}/gfd", f"{HELD}=8")
    wait_for("the GPU label", lambda: HELD in lab.admin.labels(node.name))
    node.run(f"rm {FEATURES_DIR}/gfd")
    wait_for("the hold", lambda: seconds_held(node))


def test_todays_site_replaces_only_the_worker_and_moves_no_label(play, lab, node):
    reloads = "journalctl --output=cat _PID=1 | grep -c ^Reloading; true"
    before = run_of(node, "kubelet"), node.run(reloads)
    worker, files, held = run_of(node, WORKER), node.files(), seconds_held(node)
    with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name)) as watch:
        labels = watch.current["metadata"]["labels"]
        outcome = play(JOB)
        assert (outcome.code, outcome.changed) == (0, 1), outcome
        node.run("sleep 3")
        assert 1000 < seconds_held(node) < held
        node.write(f"{FEATURES_DIR}/end", "example.com/end")
        for version in watch:
            assert version["metadata"]["labels"].items() >= labels.items()
            if "example.com/end" in version["metadata"]["labels"]:
                break
    node.run(f"rm {FEATURES_DIR}/end")
    assert labels.items() >= {(HELD, "8"), ("example.com/by-rule", "true"), ("example.com/trial", "1")}
    assert ((run_of(node, "kubelet"), node.run(reloads)), run_of(node, WORKER) != worker) == (before, True)
    differing = {line.split()[-1] for line in set(files) ^ set(node.files())}
    assert {path for path in differing if not path.startswith("/var/lib/kubenode/")} == {f"/usr/local/bin/{WORKER}"}
    assert "labels gained" not in outcome.output
    assert "labels lost" not in outcome.output


def test_a_second_run_changes_nothing_and_the_audit_shows_the_upgrade(ansible, play, node):
    outcome = play(JOB)
    assert (outcome.code, outcome.changed, "Nothing to change." in outcome.output) == (0, 0, True)
    ansible.run("kubenode.provision.audit", inventory([node], JOB))
    report = json.loads((ansible.folder / "kubenode-audit/audit.json").read_text())
    assert (report["format"], [finding["kind"] for finding in report["findings"]]) == (1, ["held", "gpus"])
    (entry,) = report["nodes"][0]["history"]
    assert (entry["outcome"], [change["what"] for change in entry["changes"]]) == (
        "kept",
        ["worker", f"{WORKER}.service"],
    )


def test_removal_is_clean(play, lab, node, pristine):
    absent = dict.fromkeys(("kubelet_state", "swap_state", "nfd_worker_state"), "absent")
    outcome = play({**absent, **NO_POD, "feature_files_purge": True})
    assert outcome.code == 0, outcome
    assert (node.files(), node.configz(), lab.admin.labels(node.name)) == pristine
    assert node.run(f"ls -A {FEATURES_DIR}; ls -d /var/lib/kubenode 2>/dev/null; cat /proc/sys/vm/swappiness") == "60\n"
