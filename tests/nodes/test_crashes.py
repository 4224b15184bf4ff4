"""The change here passes our checks and stops the kubelet, so only undoing it can leave a healthy node."""

import os

import pytest

from lab.demo import NO_POD, STOPS_THE_KUBELET
from lab.support import wait_for

GOOD = {**NO_POD, "kubelet_max_parallel_image_pulls": 3, "kubelet_fail_swap_on": False, "swap_size": "16M"}
BAD = {**GOOD, "kubelet_config_extra_args": STOPS_THE_KUBELET}
STEPS = 8
# Each case takes long under emulation, so only `make matrix` takes every step. These are where the most is half done.
KILLS, CUTS = (range(STEPS), range(STEPS + 1)) if os.environ.get("KUBENODE_THOROUGH") else ([4], [7])


def assert_as_before(lab, node, pristine):
    node.wait_for_kubelet()
    assert node.configz() == pristine["config"]
    # Empty folders and the note on the running kubelet may stay.
    assert [
        line for line in node.files() if "kubenode" in line and not line.endswith("755 ") and "started.json" not in line
    ] == []
    wait_for("a Ready Node", lambda: lab.admin.is_schedulable(node.name))
    assert (node.history()[-1]["outcome"], node.history()[-1]["error"]) == ("undone", "The change was cut short.")


@pytest.fixture(scope="module")
def pristine(direct, node):
    assert len(direct.change(BAD, "check")["steps"]) == STEPS
    return {"config": node.configz(), "files": node.files()}


@pytest.mark.parametrize("step", KILLS)
def test_a_process_that_is_killed_is_undone_with_no_reboot(direct, lab, node, pristine, step):
    node.run(f"{direct.command(BAD, 'kill', step)}; test $? = 137")
    wait_for("the undoing", lambda: "kubenode-undo" not in node.run("flock /run/kubenode.lock ls /etc/systemd/system"))
    assert_as_before(lab, node, pristine)


@pytest.mark.parametrize("step", CUTS)
def test_after_a_power_cut_the_node_boots_with_the_old_config(direct, lab, node, pristine, step):
    # Only after a restart that was verified is there a moment after the last step.
    node.reboot(f"sync; systemd-run --quiet {direct.command(GOOD if step == STEPS else BAD, 'power', step)}")
    assert_as_before(lab, node, pristine)
    assert "command failed" not in node.run("journalctl --boot --unit=kubelet --output=cat")


@pytest.mark.usefixtures("pristine")
def test_the_next_run_converges_although_the_controller_dies_at_every_step(direct, node):
    assert direct.change(GOOD, "hang-up")["restarts"]
    assert node.configz()["maxParallelImagePulls"] == 3
    assert direct.change(GOOD)["changed"] is False


def test_an_undo_on_a_full_disk_keeps_its_way_back_until_the_next_run(direct, node):
    folder = "/etc/kubenode/kubelet.conf.d"
    node.run(
        f"cp -a {folder} /run/kept; mount -t tmpfs -o size=64k,mode=755 tmpfs /etc/kubenode; cp -a /run/kept {folder}"
    )
    step = direct.change(BAD, "check")["steps"].index("kubelet.service")
    error = direct.change({**BAD, "kubelet_verify_timeout": 20}, "full-disk", step)["error"]
    assert ("No space left on device" in error, "The way back stays in /var/lib/kubenode/undo" in error) == (
        True,
        True,
    ), error
    assert "still cannot be undone" in direct.change(GOOD)["error"]
    assert node.history()[-1]["outcome"] == "undo failed"
    node.run("rm /etc/kubenode/filler")
    assert "error" not in direct.change(GOOD)
    node.wait_for_kubelet()
    assert (node.configz()["topologyManagerPolicy"], node.history()[-1]["outcome"]) == ("none", "undone")
    assert "undo" not in node.run("ls /etc/systemd/system /var/lib/kubenode; umount /etc/kubenode")


@pytest.mark.thorough
def test_a_power_cut_in_a_resize_brings_back_the_old_swap_and_settings(direct, node):
    before, config = node.files(), node.configz()
    wanted = {**BAD, "swap_size": "32M", "kubelet_max_parallel_image_pulls": 4}
    step = direct.change(wanted, "check")["steps"].index("kubelet.service")
    node.reboot(f"sync; systemd-run --quiet {direct.command(wanted, 'power', step)}")
    assert [line for line in {*node.files()} ^ {*before} if "started.json" not in line] == []
    assert node.configz() == config


def test_a_power_cut_leaves_no_test_pod(direct, lab, node):
    folder = "/etc/kubernetes/manifests"
    wanted = {**GOOD, "kubelet_max_parallel_image_pulls": 4, "kubelet_verify_pod": True}
    node.write("/opt/cut", f"until ls {folder}/*canary*; do sleep 0.2; done; sync; echo b > /proc/sysrq-trigger")
    node.reboot(f"systemd-run --quiet sh /opt/cut; systemd-run --quiet {direct.command(wanted)}")
    assert (node.run(f"ls -A {folder}"), node.configz()["maxParallelImagePulls"]) == ("", 3)
    wait_for("its mirror to go", lambda: not lab.admin.call("GET", "/api/v1/pods")["items"], interval=1)


def test_absent_clears_what_the_crashes_left(direct, node, pristine):
    direct.change({**NO_POD, "kubelet_state": "absent", "swap_state": "absent"})
    assert (node.files(), "kubenode" in node.run("ls /var/lib")) == (pristine["files"], False)
