"""Taking a setting away is live before the proof, so a run can mend a node that an earlier one has harmed."""

import pytest

from lab.cluster import inventory
from lab.main_job import NO_POD
from lab.support import wait_for
from plugins.module_utils.host.units import HEADER

FILE = "/etc/modprobe.d/zz-kubenode.conf"
PATTERN = "net.ipv4.conf.veth*.accept_local"


def block_as_release_0_3_did(node, name):
    node.write(FILE, f"{HEADER}\nblacklist {name}\ninstall {name} /bin/false\n")


def is_loaded(node, name):
    return f"\n{name} " in "\n" + node.run("cat /proc/modules")


def assert_nothing_is_covered(node):
    assert "kubenode" not in node.run("cat /proc/self/mountinfo; ls -d /run/*cover*; true")


@pytest.mark.parametrize("name", [pytest.param("veth", marks=pytest.mark.ci), "overlay"])
def test_a_block_that_has_stopped_all_pods_since_a_boot_is_taken_out(direct, lab, node, name):
    block_as_release_0_3_did(node, name)
    boot = node.boot_id()
    node.run("systemctl reboot --no-block; true")
    wait_for("the boot", lambda: node.boot_id() not in (None, boot), interval=1)
    node.run("systemctl is-system-running --wait; true")
    assert not is_loaded(node, name)
    answer = direct.keep({"kubelet_config_extra_args": {"maxPods": 90}})
    assert "a new pod, its own network" in answer["proven"][0].partition("Not checked")[0]
    assert_nothing_is_covered(node)
    lab.assert_serves(node)


def test_overlay_is_not_blocked_before_the_node_joins(direct, node):
    node.run("systemctl stop kubelet containerd; rm /etc/kubernetes/kubelet.conf /etc/modules-load.d/lab.conf")
    assert "the container runtime needs it" in direct.fail({"node_tuning_blocked_modules": ["overlay"]})


@pytest.mark.ci
def test_unblocking_loads_a_module_that_we_had_unloaded_unless_the_change_is_cut_short(direct, node):
    node.run("modprobe algif_aead")
    direct.keep({**NO_POD, "node_tuning_blocked_modules": ["algif_aead"]})
    blocked = node.files()
    before_the_proof = direct.change(NO_POD, "check")["steps"].index("PROOF")
    node.run(f"{direct.command(NO_POD, 'kill', before_the_proof)}; true")
    wait_for("the undo", lambda: "undo" not in node.run("ls /var/lib/kubenode"), interval=0.5)
    assert node.history()[-1]["outcome"] == "undone"
    assert node.files() == blocked
    assert not is_loaded(node, "algif_aead")
    assert_nothing_is_covered(node)

    direct.keep(NO_POD)
    assert is_loaded(node, "algif_aead")
    assert_nothing_is_covered(node)


def test_a_block_of_a_module_that_we_had_loaded_is_rolled_back(ansible, play, node):
    quiet = {**NO_POD, "nfd_worker_state": "absent"}
    play({**quiet, "node_tuning_modules": ["algif_aead"]}).succeeded()
    play({**quiet, "node_tuning_blocked_modules": ["algif_aead"]}).succeeded()
    assert not is_loaded(node, "algif_aead")
    ansible.run("kubenode.provision.rollback", inventory([node], quiet)).succeeded()
    assert is_loaded(node, "algif_aead")


def test_an_idle_module_loses_an_option_that_only_a_load_can_set(direct, node):
    bits = "cat /sys/module/ip_vs/parameters/conn_tab_bits"
    direct.keep(
        {**NO_POD, "node_tuning_modules": ["ip_vs"], "node_tuning_module_options": {"ip_vs": "conn_tab_bits=13"}}
    )
    assert node.run(bits) == "13\n"
    direct.keep({**NO_POD, "node_tuning_modules": ["ip_vs"]})
    assert node.run(bits) == "12\n"


def test_the_test_pod_does_not_get_a_pattern_that_is_taken_away(direct, node):
    direct.keep({**NO_POD, "node_tuning_sysctls": {PATTERN: 1}})
    note = "cat /etc/sysctl.d/zz-kubenode-* /etc/kubernetes/manifests/*canary* > /run/seen && cp /run/seen /run/last"
    node.run(f"systemd-run --quiet sh -c 'while sleep 0.2; do {note}; done'")
    direct.keep({})
    assert "canary" in node.run("cat /run/last")
    assert "accept_local" not in node.run("cat /run/last")
    assert_nothing_is_covered(node)
