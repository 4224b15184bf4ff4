"""A control plane that the real `kubeadm init` has made, with its static pods and etcd."""

import json

import pytest

from lab.kubeadm_cluster import STATIC_PODS, ready_containers
from lab.support import wait_for

PROVEN = "a new pod, its own network, the Service address, DNS."
pytestmark = pytest.mark.lab(made_by_kubeadm=True)


@pytest.mark.ci
@pytest.mark.long
def test_it_goes_through_a_kubelet_change_a_containerd_change_and_a_reboot(ansible, audit, lab, node):
    variables = {"kubenode_kubeconfig": lab.kubeconfig, "nfd_worker_state": "absent"}

    def run(playbook, **more):
        variables.update(more)
        groups = {name: {"hosts": {node.name: node.host_variables()}} for name in ("kube_control_plane", "etcd")}
        hosts = json.dumps({"all": {"children": groups, "vars": variables}})
        return ansible.run(f"kubenode.provision.{playbook}", hosts).succeeded()

    containers, kubelet, containerd = ready_containers(lab.admin), node.run_of("kubelet"), node.run_of("containerd")
    assert containers.keys() >= set(STATIC_PODS)
    assert [
        each for each in audit({"kubenode_audit_upgrade_to": "1.35"})["findings"] if each["severity"] != "advice"
    ] == []

    assert PROVEN in run("site", kubelet_max_pods=90).output
    assert node.run_of("kubelet") != kubelet
    assert node.configz()["maxPods"] == 90
    assert ready_containers(lab.admin) == containers

    assert PROVEN in run("site", node_runtime_config={"metrics": {"address": "127.0.0.1:1338"}}).output
    assert node.run_of("containerd") != containerd
    assert "containerd_build_info" in node.run("busybox wget -qO- 127.0.0.1:1338/v1/metrics")
    assert ready_containers(lab.admin) == containers

    boot = node.boot_id()
    run("reboot", kubenode_reboot_all=True)
    assert node.boot_id() != boot
    assert not lab.admin.is_cordoned(node.name)
    assert ready_containers(lab.admin).keys() >= set(STATIC_PODS)
    assert node.configz()["maxPods"] == 90
    wait_for("CoreDNS", lambda: "coredns" in ready_containers(lab.admin), interval=1)
    lab.assert_serves(node)
    assert run("site").changed == 0
