"""These run in order, and both tools read one inventory."""

import os
from pathlib import Path

import pytest

from lab import installers
from lab.cluster import inventory
from lab.collection import AS_ROOT, Ansible
from lab.demo import MAIN_JOB
from lab.machine import SERVING_CERTIFICATE
from lab.support import CHECKOUT

KUBELET_TASKS = [
    {"import_role": {"name": "kubernetes/node", "tasks_from": name}} for name in ("facts.yml", "kubelet.yml")
]
PLAY = {**AS_ROOT, "gather_facts": True, "gather_subset": "min", "roles": ["kubespray_defaults"]}
# What Kubespray's earlier roles would have found out, and what a lab node has in other places.
CLUSTER = {
    "kube_version": "1.34.3",
    "main_ip": "10.0.2.15",
    "main_ips": ["10.0.2.15"],
    "kube_cert_dir": "/etc/kubernetes/pki",
    "kubelet_protect_kernel_defaults": False,
    "kubelet_make_iptables_util_chains": False,
    "kubelet_config_extra_args": {"tlsCertFile": SERVING_CERTIFICATE, "tlsPrivateKeyFile": SERVING_CERTIFICATE},
}
JOB = {**CLUSTER, **MAIN_JOB, "swap_size": "16M"}


@pytest.fixture
def kubespray(node, tmp_path):
    folder = tmp_path / "kubespray"
    folder.mkdir()
    (folder / "ansible.cfg").write_text(f"[defaults]\nroles_path = {Path(os.environ['KUBENODE_KUBESPRAY'], 'roles')}\n")

    def run(variables):
        theirs = Ansible(folder, folder, tools=CHECKOUT / ".venv-kubespray/bin")
        outcome = theirs.run([{**PLAY, "tasks": KUBELET_TASKS}], inventory([node], variables))
        assert outcome.code == 0, outcome
        # Kubespray leaves the restart for a new config to a handler of its control plane's role.
        node.run("systemctl restart kubelet")
        node.wait_for_kubelet()

    return run


def settings(node):
    config = node.configz()
    return config["maxParallelImagePulls"], config["serializeImagePulls"], config["memorySwap"].get("swapBehavior")


def test_site_changes_a_node_that_kubespray_has_set_up(kubespray, play, node, assert_serves):
    installers.clear(node)
    node.run("ln -s /usr/bin/kubelet /usr/local/bin/kubelet")
    kubespray(CLUSTER)
    outcome = play({**JOB, "kubelet_layout": "kubespray"})
    assert (outcome.code, settings(node)) == (0, (5, False, "LimitedSwap")), outcome
    assert_serves()


def test_once_kubespray_has_written_the_same_our_drop_in_goes_with_no_restart(kubespray, play, node):
    kubespray(JOB)
    before = node.run("systemctl show --property=InvocationID kubelet")
    assert (play(JOB).code, settings(node)) == (0, (5, False, "LimitedSwap"))
    assert node.run("systemctl show --property=InvocationID kubelet") == before
    assert "kubenode" not in node.run("systemctl cat kubelet")


def test_a_change_through_kubespray_leaves_site_nothing_to_do(kubespray, play, node, assert_serves):
    variables = {**JOB, "kubelet_max_parallel_image_pulls": 4}
    kubespray(variables)
    outcome = play(variables)
    assert (outcome.code, outcome.changed, settings(node)) == (0, 0, (4, False, "LimitedSwap")), outcome
    assert_serves()
