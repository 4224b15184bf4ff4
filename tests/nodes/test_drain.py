"""`kubenode_drain`, with a workload whose pod can move to the second node."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.admin import PODS
from lab.demo import NO_POD
from lab.image import POD_IMAGE
from lab.support import wait_for

WEB = {"matchLabels": {"app": "web"}}
NAMED = {"metadata": {"name": "web", "namespace": "default"}}
BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    **NAMED,
    "spec": {"selector": WEB, "minAvailable": 1},
}
STATIC_CPUS = {"kubelet_config_extra_args": {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}}


def cordon(lab, node, value):
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}?fieldManager=kubectl", {"spec": {"unschedulable": value}})


def running_pods(lab):
    pods = lab.admin.call("GET", PODS)["items"]
    return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods if pod["status"]["phase"] == "Running"}


@pytest.fixture
def web(lab, node):
    """Give the name of a ReplicaSet's pod on the first node. A DaemonSet's pod runs beside it."""
    container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never"}
    pod = {"containers": [container], "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1}
    template = {"metadata": {"labels": WEB["matchLabels"]}, "spec": pod}
    replicas = {"apiVersion": "apps/v1", "kind": "ReplicaSet", **NAMED, "spec": {"selector": WEB, "template": template}}
    cordon(lab, lab.nodes[1], True)
    lab.admin.create(replicas, BUDGET)
    lab.admin.create_pod("agent", nodeName=node.name)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
    lab.admin.call("PATCH", f"{PODS}/agent", {"metadata": {"ownerReferences": [owner]}})
    wait_for("the pods to run", lambda: len(running_pods(lab)) == 2, interval=1)
    cordon(lab, lab.nodes[1], None)
    yield next(name for name in running_pods(lab) if name != "agent")
    lab.admin.delete(replicas, BUDGET)
    lab.admin.call("DELETE", PODS)
    wait_for("the pods to go", lambda: not running_pods(lab), interval=1)


@pytest.mark.thorough
def test_a_budget_blocks_the_drain_until_it_lets_the_pod_go(direct, play, lab, node, web):
    variables = {**NO_POD, "kubelet_max_parallel_image_pulls": 8, "kubenode_drain": "always"}
    before, pulls = node.files(), node.configz().get("maxParallelImagePulls")
    error = direct.change({**variables, "kubenode_drain_timeout": 5})["error"]
    assert f"Still on the node: default/{web} (" in error
    assert "disruption budget" in error
    assert (node.files(), lab.admin.is_cordoned(node.name), running_pods(lab)[web]) == (before, False, node.name)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(play, {**variables, "nfd_worker_state": "absent"})
        wait_for("the cordon", lambda: lab.admin.is_cordoned(node.name) or run.done(), interval=1)
        node.run("sleep 5")
        assert (node.configz().get("maxParallelImagePulls"), running_pods(lab)[web]) == (pulls, node.name)
        lab.admin.call("PATCH", "/apis/apps/v1/namespaces/default/replicasets/web", {"spec": {"replicas": 2}})
    outcome = run.result()
    assert (outcome.code, "Node: in service → drained" in outcome.output) == (0, True), outcome
    assert (node.configz()["maxParallelImagePulls"], lab.admin.is_cordoned(node.name)) == (8, False)
    assert [name for name, place in running_pods(lab).items() if place == node.name] == ["agent"]


@pytest.mark.thorough
def test_needed_drains_only_for_a_change_that_calls_for_it_and_spares_a_pod_with_no_controller(direct, node, start_pod):
    start_pod(nodeName=node.name)
    needed = {"kubenode_drain": "needed"}
    assert "drained" not in str(direct.change({**needed, "kubelet_max_parallel_image_pulls": 9}, "check"))
    assert "no controller would start it elsewhere" in direct.change({**needed, **STATIC_CPUS})["error"]


@pytest.mark.thorough
def test_a_node_that_someone_else_has_cordoned_stays_so(direct, lab, node):
    cordon(lab, node, True)
    result = direct.change({**STATIC_CPUS, "kubenode_drain": "needed"})
    assert (result.get("restarts"), lab.admin.is_cordoned(node.name)) == (True, True), result
    assert '"policyName":"static"' in node.run("cat /var/lib/kubelet/cpu_manager_state")
    cordon(lab, node, None)


@pytest.mark.thorough
def test_a_later_run_uncordons_a_node_whose_run_was_killed(direct, lab, node):
    variables = {**NO_POD, "kubelet_state": "absent", "kubenode_drain": "needed"}
    node.run(f"{direct.command(variables, 'kill', 0)}; test $? = 137")
    assert lab.admin.is_cordoned(node.name)
    result = direct.change(variables)
    assert (result.get("restarts"), lab.admin.is_cordoned(node.name)) == (True, False), result
    assert result["changes"][0]["after"] == "drained"


@pytest.mark.thorough
@pytest.mark.usefixtures("node")
def test_removal_restores_the_installers_settings(direct, node):
    assert "error" not in direct.change({**NO_POD, "kubelet_state": "absent"})
    assert node.configz()["serializeImagePulls"] is True
