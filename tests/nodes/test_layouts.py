"""A node that is laid out as each other installer does it."""

import json

import pytest
import yaml

from lab import installers
from lab.installers import settings
from lab.main_job import MAIN_JOB, NO_POD, STOPS_THE_KUBELET
from lab.parts import CASES
from lab.registry import SlowRegistry

JOB = {name: value for name, value in MAIN_JOB.items() if name != "feature_files"} | {"swap_size": "16M"}
ABSENT = {"kubelet_state": "absent", "swap_state": "absent"}


def assert_no_restart_onto_an_edit(direct, node, config):
    for line, words in {"debug: true": f"{config} changed after", "a: [": "would not start again"}.items():
        node.run(f"cp -p {config} /run/kept; echo '{line}' >> {config}")
        result = direct.change({**JOB, "kubelet_max_parallel_image_pulls": 2})
        node.run(f"cp -p /run/kept {config}")
        assert words in result["error"]


@pytest.mark.lab(containerd="1.7")
@pytest.mark.parametrize(
    "layout",
    [
        pytest.param("k3s", marks=pytest.mark.ci),
        *("rke2", "systemd"),
        *(
            pytest.param("systemd", marks=pytest.mark.lab(kubelet=version), id=f"kubelet {version}")
            for version in ("1.31.4", "1.32.3", "1.33.4")
        ),
    ],
)
def test_a_layout_is_changed_rolled_back_and_restored(direct, node, layout):
    installers.install(node, layout)
    before = node.files(), node.configz()
    result = direct.change({**JOB, "kubelet_layout": layout})
    assert "its own network, the Service address, DNS." in str(result), result
    assert ("cannot vet" in str(result["warnings"])) == (layout == "k3s")
    assert settings(node) == (5, False, "LimitedSwap")
    assert direct.change(JOB)["changed"] is False
    if layout != "k3s":
        refused = direct.change({**JOB, "kubelet_config_extra_args": {"imageGCHighThresholdPercent": 65}})
        assert "The kubelet would not start with this config" in refused["error"]
    if layout != "systemd":
        assert_no_restart_onto_an_edit(direct, node, installers.rancher_config(layout))
    error = direct.change({**JOB, **NO_POD, "kubelet_config_extra_args": STOPS_THE_KUBELET})["error"]
    assert ("no-such-option" in error, error.endswith("The change was undone.")) == (True, True), error
    assert "error" not in direct.change({**ABSENT, **NO_POD})
    assert (node.files(), node.configz()) == before


@pytest.mark.parametrize("layout", ["k3s", "rke2"])
def test_the_containerd_of_k3s_or_rke2_gets_limits_logins_mirrors_and_handlers(direct, lab, node, layout):
    installers.install(node, layout)
    SlowRegistry(lab.admin, node)
    wanted = {
        **NO_POD,
        "kubelet_max_parallel_image_pulls": 5,
        **CASES["image_pulls"].change,
        **CASES["node_runtime"].change,
    }
    assert "max_concurrent_downloads" in str(direct.keep(wanted)["changes"])
    for part in ("image_pulls", "node_runtime"):
        CASES[part].assert_effect(lab, node)
    assert not direct.keep(wanted)["changed"]
    direct.keep(NO_POD)
    assert node.run("find /var/lib/rancher/*/agent/etc/containerd -type f -printf %f") == "config.toml"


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
    assert "Put `kubelet_fail_swap_on: false` in the inventory" in direct.fail(JOB)
    inventory = {
        **JOB,
        **NO_POD,
        "kubelet_fail_swap_on": False,
        "node_labels": labels,
        "feature_files_node_labels": True,
    }
    outcome = site(**inventory)
    assert (outcome.code, settings(node)) == (0, (5, False, "LimitedSwap"))
    assert "node-role.kubernetes.io/gpu" in outcome.output

    inventory["kubelet_max_parallel_image_pulls"] = 7
    kubespray(inventory)
    assert settings(node)[0] == 7
    inventory["node_labels"] = {}
    assert (site(**inventory).code, settings(node)) == (0, (7, False, "LimitedSwap"))
    ours = yaml.safe_load(node.run("cat /etc/kubenode/kubelet.conf.d/90-kubenode.conf"))
    assert ours.keys() - {"apiVersion", "kind"} == {"registryPullQPS", "registryBurst"}, "Kubespray sets no rate."
    assert labels.keys() & lab.admin.labels(node.name).keys() == {"node-role.kubernetes.io/gpu"}

    kubespray(inventory)
    outcome = site(**inventory)
    assert outcome.succeeded().changed == 0
