"""A node that others have set up: taken over, rebooted, and given back as it was."""

import pytest

from lab import parts
from lab.main_job import NO_POD, STOPS_THE_KUBELET
from lab.support import wait_for

MOVE_IN = r"""
set -e
echo 'failSwapOn: false' >> /var/lib/kubelet/config.yaml
fallocate -l 48M /swap.img; chmod 600 /swap.img; mkswap -q /swap.img
echo '/swap.img none swap sw 0 0' >> /etc/fstab
echo '/usr/local /usr/local none bind,ro 0 0' >> /etc/fstab
printf '# From a guide\nvm.swappiness=0\nnet.core.somaxconn = 1024\r\nfs.aio-max-nr=70000' > /etc/sysctl.conf
ln -s ../sysctl.conf /etc/sysctl.d/99-sysctl.conf
echo 'net.ipv4.ip_local_reserved_ports = 9000' > /etc/sysctl.d/20-storage.conf
mkdir -p /etc/selinux /srv/config; ln -s /srv/config /etc/kubenode; echo SELINUX=permissive > /etc/selinux/config
echo virtual-guest > /etc/tuned/active_profile; echo manual > /etc/tuned/profile_mode
systemctl daemon-reload; mount /usr/local; systemctl start swap.img.swap; sysctl -q --system
systemctl enable --now tuned; systemctl restart kubelet
ln -sf sudo-rs /usr/bin/sudo; chmod u+s /usr/lib/cargo/bin/sudo
for name in $(ls /usr/lib/cargo/bin/coreutils); do test ! -f /usr/bin/$name || ln -sf coreutils /usr/bin/$name; done
"""
JOB = {
    "swap_size": "64M",
    "swap_others": "disable",
    "kubelet_max_pods": 90,
    "node_tuning_sysctls": {"net.core.somaxconn": "0x2000", "net.ipv4.ip_local_reserved_ports": [6443, 2379]},
    "node_tuning_sysctls__pool": {"net.ipv4.ip_local_reserved_ports": [2380], "net.ipv4.conf.veth*.arp_notify": 1},
    "feature_files": {"rack": {"labels": {"example.com/rack": "r12"}}},
}
SYSCTLS = {"vm.swappiness": "60", "net.core.somaxconn": "8192", "net.ipv4.ip_local_reserved_ports": "2379-2380,6443"}
SWAP_FILE = "/var/lib/kubenode/swapfile.64M"
RELABEL = f"import os; os.setxattr('{SWAP_FILE}', 'security.selinux', b'system_u:object_r:var_lib_t:s0')"
SHOW_LABEL = f"import os; print(os.getxattr('{SWAP_FILE}', 'security.selinux'))"


def wait_for_tuned(node, times):
    wait_for("tuned", lambda: node.run("grep -c 'static tuning from' /var/log/tuned/tuned.log; true") == f"{times}\n")


def assert_in_effect(lab, node):
    assert node.run("swapon --show=NAME --noheadings").split() == [SWAP_FILE]
    assert node.sysctls(*SYSCTLS, "fs.aio-max-nr") == {**SYSCTLS, "fs.aio-max-nr": "70000"}
    assert node.configz()["maxPods"] == 90
    lab.admin.start_pod("later")
    wait_for(
        "the pod's interface", lambda: set(node.run("cat /proc/sys/net/ipv4/conf/veth*/arp_notify").split()) == {"1"}
    )
    lab.admin.end_pod("later")
    lab.wait_for_labels(node, {"example.com/rack": "r12"})


@pytest.mark.ci
@pytest.mark.long
def test_it_is_taken_over_rebooted_and_given_back(play, audit, direct, lab, node):
    node.run("sh", MOVE_IN)
    wait_for_tuned(node, 1)
    node.wait_for_kubelet()
    assert "sudo-rs" in node.run("sudo --version 2>&1")
    assert node.run("realpath /usr/bin/install") == "/usr/bin/coreutils\n"
    before = parts.state_of(lab, node), node.sysctls(*SYSCTLS)

    assert "other swap: /swap.img. Set swap_others" in direct.fail({"swap_size": "64M"}, "check")
    said = play(JOB).succeeded().said
    assert f"swap: /swap.img → 64M in {SWAP_FILE}" in said
    notes = " ".join(audit(JOB)["nodes"][0]["notes"])
    assert "/etc/sysctl.d/20-storage.conf sets net.ipv4.ip_local_reserved_ports to 9000" in notes
    assert node.run("ls /opt/bin /usr/local/bin").split() == ["/opt/bin:", "kubenode-nfd-worker", "/usr/local/bin:"]

    files = node.files(), node.run("cat /srv/config/*/*")
    error = direct.fail({**JOB, **NO_POD, "kubelet_config_extra_args": STOPS_THE_KUBELET})
    assert error.endswith("The change was undone.")
    assert [line for line in set(files[0]) ^ set(node.files()) if "/var/lib/kubenode/" not in line] == []
    assert node.run("cat /srv/config/*/*") == files[1]

    node.run("python3", RELABEL)
    node.reboot()
    wait_for_tuned(node, 2)
    assert "swapfile_t" in node.run("python3", SHOW_LABEL)
    assert_in_effect(lab, node)
    assert play(JOB).succeeded().changed == 0

    said = play({**parts.everything(lab, "removal"), **NO_POD}).succeeded().said
    assert "vm.swappiness: 60 → 0 (reverted)" in said
    assert (parts.state_of(lab, node), node.sysctls(*SYSCTLS)) == before
    assert node.run("ls -A /srv/config /opt/bin").split() == ["/opt/bin:", "/srv/config:"]
