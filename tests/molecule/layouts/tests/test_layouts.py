"""These run in order: kubeadm's layout is the one that the node comes with."""

import json

import pytest
import yaml

from lab import installers, machine
from lab.demo import MAIN_JOB
from lab.pki import Authority
from lab.support import wait_for

JOB = {name: value for name, value in MAIN_JOB.items() if name != "feature_files"} | {"swap_size": "16M"}
ABSENT = {"kubelet_state": "absent", "swap_state": "absent"}


def settings(node):
    config = node.configz()
    return config.get("maxParallelImagePulls"), config["serializeImagePulls"], config["memorySwap"].get("swapBehavior")


def test_a_node_that_has_not_joined_is_prepared_and_starts_with_the_settings(direct, lab, node):
    node.run("systemctl stop kubelet; rm -r /etc/kubernetes /var/lib/kubelet")
    result = direct.change(JOB)
    assert (result["restarts"], "has not joined a cluster" in result["warnings"][0]) == (False, True)
    assert node.run("systemctl show --value --property=ActiveState kubelet") == "inactive\n"
    machine.enrol(node, Authority(lab.folder))
    node.wait_for_kubelet()
    assert settings(node) == (5, False, "LimitedSwap")
    assert direct.change(JOB)["changed"] is False


def test_an_upgrade_that_rewrites_the_installers_files_keeps_our_settings(node):
    config = {**machine.KUBELET_CONFIG, "serializeImagePulls": True, "failSwapOn": True, "maxPods": 99}
    node.write("/var/lib/kubelet/config.yaml", yaml.safe_dump(config))
    node.run("systemctl restart kubelet")
    node.wait_for_kubelet()
    assert (*settings(node), node.configz()["maxPods"]) == (5, False, "LimitedSwap", 99)


def test_after_a_reset_the_node_joins_again(direct, lab, node):
    node.run("systemctl stop kubelet; rm -r /etc/kubernetes /var/lib/kubelet")
    lab.admin.call("DELETE", f"/api/v1/nodes/{node.name}")
    machine.enrol(node, Authority(lab.folder))
    wait_for("a Ready Node", lambda: lab.admin.is_schedulable(node.name), interval=1)
    assert settings(node) == (5, False, "LimitedSwap")
    assert "error" not in direct.change(ABSENT)


@pytest.mark.parametrize(
    "layout", ["k3s", *(pytest.param(name, marks=pytest.mark.thorough) for name in ("rke2", "systemd"))]
)
def test_a_layout_is_changed_rolled_back_and_restored(direct, node, layout):
    installers.install(node, layout)
    before = node.files(), node.configz()
    assert direct.change({**JOB, "kubelet_layout": layout}).get("restarts")
    assert settings(node) == (5, False, "LimitedSwap")
    assert direct.change(JOB)["changed"] is False
    error = direct.change({**JOB, "kubelet_config_extra_args": {"maxPods": -1}})["error"]
    assert "maxPods (--max-pods) -1 must not be a negative number" in error
    assert error.endswith("The change was undone.")
    assert "error" not in direct.change(ABSENT)
    assert (node.files(), node.configz()) == before


@pytest.fixture
def site(ansible, node):
    """Run `site` from an inventory as Kubespray's. The node is its own bastion, under a name that only it knows."""

    def run(**variables):
        away = {"ansible_host": "127.0.0.1", "ansible_port": 1}
        bastion = {name: value for name, value in node.host_variables().items() if name != "ansible_ssh_common_args"}
        behind = {
            **bastion,
            "ansible_host": "lab",
            "ansible_port": 22,
            "ansible_ssh_extra_args": "-oUserKnownHostsFile=/dev/null",
        }
        (ansible.folder / "ansible.cfg").write_text("[defaults]\nhost_key_checking = false\n")
        groups = {
            "kube_control_plane": {"hosts": {}},
            "kube_node": {"hosts": {"rack1-7": {**behind, "kube_override_hostname": node.name}}},
            "etcd": {"hosts": {"etcd1": away}},
            "bastion": {"hosts": {"bastion": bastion}},
        }
        return ansible.run("kubenode.provision.site", json.dumps({"all": {"children": groups, "vars": variables}}))

    return run


def test_kubespray_and_we_take_turns_and_settle(site, direct, lab, node):
    def kubespray(variables):
        installers.write_kubespray_config(node, variables)
        node.run("systemctl restart kubelet")
        node.wait_for_kubelet()

    installers.install(node, "kubespray")
    assert "Use 2147483647" in direct.change({"kubelet_max_parallel_image_pulls": "unlimited"})["error"]
    labels = {"example.com/zone": "a", "node-role.kubernetes.io/gpu": ""}
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}?fieldManager=kubectl-label", {"metadata": {"labels": labels}})
    inventory = {**JOB, "node_labels": labels, "feature_files_node_labels": True}
    outcome = site(**inventory)
    assert (outcome.code, settings(node)) == (0, (5, False, "LimitedSwap"))
    assert "node-role.kubernetes.io/gpu" in outcome.output

    inventory["kubelet_max_parallel_image_pulls"] = 7
    kubespray(inventory)
    assert settings(node)[0] == 5
    notice = "overrides maxParallelImagePulls in it"
    wait_for("the worker's warning", lambda: notice in node.run("journalctl --unit=kubenode-nfd-worker"), 40, 2)
    inventory["node_labels"] = {}
    assert (site(**inventory).code, settings(node)) == (0, (7, False, "LimitedSwap"))
    assert "kubenode" not in node.run("systemctl cat kubelet")
    assert labels.keys() & lab.admin.labels(node.name).keys() == {"node-role.kubernetes.io/gpu"}

    kubespray(inventory)
    outcome = site(**inventory)
    assert (outcome.code, outcome.changed, "overrides" in outcome.output) == (0, 0, False)
