"""`kubenode_drain` with a real kubelet. Budgets, timeouts and a lost API server are in tests/api/test_drain.py."""

import pytest

from lab.admin import PODS
from lab.container_images import POD_IMAGE
from lab.main_job import NO_POD
from lab.node import REBOOT
from lab.support import wait_for
from lab.systems import Need

STATIC_POLICIES = {
    "kubenode_drain": "needed",
    "kubelet_config_extra_args": {
        "cpuManagerPolicy": "static",
        "reservedSystemCPUs": "0",
        "memoryManagerPolicy": "Static",
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}],
    },
}
ALWAYS = {"kubenode_drain": "always", "kubelet_max_parallel_image_pulls": 2}
pinning = pytest.mark.lab(needs=[Need.SEVERAL_CPUS, Need.NUMA])


def replica_set(name, **spec):
    pod = {"containers": [{"name": "main", "image": POD_IMAGE}], "terminationGracePeriodSeconds": 1, **spec}
    template = {"metadata": {"labels": {"app": name}}, "spec": {**pod, "automountServiceAccountToken": False}}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    }


def running_pods(lab):
    pods = lab.admin.call("GET", PODS)["items"]
    return {pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"}


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param(STATIC_POLICIES, marks=pinning, id="static policies"),
        pytest.param(ALWAYS, marks=pytest.mark.ci, id="always"),
    ],
)
def test_a_node_is_drained_and_takes_pods_again(play, lab, node, variables):
    """Like Calico's Typha, one pod tolerates the cordon and comes straight back."""
    lab.admin.create(replica_set("web"), replica_set("typha", tolerations=[{"operator": "Exists"}]))
    before = wait_for("the pods to run", lambda: len(running_pods(lab)) == 2 and running_pods(lab), interval=1)
    outcome = play({**variables, "nfd_worker_state": "absent"}).succeeded()
    assert "Node: in service → drained" in outcome.output
    assert not lab.admin.is_cordoned(node.name)
    wait_for("two new pods", lambda: len(running_pods(lab) - before) == 2, interval=1)
    assert not running_pods(lab) & before
    if variables is STATIC_POLICIES:
        assert "A drain does not keep default/typha-" in outcome.said
        assert '"policyName":"Static"' in node.run("cat /var/lib/kubelet/memory_manager_state")


@pinning
def test_static_policies_hold_after_a_boot_with_other_numa_totals(direct, lab, node):
    direct.keep({**STATIC_POLICIES, **NO_POD})
    memory = node.run("grep MemTotal /proc/meminfo")
    node.reboot(f"sed -i '/^linux/s/$/ mem=1500M/' /boot/grub/grub.cfg; {REBOOT}")
    assert node.run("grep MemTotal /proc/meminfo") != memory
    lab.assert_serves(node)
    assert '"policyName":"Static"' in node.run("cat /var/lib/kubelet/memory_manager_state")
    assert node.run("systemctl show --value --property=NRestarts kubelet") == "0\n"


def test_a_node_that_someone_else_has_cordoned_stays_so(direct, lab, node):
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}?fieldManager=kubectl", {"spec": {"unschedulable": True}})
    assert direct.keep({**ALWAYS, **NO_POD})["restarts"]
    assert lab.admin.is_cordoned(node.name)


def test_a_later_run_uncordons_a_node_whose_run_was_killed(direct, lab, node):
    variables = {**ALWAYS, **NO_POD}
    node.run(f"{direct.command(variables, 'kill', 0)}; test $? = 137")
    assert lab.admin.is_cordoned(node.name)
    answer = direct.keep(variables)
    assert answer["restarts"]
    assert answer["changes"][0]["after"] == "drained"
    assert not lab.admin.is_cordoned(node.name)
