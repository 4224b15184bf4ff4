"""Nodes that were not well before the run."""

import json

import pytest

from lab.demo import STOPS_THE_KUBELET
from lab.image import POD_IMAGE
from lab.support import wait_for

DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
CHECKPOINT = "/var/lib/kubelet/cpu_manager_state"
CTR = "ctr --namespace k8s.io images"


def pulls(count, **more):
    return {"kubelet_max_parallel_image_pulls": count, **more}


def crash(node, cause):
    node.run(f"systemctl stop kubelet; {cause}; systemctl start kubelet")
    wait_for("the crash", lambda: "auto-restart" in node.run("systemctl show --property=SubState kubelet"), interval=1)


def test_a_corrected_value_mends_a_kubelet_that_crash_loops(direct, node):
    assert direct.change(pulls(1))["restarts"] is False
    crash(node, f"echo 'maxPods: -1' >> {DROP_IN}")
    result = direct.change(pulls(1, kubelet_config_extra_args={"maxPods": 90}))
    assert "a new pod on the host's network" in str(result), result
    assert node.configz()["maxPods"] == 90


@pytest.mark.thorough
def test_a_value_that_does_not_mend_it_fails_with_the_kubelets_reason(direct, node):
    crash(node, f"sed -i 's/maxPods: 90/maxPods: -1/' {DROP_IN}")
    error = direct.change({"kubelet_config_extra_args": STOPS_THE_KUBELET})["error"]
    assert "It was down before the change too. It said: " in error
    assert "no-such-option" in error


@pytest.mark.thorough
def test_absent_mends_a_kubelet_that_a_stale_checkpoint_stops(direct, node, assert_serves):
    crash(node, f"sed -i s/none/static/ {CHECKPOINT}")
    result = direct.change({"kubelet_state": "absent"})
    assert f"{CHECKPOINT} will be removed" in " ".join(result["warnings"])
    assert_serves()


@pytest.mark.thorough
def test_a_node_that_started_no_pod_before_is_not_blamed_on_the_change(direct, node):
    node.run(f"{CTR} tag {POD_IMAGE} kept.invalid/busybox:1; {CTR} remove {POD_IMAGE}")
    result = direct.change(pulls(2))
    node.run(f"{CTR} tag kept.invalid/busybox:1 {POD_IMAGE}")
    assert "starts no new pod, before the change or after it" in " ".join(result["warnings"])
    assert "Not checked: a new pod (none started before the change either)" in json.dumps(result)


@pytest.mark.thorough
def test_the_test_pod_evicts_nothing_from_a_node_that_is_almost_full(direct, lab, start_pod):
    start_pod()
    result = direct.change({"kubelet_config_extra_args": {"maxPods": 2}})
    assert "Not checked: a new pod (the node is almost full)" in json.dumps(result)
    assert [pod["status"]["phase"] for pod in lab.admin.call("GET", "/api/v1/pods")["items"]] == ["Running"]
