"""Batches, hooks, and restarts beside workloads."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.binaries import client
from lab.cluster import inventory
from lab.container_images import POD_IMAGE
from lab.control_plane import kubeconfig
from lab.main_job import NO_POD, STOPS_THE_KUBELET
from lab.support import CHECKOUT, wait_for
from lab.systems import Need

pytestmark = pytest.mark.lab(system="debian12", ansible="2.22")
ONE_BY_ONE = {**NO_POD, "kubenode_serial": 1, "nfd_worker_state": "absent"}
ETCD = "/etc/kubernetes/manifests/etcd.yaml"


def pid(node):
    return node.run("systemctl show --value --property=MainPID kubelet")


@pytest.fixture
def second(lab):
    return lab.nodes[1]


@pytest.fixture
def example_hooks(lab, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", lab.kubeconfig)
    monkeypatch.setenv("PATH", f"{client('kubectl').parent}:{os.environ['PATH']}")
    return {
        "kubelet_before_restart": str(CHECKOUT / "docs/examples/drain.yml"),
        "kubelet_after_restart": str(CHECKOUT / "docs/examples/uncordon.yml"),
    }


@pytest.fixture
def pod(lab, node):
    """Start a pod on the first node, and give its name."""

    def start(name, **spec):
        lab.admin.start_pod(name, nodeName=node.name, **spec)
        return name

    return start


@pytest.mark.lab(nodes=2)
def test_a_config_that_stops_the_kubelet_is_undone_and_a_rerun_uncordons_the_node(
    ansible, lab, node, second, example_hooks
):
    before, untouched = node.files(), (second.files(), pid(second))
    variables = {**ONE_BY_ONE, **example_hooks, "kubelet_config_extra_args": STOPS_THE_KUBELET}
    outcome = ansible.run("kubenode.provision.site", inventory(lab.nodes, variables))
    summary, recap = outcome.output.partition("List what changed where")[2].split("PLAY RECAP")
    for words in ("FAILED: node1", "no-such-option", "because the rollout stopped: node2"):
        assert words in summary
    assert re.findall(r"(\w+) .* failed=(\d)", recap) == [("node1", "1"), ("node2", "0")]
    assert (outcome.code, lab.admin.is_cordoned(node.name), (second.files(), pid(second))) == (2, True, untouched)
    outcome = ansible.run("kubenode.provision.site", inventory(lab.nodes, {**ONE_BY_ONE, **example_hooks}))
    assert (outcome.code, node.files(), lab.admin.is_cordoned(node.name)) == (0, before, False), outcome


@pytest.mark.lab(nodes=2)
def test_a_control_plane_goes_after_one_worker_and_alone_with_the_hooks_around_each_restart(
    ansible, lab, node, second, example_hooks
):
    """Its static pod makes the second node one. The pod stands in for etcd, and has to live through the restart."""
    container = {"name": "etcd", "image": POD_IMAGE, "imagePullPolicy": "Never"}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "etcd"}}
    second.write(ETCD, json.dumps({**manifest, "spec": {"hostNetwork": True, "containers": [container]}}))

    def running_container():
        statuses = (lab.admin.pod("etcd-node2") or {"status": {}})["status"].get("containerStatuses", [])
        return [status["containerID"] for status in statuses if "running" in status["state"]]

    before = wait_for("the static pod", running_container, interval=1)
    variables = {**ONE_BY_ONE, **example_hooks, "kubenode_serial": "100%", "kubelet_max_parallel_image_pulls": 4}
    outcome = ansible.run("kubenode.provision.site", inventory(lab.nodes, variables))
    assert "1 worker, then 1 control plane one at a time" in outcome.succeeded().output
    steps = re.findall(r"(\w+) the node\] \*+\nchanged: \[(\w+)", outcome.output)
    assert steps == [(step, name) for name in ("node1", "node2") for step in ("Drain", "Change", "Uncordon")]
    assert [(each.configz()["maxParallelImagePulls"], lab.admin.is_cordoned(each.name)) for each in lab.nodes] == [
        (4, False)
    ] * 2
    assert running_container() == before


@pytest.mark.lab(nodes=2)
def test_a_host_that_is_lost_in_a_batch_stops_the_rollout(ansible, lab, node, second):
    untouched = second.files(), pid(second)
    variables = {**ONE_BY_ONE, "kubelet_max_parallel_image_pulls": 2, "ansible_ssh_args": "-oControlMaster=no"}
    with ansible.start("kubenode.provision.site", inventory(lab.nodes, variables)) as controller:
        wait_for(
            "the change to begin", lambda: "undo" in node.run("ls /etc/systemd/system") or controller.poll(), interval=1
        )
        assert controller.poll() is None, controller.stdout.read()
        node.drop_ansibles_connection()
        output = controller.stdout.read()
    assert controller.returncode == 2, output
    assert "FAILED: node1\n  The connection was lost" in output
    assert (second.files(), pid(second)) == untouched
    node.run("flock /run/kubenode.lock true")
    assert node.configz()["maxParallelImagePulls"] == 2


@pytest.mark.lab(system="debian13", nodes=2)
def test_a_gate_that_fails_after_the_first_node_takes_it_back_and_the_second_is_never_touched(
    ansible, lab, node, second, tmp_path
):
    gate = tmp_path / "gate.yml"
    gate.write_text("- assert: {that: kubenode_gate_phase == 'before'}")
    before, untouched = (node.configz(), node.sysctls("vm.swappiness")), (second.files(), pid(second))
    change = {"kubelet_max_parallel_image_pulls": 4, "node_tuning_sysctls": {"vm.swappiness": 10}}
    variables = {**ONE_BY_ONE, **change, "kubenode_gate": str(gate), "kubenode_soak": 1}
    output = ansible.run("kubenode.provision.site", inventory(lab.nodes, variables)).failed().output
    assert "Rolled back: node1" in output
    assert "Not changed, because the rollout stopped: node2" in output
    assert [entry["outcome"] for entry in node.history()] == ["kept", "kept"]
    assert (node.configz(), node.sysctls("vm.swappiness")) == before
    assert (second.files(), pid(second)) == untouched
    lab.assert_serves(node)


def test_only_an_approved_plan_is_applied_and_rollback_restores_the_earlier_values(ansible, play, lab, node):
    def wanted(pulls, swappiness):
        sysctls = {"vm.swappiness": swappiness}
        return {**ONE_BY_ONE, "kubelet_max_parallel_image_pulls": pulls, "node_tuning_sysctls": sysctls}

    def in_effect():
        return node.configz()["maxParallelImagePulls"], int(node.sysctls("vm.swappiness")["vm.swappiness"])

    play(wanted(2, 20)).succeeded()
    play({**wanted(4, 10), "kubenode_plan_file": "plan.json"}, "--check").succeeded()
    plan = ansible.folder / "plan.json"
    reviewed, approved = plan.read_text(), {**wanted(4, 10), "kubenode_approved_plan": "plan.json"}

    plan.write_text(reviewed.replace('"after": "10"', '"after": "11"'))
    assert "approved, but not planned now: vm.swappiness: 20 → 11" in play(approved).failed().output
    plan.write_text(reviewed)
    node.run("sysctl vm.swappiness=30")
    assert "planned now, but not approved: vm.swappiness: 30 → 10" in play(approved).failed().output
    node.run("sysctl vm.swappiness=20")
    assert in_effect() == (2, 20)

    play(approved).succeeded()
    assert in_effect() == (4, 10)
    ansible.run("kubenode.provision.rollback", inventory([node], wanted(4, 10))).succeeded()
    assert in_effect() == (2, 20)
    assert play(wanted(2, 20)).succeeded().changed == 0


@pytest.mark.ci
def test_a_pod_whose_selector_no_longer_matches_is_named_and_dies_only_if_allowed(direct, lab, node, pod):
    lab.admin.set_labels(node.name, {"example.com/pool": "a"})
    pod("picky", nodeSelector={"example.com/pool": "a"})
    lab.admin.set_labels(node.name, {"example.com/pool": None})
    before, variables = pid(node), {"kubelet_config_extra_args": {"allowedUnsafeSysctls": ["kernel.msgmax"]}}
    assert "would kill default/picky" in direct.change(variables)["error"]
    assert pid(node) == before
    assert direct.change({**variables, **NO_POD, "kubelet_allow_pod_loss": True}).get("restarts")
    wait_for("the pod to fail", lambda: lab.admin.pod("picky")["status"].get("reason") == "NodeAffinity", 30)


def test_a_pod_that_the_new_config_turns_away_fails_the_change(direct, node, pod):
    direct.keep({**NO_POD, "kubelet_config_extra_args": {"allowedUnsafeSysctls": ["kernel.msgmax"]}})
    pod("tuned", securityContext={"sysctls": [{"name": "kernel.msgmax", "value": "9000"}]})
    before = node.configz()
    assert "killed default/tuned (SysctlForbidden)" in direct.change({"kubelet_state": "absent"})["error"]
    assert node.configz() == before


def test_a_device_that_does_not_come_back_fails_the_change(direct, lab, node):
    def act_as_device_plugin(count):
        status = {part: {"example.com/gpu": count} for part in ("capacity", "allocatable")}
        lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}/status", {"status": status})

    act_as_device_plugin("2")
    before = pid(node)
    with ThreadPoolExecutor() as pool:
        result = pool.submit(
            direct.change, {**NO_POD, "kubelet_max_parallel_image_pulls": 6, "kubelet_verify_timeout": 50}
        )
        wait_for("the restart", lambda: pid(node) != before, interval=1)
        act_as_device_plugin("1")
    assert "got back only 1 of 2 example.com/gpu" in result.result()["error"]


@pytest.mark.lab(needs=[Need.SEVERAL_CPUS])
def test_a_new_cpu_policy_is_refused_until_the_example_hooks_drain_the_node(
    play, direct, lab, node, pod, example_hooks
):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    lab.admin.call("PATCH", f"/api/v1/namespaces/default/pods/{pod('web')}", {"metadata": {"ownerReferences": [owner]}})
    variables = {"kubelet_config_extra_args": {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}}
    assert "needs a drained node, but it runs default/web. Set kubenode_drain" in direct.change(variables)["error"]

    node.write("/opt/admin.pem", (lab.folder / "admin.pem").read_text())
    user = {"client-certificate": "admin.pem", "client-key": "admin.pem"}
    node.write("/opt/admin.conf", json.dumps(kubeconfig({}, user)))
    more = {"kubelet_verify_kubeconfig": "/opt/admin.conf", "kubelet_verify_pod": True}
    outcome = play({**ONE_BY_ONE, **variables, **example_hooks, **more})
    assert (outcome.code, "DNS. Not checked: nothing." in outcome.output) == (0, True)
    assert '"policyName":"static"' in node.run("cat /var/lib/kubelet/cpu_manager_state")
    assert (lab.admin.pod("web"), lab.admin.node(node.name)["spec"].get("unschedulable")) == (None, None)


def test_a_device_in_a_resource_slice_that_does_not_come_back_fails_the_change(direct, lab, node):
    slices = "/apis/resource.k8s.io/v1/resourceslices"
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.example.com", "nodeName": node.name, "pool": pool, "devices": [{"name": "gpu-0"}]}
    lab.admin.call("POST", slices, {"metadata": {"name": "gpus"}, "spec": spec})
    before = pid(node)
    with ThreadPoolExecutor() as threads:
        result = threads.submit(direct.fail, {**NO_POD, "kubelet_pod_pids_limit": 4096, "kubelet_verify_timeout": 25})
        wait_for("the restart", lambda: pid(node) != before, interval=0.5)
        lab.admin.call("DELETE", f"{slices}/gpus")
    assert "got back only 0 of 1 gpu.example.com/devices in ResourceSlices" in result.result()
