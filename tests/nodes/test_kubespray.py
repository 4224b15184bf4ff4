"""Kubespray's own kubelet tasks, in turn with `site` and from one inventory. `make kubespray` names the checkout."""

import os
from pathlib import Path

import pytest

from lab import installers
from lab.cluster import inventory
from lab.collection import AS_ROOT, Ansible
from lab.demo import MAIN_JOB
from lab.machine import SERVING_CERTIFICATE
from lab.support import CHECKOUT

pytestmark = [pytest.mark.thorough, pytest.mark.kubespray]
KUBELET_TASKS = [
    {"import_role": {"name": "kubernetes/node", "tasks_from": name}} for name in ("facts.yml", "kubelet.yml")
]
PLAY = {**AS_ROOT, "gather_facts": True, "gather_subset": "min", "roles": ["kubespray_defaults"]}
# What Kubespray's earlier roles would have found out, and what a lab node has in other places.
CLUSTER = {
    "kube_version": "1.34.3",
    "main_ip": "10.0.2.15",
    "main_ips": ["10.0.2.15"],
    "dns_mode": "manual",
    "manual_dns_server": "10.96.0.10",
    "enable_nodelocaldns": False,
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


def test_site_and_kubespray_take_turns(kubespray, play, lab, node):
    installers.clear(node)
    node.run("ln -s /usr/bin/kubelet /usr/local/bin/kubelet")
    kubespray(CLUSTER)
    play({**JOB, "kubelet_layout": "kubespray"}).succeeded()
    assert installers.settings(node) == (5, False, "LimitedSwap")
    lab.assert_serves(node)

    # Once Kubespray has written the same, our drop-in goes with no restart.
    kubespray(JOB)
    before = node.run_of("kubelet")
    play(JOB).succeeded()
    assert node.run_of("kubelet") == before
    assert "kubenode" not in node.run("systemctl cat kubelet")

    variables = {**JOB, "kubelet_max_parallel_image_pulls": 4}
    kubespray(variables)
    assert play(variables).succeeded().changed == 0
    assert installers.settings(node) == (4, False, "LimitedSwap")
    lab.assert_serves(node)
