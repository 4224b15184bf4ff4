"""A transaction that is cut short at its steps. BAD stops the kubelet, so only an undo can leave a healthy node.

tests/unit/test_crash_points.py does so at every write, on folders.
"""

import pytest

from lab.main_job import NO_POD, STOPS_THE_KUBELET
from lab.node import HISTORY
from lab.support import wait_for
from lab.systems import Need

GOOD = {**NO_POD, "kubelet_max_parallel_image_pulls": 3, "kubelet_fail_swap_on": False, "swap_size": "16M"}
BAD = {**GOOD, "kubelet_config_extra_args": STOPS_THE_KUBELET}
RESTART = "kubelet.service"
pytestmark = pytest.mark.lab(system="debian12")


def commands(direct, fault):
    """Yield the command of a change with this fault before each of its steps, and after the last."""
    steps = direct.change(GOOD, "check")["steps"]
    for step in range(len(steps) + 1):
        # The steps after the restart are reached only if it works.
        yield direct.command(GOOD if step > steps.index(RESTART) else BAD, fault, step)


def assert_undone(lab, node, config):
    node.wait_for_kubelet()
    assert node.configz() == config
    # Empty folders and the note on the running kubelet may stay.
    ours = [line for line in node.files() if "kubenode" in line]
    assert [line for line in ours if not line.endswith("755 ") and "started.json" not in line] == []
    wait_for("a Ready Node", lambda: lab.admin.is_schedulable(node.name))
    assert node.history()[-1]["outcome"] == "undone"
    assert node.history()[-1]["error"] == "The change was cut short."


def assert_a_kill_is_undone(lab, node, command):
    config = node.configz()
    node.run(f"{command}; test $? = 137")
    node.wait_for_undo()
    wait_for("the restart", lambda: not node.run("systemctl list-jobs --no-legend"), interval=1)
    assert_undone(lab, node, config)


@pytest.mark.ci
def test_a_process_that_is_killed_after_the_restart_is_undone_with_no_reboot(direct, lab, node):
    step = direct.change(GOOD, "check")["steps"].index(RESTART) + 1
    assert_a_kill_is_undone(lab, node, direct.command(GOOD, "kill", step))


@pytest.mark.long
def test_and_so_is_one_that_is_killed_at_any_step(direct, lab, node):
    for command in commands(direct, "kill"):
        node.run(f"rm -f {HISTORY}")
        assert_a_kill_is_undone(lab, node, command)


@pytest.mark.long
def test_after_a_power_cut_at_any_step_the_node_boots_with_the_old_config(direct, lab, node):
    config = node.configz()
    for command in commands(direct, "power"):
        node.reboot(f"rm -f {HISTORY}; sync; systemd-run --quiet {command}")
        assert_undone(lab, node, config)
        assert "command failed" not in node.run("journalctl --boot --unit=kubelet --output=cat")


@pytest.mark.lab(system="debian13", needs=[Need.DEBIANS_KERNEL])
def test_the_next_run_ends_a_test_pod_that_a_kill_has_left_with_no_undo(direct, node):
    """The proof of a one-way sysctl comes after the change is kept."""
    key, manifest = "kernel.kexec_load_disabled", "/etc/kubernetes/manifests/kubenode-canary.json"
    command = direct.command({"node_tuning_sysctls": {key: 1}})
    is_in_that_proof = f"test $(sysctl -n {key}) = 1 && test -e {manifest}"
    node.run(f"{command} >&2 & until {is_in_that_proof}; do kill -0 $! || exit; sleep 0.02; done; kill -KILL $!")
    list_its_processes = "grep -ls KUBENODE_CANARY /proc/[0-9]*/environ; true"
    wait_for("the test pod", lambda: node.run(list_its_processes))
    assert manifest in str(direct.keep({})["changes"])
    wait_for("the test pod to end", lambda: not node.run(list_its_processes))


def test_a_change_is_finished_although_the_controller_dies_at_every_step(direct, node):
    assert direct.change(GOOD, "hang-up")["restarts"]
    assert node.configz()["maxParallelImagePulls"] == 3
    assert direct.keep(GOOD)["changed"] is False


@pytest.mark.ci
def test_a_reboot_is_refused_under_an_inhibitor_and_waits_until_a_slow_node_has_answered(direct, node):
    boot, variables = node.boot_id(), {**NO_POD, "kubenode_reboot_all": True}
    node.run("systemd-run --unit=firmware-update systemd-inhibit --what=shutdown sleep 999")
    wait_for("the inhibitor", lambda: "sleep 999" in node.run("systemd-inhibit --list"))
    assert "A program blocks its shutdown" in direct.fail(variables, "check")
    node.run("systemctl stop firmware-update")
    assert direct.change(variables, "slow")["ends_boot"] == boot.strip()
    node.wait_for_boot_after(boot)


def test_an_undo_on_a_full_disk_keeps_its_script_until_the_next_run(direct, node):
    direct.keep(GOOD)
    folder = "/etc/kubenode/kubelet.conf.d"
    node.run(f"cp -a {folder} /run/kept; mount -t tmpfs -o size=64k,mode=755 tmpfs /etc/kubenode")
    node.run(f"cp -a /run/kept {folder}")
    step = direct.change(BAD, "check")["steps"].index("kubelet.service")
    error = direct.fail({**BAD, "kubelet_verify_timeout": 20}, "full-disk", step)
    assert "No space left on device" in error
    assert "The undo script stays in /var/lib/kubenode/undo" in error
    assert "still cannot be undone" in direct.fail(GOOD)
    assert node.history()[-1]["outcome"] == "undo failed"
    node.run("rm /etc/kubenode/filler")
    direct.keep(GOOD)
    node.wait_for_kubelet()
    assert node.configz()["topologyManagerPolicy"] == "none"
    assert node.history()[-1]["outcome"] == "undone"
    assert "undo" not in node.run("ls /etc/systemd/system /var/lib/kubenode")
