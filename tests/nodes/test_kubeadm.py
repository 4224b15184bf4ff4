"""These run in order, in a cluster whose CA is an intermediate. `site` runs before and after each step of kubeadm."""

import pytest

from lab.demo import MAIN_JOB
from lab.kubeadm import Kubeadm
from lab.support import wait_for

JOB = {**MAIN_JOB, "swap_size": "16M"}


@pytest.fixture(scope="module")
def kubeadm(lab, node):
    return Kubeadm(lab, node)


def assert_settled(play, lab, node):
    config = node.configz()
    assert (config["maxParallelImagePulls"], config["serializeImagePulls"]) == (5, False)
    assert config["memorySwap"] == {"swapBehavior": "LimitedSwap"}
    wait_for("the label", lambda: lab.admin.labels(node.name).get("example.com/rack") == "r12")
    outcome = play(JOB)
    assert (outcome.code, outcome.changed) == (0, 0), outcome


def test_a_node_that_has_not_joined_is_vetted_and_prepared(kubeadm, direct, play, node):
    kubeadm.reset()
    error = direct.change({"kubelet_config_extra_args": {"imageGCHighThresholdPercent": 65}})["error"]
    assert "must be less than imageGCHighThresholdPercent" in error
    outcome = play(JOB)
    assert (outcome.code, "has not joined a cluster" in " ".join(outcome.output.split())) == (0, True), outcome
    assert "cannot vet" not in outcome.output
    assert node.run("systemctl show --value --property=ActiveState kubelet") == "inactive\n"


def test_it_joins_with_the_settings(kubeadm, play, lab, node):
    kubeadm.join()
    assert_settled(play, lab, node)


def test_an_upgrade_keeps_them(kubeadm, play, lab, node):
    kubeadm.upgrade({"serializeImagePulls": True, "failSwapOn": True, "maxPods": 99})
    assert node.configz()["maxPods"] == 99
    assert_settled(play, lab, node)


@pytest.mark.thorough
def test_after_a_reset_it_joins_again(kubeadm, play, lab, node):
    kubeadm.reset()
    assert play(JOB).code == 0
    kubeadm.join()
    assert_settled(play, lab, node)


def test_a_restart_is_verified_with_the_credentials_that_kubeadm_got(play):
    absent = dict.fromkeys(("kubelet_state", "swap_state", "nfd_worker_state"), "absent")
    outcome = play({**absent, "feature_files_purge": True})
    assert (outcome.code, "Not checked: /configz." in outcome.output) == (0, True), outcome
