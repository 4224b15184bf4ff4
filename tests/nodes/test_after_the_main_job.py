"""What a node does once the README's job has run."""

import contextlib
import json

import ansible_runner
import pytest
import yaml

from lab.admin import Watch
from lab.cluster import inventory
from lab.collection import AS_ROOT
from lab.main_job import MAIN_JOB
from lab.node import CUSTOM_DIR, FEATURES_DIR
from lab.support import wait_for
from plugins.module_utils.nfd.discovery.catalog import SOURCES

pytestmark = pytest.mark.lab(after="the main job")
SWAP_FILE = "/var/lib/kubenode/swapfile.512M"
WORKER = "kubenode-nfd-worker"


@pytest.fixture
def rules_on_every_feature(lab, node):
    """Label the size of each feature, to show any that the service's sandbox hides from the worker."""
    features = sorted({f"{source}.{feature.name}" for source in set(SOURCES) - {"fake"} for feature in SOURCES[source]})
    rules = [
        {
            "labelsTemplate": f"example.com/{feature}={{{{ len .{feature} }}}}",
            "matchFeatures": [{"feature": feature, "matchName": {"op": "Exists"}}],
        }
        for feature in features
    ]
    # Pods may have loaded kernel modules since the last rescan.
    node.run(f"systemctl restart {WORKER}")
    node.write(f"{CUSTOM_DIR}/sizes", json.dumps(rules))
    wait_for("the rules' labels", lambda: "example.com/kernel.enabledmodule" in lab.admin.labels(node.name), 30)


@pytest.mark.ci
@pytest.mark.usefixtures("rules_on_every_feature")
def test_facts_equal_what_is_published(ansible, lab, node):
    tasks = [
        {"kubenode.provision.node_features": None},
        {"kubenode.provision.kubelet_facts": None},
        {
            "copy": {"content": "{{ ansible_facts | to_json }}", "dest": "facts.json"},
            "delegate_to": "localhost",
            "become": False,
        },
    ]
    outcome = ansible.run([{**AS_ROOT, "tasks": tasks}], inventory([node]))
    assert outcome.code == 0
    assert "WARNING" not in outcome.output
    facts = json.loads((ansible.folder / "facts.json").read_text())
    published = {
        name: value for name, value in lab.admin.labels(node.name).items() if "kubernetes.io/" not in name[:19]
    }
    assert facts["node_features"]["labels"] == published
    kubelet, running = facts["kubelet"], node.configz()
    version = lab.admin.node(node.name)["status"]["nodeInfo"]["kubeletVersion"]
    assert (kubelet["layout"], f"v{kubelet['version']}", kubelet["node_name"]) == ("kubeadm", version, node.name)
    for field in ("maxParallelImagePulls", "memorySwap", "failSwapOn", "cgroupDriver"):
        assert kubelet["config"][field] == running[field]


def test_swap_labels_follow_swapoff_and_swapon(lab, node):
    names = [f"feature.node.kubernetes.io/memory-{name}" for name in ("swap", "swap.behavior")]
    node.run(f"swapoff {SWAP_FILE}")
    lab.wait_for_labels(node, dict.fromkeys(names))
    node.run(f"swapon {SWAP_FILE}")
    lab.wait_for_labels(node, dict(zip(names, ("true", "LimitedSwap"), strict=True)))


@pytest.mark.ci
def test_ten_bursts_each_end_with_the_last_value_and_never_drop_the_label(lab, node):
    node.run(f"echo example.com/burst=start > {FEATURES_DIR}/burst")
    wait_for("the first value", lambda: "example.com/burst" in lab.admin.labels(node.name))
    with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name)) as watch, node.shell() as shell:
        for burst in range(10):
            shell(f"for n in $(seq 50); do echo example.com/burst={burst}-$n > {FEATURES_DIR}/burst; done")
            values = (version["metadata"]["labels"].get("example.com/burst") for version in watch)
            assert next(value for value in values if value in (None, f"{burst}-50")) == f"{burst}-50"
    node.run(f"rm {FEATURES_DIR}/burst")
    wait_for("the label to go", lambda: "example.com/burst" not in lab.admin.labels(node.name))


def test_the_audit_finds_nothing_until_a_fault_is_planted(audit, node):
    before = node.files()
    report = audit(MAIN_JOB)
    assert report["findings"] == []
    assert report["nodes"][0].items() >= {("pulls", 5), ("swap_mebibytes", 512), ("worker", "running")}
    report = audit({**MAIN_JOB, "kubenode_expected_gpus": 8, "swap_size": "1G"})
    assert [finding["kind"] for finding in report["findings"]] == ["drift", "gpus", "gfd"]
    assert [line for line in node.files() if line not in before and "/var/lib/kubenode/" not in line] == []


@pytest.mark.shares_a_node
@pytest.mark.parametrize("more", [{}, {"kubenode_gather_facts": False}], ids=["by default", "unless they are off"])
def test_ansible_runner_runs_the_playbook_by_its_name_and_gets_the_facts(ansible, node, more):
    environment = {"ANSIBLE_COLLECTIONS_PATH": str(ansible.collections)}
    hosts = yaml.safe_load(inventory([node], MAIN_JOB | more))
    result = ansible_runner.run(
        private_data_dir=str(ansible.folder),
        playbook="kubenode.provision.site",
        inventory=hosts,
        envvars=environment,
        quiet=True,
    )
    assert (result.status, result.stats["changed"], list(result.stats["ok"])) == ("successful", {}, [node.name])
    assert result.stats["ok"][node.name] == 3, "Choosing, planning, and showing the plan."
    facts = [
        event["event_data"]["res"].get("ansible_facts") for event in result.events if event["event"] == "runner_on_ok"
    ]
    names = [found["kubelet"]["node_name"] for found in facts if found and "kubelet" in found]
    assert names == ([] if more else [node.name])
