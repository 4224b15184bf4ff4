"""Runs of `site` and `maintain` that are killed and resumed, beside a workload that has to stay up."""

import contextlib

import pytest
import yaml

from lab import services, workload
from lab.addresses import GATEWAY
from lab.admin import PODS
from lab.cluster import inventory
from lab.collection import MAINTAIN, ROLLBACK, SITE, kill_controller
from lab.gateway import Gateway
from lab.main_job import NO_POD
from lab.packages import Repository
from lab.recipes import TASKS
from lab.stand_ins import run_id_in
from lab.support import wait_for
from lab.systems import Need
from nodes.test_maintain import PROVEN, with_tasks

CHANGE = {
    **NO_POD,
    "nfd_worker_state": "absent",
    "kubenode_drain": "always",
    "kubenode_serial": 1,
    "kubelet_max_parallel_image_pulls": 4,
}


@pytest.fixture
def serving(lab, system):
    """Give the workload's context. Its client is on the gateway, which has no kube-proxy for nodes under QEMU."""
    with contextlib.ExitStack() as cleanup:
        if not system.is_uml:
            gateway = Gateway(lab.folder, lab.gateway_pid, cleanup)
            services.start_kube_proxy(lab.folder, gateway, system, lab.nodes[0], GATEWAY)
        yield workload.serving(lab)


@pytest.mark.long
@pytest.mark.lab(nodes=3, ansible="2.22")
def test_a_deployment_keeps_answering_while_a_rollout_is_killed_resumed_and_rolled_back(ansible, lab, serving):
    def pulls():
        return [node.configz().get("maxParallelImagePulls") for node in lab.nodes]

    def pods():
        return {pod["metadata"]["name"] for pod in lab.admin.call("GET", PODS)["items"]}

    control_plane, worker, _ = lab.nodes
    groups = {"kube_control_plane": lab.nodes[:1], "kube_node": lab.nodes[1:]}
    listed = {name: {"hosts": {node.name: None for node in nodes}} for name, nodes in groups.items()}
    hosts = inventory(lab.nodes, CHANGE) + yaml.safe_dump(listed)
    with serving as outcomes:
        before, first_pods = pulls(), pods()
        with ansible.start(SITE, hosts) as killed:
            begun = next(line for line in killed.stdout if "batch 2 of 3" in line)
            wait_for("the control plane's drain", lambda: lab.admin.is_cordoned(control_plane.name), interval=0.2)
            kill_controller(killed)
        assert worker.configz()["maxParallelImagePulls"] == 4

        resumed = ansible.run(SITE, hosts).succeeded()
        assert run_id_in(resumed) in begun
        assert pulls() == [4, 4, 4]
        ansible.run(ROLLBACK, hosts).succeeded()
    assert pulls() == before
    assert not [node for node in lab.nodes if lab.admin.is_cordoned(node.name)]
    assert not pods() & first_pods
    assert len(outcomes) > 50
    assert all(outcomes)


def versions(node):
    return dict(line.split() for line in node.run("dpkg-query --show").splitlines())


@pytest.mark.long
@pytest.mark.lab(nodes=2, ansible="2.22")
@pytest.mark.parametrize(
    "has_kernel",
    [
        pytest.param(False, marks=pytest.mark.ci, id="a package that asks for a reboot"),
        pytest.param(True, marks=pytest.mark.lab(needs=[Need.BOOT_LOADER], after="update-grub"), id="a new kernel"),
    ],
)
def test_a_deployment_keeps_answering_while_apt_patches_two_nodes_in_a_run_that_is_killed(
    ansible, lab, serving, has_kernel
):
    held = dict.fromkeys(("kubelet", "kubeadm", "containerd"), "1")
    for node in lab.nodes:
        repository = Repository(node)
        for name in (*held, "libc"):
            repository.install(name, "1")
            repository.offer(name, "2", script="#!/bin/sh\ntouch /run/reboot-required\n")
        if has_kernel:
            repository.offer_kernel()
    first, second = lab.nodes
    boots = [node.boot_id() for node in lab.nodes]
    hosts = inventory(lab.nodes, with_tasks(ansible, TASKS["patch"]))
    with serving as outcomes:
        with ansible.start(MAINTAIN, hosts) as killed:
            said = []
            for line in killed.stdout:
                said.append(line)
                if "node2 reboots" in line:
                    break
            else:
                pytest.fail("".join(said))
            kill_controller(killed)
        first_boot = first.boot_id()
        second.wait_for_boot_after(boots[1])
        resumed = ansible.run(MAINTAIN, hosts).succeeded().said
    assert "has done these tasks on node1, which this one skips" in resumed
    assert PROVEN in resumed
    assert first.boot_id() == first_boot != boots[0]
    for node in lab.nodes:
        assert versions(node).items() >= {**held, "libc": "2"}.items()
        assert node.run("uname -r").startswith("6.1.") == has_kernel
        assert not lab.admin.is_cordoned(node.name)
        assert not node.run("ls /var/lib/kubenode/{maintenance,kept-kernel}.json /boot/grub/custom.cfg 2>/dev/null; :")
    assert len(outcomes) > 50
    assert all(outcomes)
