"""A new kernel that breaks its node, with the real GRUB and systemd-boot."""

import contextlib
import json

import pytest

from lab import boot_loader
from lab.collection import MAINTAIN
from lab.gateway import Gateway
from lab.image import node_image
from lab.machines import MEBIBYTES
from lab.main_job import NO_POD
from lab.packages import Repository
from lab.qemu import Qemu
from lab.stand_ins import StandIns
from lab.systems import Need
from nodes.test_boot import INSTALL_SYSTEMD_BOOT

PANIC = "truncate --size=0 /boot/initrd.img-6.1.*"
WITHOUT_MODULE = "find /lib/modules/6.1.* -name '{}.ko*' -delete"
UPGRADE = [{"ansible.builtin.command": "sh -c 'apt-get update && apt-get --yes dist-upgrade'"}]
pytestmark = [pytest.mark.long, pytest.mark.lab(needs=[Need.BOOT_LOADER], after="update-grub")]


def assert_comes_back(ansible, lab, node, tasks, says, **more):
    """Run the tasks on the node and on a stand-in after it, and check that the node works on its old kernel."""
    (ansible.folder / "tasks.yml").write_text(json.dumps(tasks))
    second, old = StandIns(ansible, "second"), node.run("uname -r")
    hosts = json.loads(second.inventory({"kubenode_tasks": str(ansible.folder / "tasks.yml"), **more}))
    own = hosts["all"]["children"]["every"]
    own["hosts"] = {node.name: node.host_variables(), **own["hosts"]}
    said = ansible.run(MAINTAIN, json.dumps(hosts)).failed().said
    for words in (says, f"It is back on the kernel {old.strip()}", "It has passed the proof there."):
        assert words in said, said
    assert "Not changed, because the rollout stopped: second" in said
    assert not second["second"].at("/var/lib/kubenode").exists()
    assert node.run("uname -r") == old
    assert not lab.admin.is_cordoned(node.name)
    return old


@pytest.mark.ci
@pytest.mark.lab(containerd="2.1", needs=[Need.BOOT_LOADER, Need.HUGE_PAGES])
def test_a_panic_with_grub(ansible, lab, node):
    Repository(node).offer_kernel(PANIC)
    assert_comes_back(ansible, lab, node, UPGRADE, "No run confirmed the trial boot", **NO_POD)
    assert b"Kernel panic" in (lab.folder / f"{node.name}.log").read_bytes()


@pytest.mark.parametrize(
    ("harm", "says"),
    [
        pytest.param(PANIC, "No run confirmed the trial boot", id="a panic"),
        pytest.param(WITHOUT_MODULE.format("virtio_net"), "No run confirmed the trial boot", id="no network"),
        pytest.param(WITHOUT_MODULE.format("veth"), "with its own network", id="no network for pods"),
    ],
)
def test_later_boots_keep_the_old_kernel_and_the_audit_says_why(ansible, audit, lab, node, harm, says):
    Repository(node).offer_kernel(harm)
    old = assert_comes_back(ansible, lab, node, UPGRADE, says, kubenode_reboot_timeout=240)
    node.run("update-grub")
    node.reboot()
    assert node.run("uname -r") == old
    lab.assert_serves(node)
    assert [says in each["problem"] for each in audit({})["findings"] if each["kind"] == "kernel"] == [True]


@pytest.mark.lab(system="debian13-uefi", after=None)
def test_a_panic_with_systemd_boot(ansible, lab, node, system):
    node.run("sh", INSTALL_SYSTEMD_BOOT)
    node.copy(boot_loader.kernel_of("bookworm"), "/opt/kernel.tar")
    # The entries are sorted by their version, so the older kernel comes under a newer one.
    installing = """mkdir /lib/modules/7.0; tar -xf /opt/kernel.tar -C /opt boot; echo broken > /opt/initrd
    kernel-install add 7.0 /opt/boot/vmlinuz-* /opt/initrd"""
    boot = node.boot_id()
    with contextlib.ExitStack() as cleanup:
        gateway = Gateway(lab.folder, lab.gateway_pid, cleanup)
        Qemu(node, node_image(system), gateway, system, MEBIBYTES).restart_with_uefi()
        node.wait_for_boot_after(boot)
        tasks = [{"ansible.builtin.shell": installing}]
        old = assert_comes_back(ansible, lab, node, tasks, "No run confirmed the trial boot", **NO_POD)
        node.reboot()
        assert node.run("uname -r") == old
