"""`site` before and after each step of the real kubeadm, in a cluster whose CA is an intermediate."""

import pytest

from lab.kubeadm import Kubeadm
from lab.main_job import MAIN_JOB
from lab.support import wait_for

JOB = {**MAIN_JOB, "swap_size": "16M"}


@pytest.fixture
def kubeadm(lab, node):
    return Kubeadm(lab, node)


def assert_settled(play, lab, node):
    config = node.configz()
    assert (config["maxParallelImagePulls"], config["serializeImagePulls"]) == (5, False)
    assert config["memorySwap"] == {"swapBehavior": "LimitedSwap"}
    wait_for("the label", lambda: lab.admin.labels(node.name).get("example.com/rack") == "r12")
    outcome = play(JOB)
    assert (outcome.code, outcome.changed) == (0, 0), outcome


def test_a_node_is_vetted_and_prepared_before_it_joins_and_joins_with_the_settings(kubeadm, direct, play, lab, node):
    kubeadm.reset()
    error = direct.fail({"kubelet_config_extra_args": {"imageGCHighThresholdPercent": 65}})
    assert "must be less than imageGCHighThresholdPercent" in error
    outcome = play(JOB).succeeded()
    assert "has not joined a cluster" in outcome.said
    assert "cannot vet" not in outcome.output
    assert node.run("systemctl show --value --property=ActiveState kubelet") == "inactive\n"
    kubeadm.join()
    assert_settled(play, lab, node)

    absent = dict.fromkeys(("kubelet_state", "swap_state", "nfd_worker_state"), "absent")
    outcome = play({**absent, "feature_files_purge": True}).succeeded()
    assert "Not checked: /configz." in outcome.output, "The credentials that kubeadm got are enough for the proof."


@pytest.mark.ci
@pytest.mark.lab(after="the main job")
def test_a_reset_a_join_and_an_upgrade_keep_the_settings(kubeadm, play, lab, node):
    kubeadm.reset()
    play(JOB).succeeded()
    kubeadm.join()
    kubeadm.upgrade({"serializeImagePulls": True, "failSwapOn": True, "maxPods": 99})
    assert node.configz()["maxPods"] == 99
    assert_settled(play, lab, node)
