"""Nodes that were not well before the run."""

import pytest

from lab.main_job import NO_POD, STOPS_THE_KUBELET
from lab.support import wait_for

DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
CHECKPOINT = "/var/lib/kubelet/cpu_manager_state"


def pulls(count, **more):
    return {"kubelet_max_parallel_image_pulls": count, **more}


def crash(node, cause):
    node.run(f"systemctl stop kubelet; {cause}; systemctl start kubelet")
    wait_for("the crash", lambda: "auto-restart" in node.run("systemctl show --property=SubState kubelet"), interval=1)


@pytest.mark.ci
def test_a_corrected_value_mends_a_kubelet_that_crash_loops(direct, node):
    assert direct.change(pulls(1))["restarts"] is False
    crash(node, f"echo 'maxPods: -1' >> {DROP_IN}")
    result = direct.change(pulls(1, kubelet_config_extra_args={"maxPods": 90}))
    assert "a new pod, its own network, the Service address, DNS." in str(result), result
    assert node.configz()["maxPods"] == 90


def test_a_value_that_does_not_mend_it_fails_with_the_kubelets_reason(direct, node):
    direct.keep(pulls(1))
    crash(node, f"echo 'maxPods: -1' >> {DROP_IN}")
    error = direct.change({"kubelet_config_extra_args": STOPS_THE_KUBELET})["error"]
    assert "It was down before the change too. It said: " in error
    assert "no-such-option" in error


def test_absent_mends_a_kubelet_that_a_stale_checkpoint_stops(direct, lab, node):
    direct.keep(pulls(1))
    crash(node, f"sed -i s/none/static/ {CHECKPOINT}")
    result = direct.change({"kubelet_state": "absent"})
    assert f"{CHECKPOINT} will be removed" in " ".join(result["warnings"])
    lab.assert_serves(node)


def test_a_kubelet_that_is_down_is_mended_while_the_api_server_cannot_be_reached(direct, node):
    """So it is on the only control plane, whose API server is a pod of that kubelet."""
    direct.keep(pulls(1))
    crash(node, f"echo 'maxPods: -1' >> {DROP_IN}; sed -i s/:6443/:6444/ /etc/kubernetes/kubelet.conf")
    (line,) = direct.keep({**NO_POD, "kubelet_state": "absent"})["proven"]
    assert "the API server (did not work before the change either)" in line
    assert node.run("systemctl is-active kubelet") == "active\n"
