"""A change goes ahead on a node that cannot prove all of it, and the output says what was not proven."""

import pytest

from lab.cluster import inventory
from lab.collection import SITE, Ansible
from lab.container_images import POD_IMAGE
from lab.example_part import VARIABLES, with_example_part
from lab.main_job import NO_POD
from lab.parts import CASES
from lab.services import DNS_ENDPOINTS
from lab.support import wait_for

CRI = "io.containerd.grpc.v1.cri"
KEY = "net.core.somaxconn"
CHANGE = {"node_tuning_sysctls": {KEY: 8192}}
OF_A_POD = "a new pod, its own network, the Service address, DNS"


def proven(direct, node, variables=CHANGE):
    return line_of(direct.keep(variables), node)


def line_of(answer, node):
    """Return what the answer says was checked, once the node is seen to have the change and no test pod."""
    (line,) = answer["proven"]
    assert node.sysctls(KEY) == {KEY: "8192"}
    assert KEY in node.run("cat /etc/sysctl.d/zz-kubenode-*")
    assert "canary" not in node.run("ls /etc/kubernetes/manifests")
    return line


def test_with_no_network_plugin_a_pod_on_the_hosts_network_is_tried(direct, lab, node):
    node.run("rm /etc/cni/net.d/*; systemctl restart containerd")
    wait_for("the node not to be Ready", lambda: not lab.admin.is_schedulable(node.name), interval=1)
    assert proven(direct, node).endswith(
        "a new pod. Not checked: its own network (did not work before the change either); "
        "the Service address, DNS (no pod with its own network started)."
    )


@pytest.mark.ci
def test_dns_that_was_down_before_is_not_blamed_on_the_change(direct, lab, node):
    lab.admin.delete(DNS_ENDPOINTS)
    answer = direct.keep(CHANGE)
    assert line_of(answer, node).endswith(
        "the Service address. Not checked: DNS (did not work before the change either)."
    )
    (warning,) = answer["warnings"]
    assert "The Node is Ready, but DNS could not be proven" in warning


@pytest.mark.ci
def test_a_cluster_that_keeps_the_test_pods_objects_gets_a_warning_and_the_change(direct, lab, node):
    group, named = "/apis/admissionregistration.k8s.io/v1", {"metadata": {"name": "keep-pods"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]}
    refusal = {"expression": "false", "message": "Pods are for ever"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}
    lab.admin.call("POST", f"{group}/validatingadmissionpolicies", {**named, "spec": policy})
    binding = {"policyName": "keep-pods", "validationActions": ["Deny"]}
    lab.admin.call("POST", f"{group}/validatingadmissionpolicybindings", {**named, "spec": binding})
    answer = direct.keep(CHANGE)
    assert line_of(answer, node).endswith(f"{OF_A_POD}. Not checked: nothing.")
    (warning,) = answer["warnings"]
    assert "kube-system/kubenode-canary-*" in warning
    assert "Pods are for ever" in warning


def test_a_containerd_that_stops_answering_over_the_cri_is_found_with_no_test_pod(direct, lab, node):
    error = direct.fail({**NO_POD, "node_runtime_config": {"disabled_plugins": [CRI]}}, "unchecked")
    assert "unknown service runtime.v1" in error
    assert error.endswith("The change was undone.")
    lab.assert_serves(node)


def test_a_node_that_has_not_joined_and_whose_cri_is_off_still_gets_its_change(direct, node):
    node.run("systemctl stop kubelet; rm /etc/kubernetes/kubelet.conf")
    node.run(f"""sed -i 's/^disabled_plugins.*/disabled_plugins = ["{CRI}"]/' /etc/containerd/config.toml""")
    node.run("systemctl restart containerd")
    (line,) = direct.keep(CASES["node_runtime"].change)["proven"]
    assert "Not checked: a pull, the CRI (did not work before the change either)" in line
    assert "the handler other, the handler runc (no sandbox started before the change)" in line


def test_a_node_that_started_no_pod_before_is_not_blamed_on_the_change(direct, node):
    node.run(f"ctr --namespace k8s.io images remove {POD_IMAGE}")
    answer = direct.keep(CHANGE)
    assert "starts no new pod, before the change or after it" in " ".join(answer["warnings"])
    assert "a new pod, its own network (did not work before the change either)" in answer["proven"][0]


def test_a_run_that_mends_the_pause_image_is_proven_with_the_new_one(direct, node):
    node.run(f"ctr --namespace k8s.io images tag {POD_IMAGE} lab.invalid/pause:2")
    node.run(f"ctr --namespace k8s.io images remove {POD_IMAGE}; systemctl restart containerd")
    answer = direct.keep({"node_runtime_config": {"plugins": {CRI: {"sandbox_image": "lab.invalid/pause:2"}}}})
    assert answer["proven"][0].endswith(f"{OF_A_POD}. Not checked: nothing.")


def test_the_test_pod_evicts_nothing_from_a_node_that_is_almost_full(direct, lab, node):
    lab.admin.start_pod("resident")
    line = proven(direct, node, {**CHANGE, "kubelet_config_extra_args": {"maxPods": 2}})
    assert f"{OF_A_POD} (the node is almost full)" in line
    assert lab.admin.pod("resident")["status"]["phase"] == "Running"


def test_a_node_that_has_not_joined_gets_the_checks_of_the_host(direct, node):
    node.run("systemctl stop kubelet; rm /etc/kubernetes/kubelet.conf")
    assert (
        proven(direct, node)
        == f"Checked: a new connection, the CRI. Not checked: {OF_A_POD} (the node has not joined)."
    )


def test_the_user_can_turn_the_pod_off(direct, node):
    assert proven(direct, node, {**CHANGE, **NO_POD}) == (
        "Checked: a new connection, the API server, /healthz, the CRI. "
        f"Not checked: {OF_A_POD} (kubelet_verify_pod is false)."
    )


def test_the_part_that_the_architecture_page_adds_gets_proof_and_undo(installed, tmp_path, lab, node):
    ansible = Ansible(with_example_part(installed, tmp_path / "collections"), tmp_path)
    before = node.files()
    harmful = {**VARIABLES, "pod_limits_processes": 1}
    outcome = ansible.run(SITE, inventory([node], harmful), "--tags", "pod_limits").failed()
    assert "cannot start a new pod" in outcome.output
    assert "The change was undone." in outcome.output
    assert node.files() == before
    outcome = ansible.run(SITE, inventory([node], VARIABLES), "--tags", "pod_limits").succeeded()
    assert OF_A_POD in outcome.output
    assert node.configz()["podPidsLimit"] == VARIABLES["pod_limits_processes"]
    assert node.sysctls("kernel.threads-max") == {"kernel.threads-max": str(VARIABLES["pod_limits_node_processes"])}
