"""Kernel arguments and reboots, with the real GRUB and systemd-boot."""

import contextlib

import pytest

from lab import boot_loader, late_network
from lab.cluster import inventory
from lab.collection import SITE, THIRD_RELEASE, Ansible, install_commit, kill_controller
from lab.gateway import Gateway
from lab.image import node_image
from lab.machines import MEBIBYTES
from lab.main_job import NO_POD
from lab.parts import REBOOTING_CASES
from lab.qemu import Qemu
from lab.support import LabError, wait_for
from lab.systems import Need

CASE = REBOOTING_CASES["node_boot"]
REBOOT = "kubenode.provision.reboot"
ALLOWED = {"kubenode_reboot": "needed", "nfd_worker_state": "absent"}
QUICK = {**ALLOWED, **NO_POD, "kubenode_reboot_timeout": 150}
OF_THE_KUBELET = {"kubelet_max_parallel_image_pulls": 3}
INSTALL_SYSTEMD_BOOT = """set -e
echo type=uefi | sfdisk --quiet --label gpt /dev/vda; udevadm settle; mkfs.vfat -F 32 /dev/vda1
mkdir /efi; echo '/dev/vda1 /efi vfat umask=0077 0 0' >> /etc/fstab; mount /efi
bootctl install --no-variables --esp-path=/efi
kernel-install add $(uname -r) /boot/vmlinuz-$(uname -r) /boot/initrd.img-$(uname -r)
"""
FRAGMENT = """
import os, socket, time
pipes = []
while int(open("/proc/meminfo").read().split()[7]) > 200_000:
    for _ in range(100):
        pipes.append(os.pipe())
        os.write(pipes[-1][1], bytes(65536))
for place, ends in enumerate(pipes):
    if place % 8:
        list(map(os.close, ends))
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
time.sleep(9999)
"""
STOPPED_BY_AN_ARGUMENT = "[Service]\nExecStartPre=sh -c '! grep -q lab.stop=%N /proc/cmdline'\n"
pytestmark = pytest.mark.lab(needs=[Need.BOOT_LOADER], after="update-grub")


def boot_files(node):
    """Describe all that decides a boot, and what a trial may leave."""
    listing = node.run("find /boot /efi -name '*.cfg*' -o -name '*.conf' 2>/dev/null | sort | xargs md5sum")
    return listing, [line for line in node.files() if "kubelet-started" not in line]


def arguments(node):
    """Return the kernel's arguments, but for a trial's and the two that update-grub adds to the image's own."""
    words = node.run("cat /proc/cmdline").partition(" kubenode.trial=")[0].split()
    return [word for word in words if word != "ro" and not word.startswith("root=")]


def is_on_trial(node):
    return "kubenode.trial=" in node.run("cat /proc/cmdline")


def wait_until_it_has_come_back_by_itself(node, old_arguments):
    def is_back():
        try:
            return "reboot" not in node.run("ls /var/lib/kubenode") and arguments(node) == old_arguments
        except LabError:
            return False

    wait_for("the old arguments", is_back, 600, 5)
    node.wait_for_kubelet()
    assert not is_on_trial(node)
    assert node.history()[-1]["outcome"] == "undone"


def cut_power_in_a_trial(direct, node, variables, step):
    """Cut the power before that step of the transaction which proves a trial boot, and check the way back."""
    variables = {**QUICK, **variables, "kubenode_drain": "never", "kubenode_reboot_timeout": 600}
    old, files = arguments(node), boot_files(node)
    node.wait_for_boot_after(direct.keep(variables)["ends_boot"] + "\n")
    steps = [*direct.change(variables, "check")["steps"], "the end"]
    node.run(f"systemd-run --quiet {direct.command(variables, 'power', steps.index(step))}")
    wait_until_it_has_come_back_by_itself(node, old)
    assert boot_files(node) == files


@pytest.mark.ci
@pytest.mark.long
@pytest.mark.lab(containerd="2.1", needs=[Need.BOOT_LOADER, Need.HUGE_PAGES])
def test_what_the_third_release_set_for_the_kernel_is_taken_over_and_a_trial_removes_it(direct, lab, node, tmp_path):
    """These parts need QEMU. test_upgrade.py takes over the others."""
    variables = {**QUICK, "kubenode_reboot_timeout": 600, "kubenode_drain": "never"}
    of_kernel = {
        "node_boot_kernel_args": ["loglevel=4"],
        "node_tuning_hugepages": {"2Mi": 16},
        "node_tuning_transparent_hugepages": "madvise",
    }
    old, files = arguments(node), boot_files(node)[0]
    released = Ansible(install_commit(tmp_path / "released", THIRD_RELEASE), tmp_path)
    released.run(SITE, inventory([node], {**variables, **of_kernel}), "--tags=node_boot,node_tuning").succeeded()
    assert arguments(node) == [*old, "loglevel=4"]
    assert not direct.keep({**variables, **of_kernel})["changed"]

    node.wait_for_boot_after(direct.keep(variables)["ends_boot"] + "\n")
    assert "the boot and its arguments" in direct.keep(variables)["proven"][0]
    assert arguments(node) == old
    assert boot_files(node)[0] == files
    assert node.sysctls("vm.nr_hugepages") == {"vm.nr_hugepages": "0"}
    lab.assert_serves(node)


def assert_arguments_come_and_last(ansible, play, lab, node, regenerate):
    old = arguments(node)
    assert "Set kubenode_reboot to needed" in play({**ALLOWED, **CASE.change, "kubenode_reboot": None}).failed().said
    output = play({**ALLOWED, **CASE.change, **OF_THE_KUBELET}).succeeded().output
    assert "Node: in service → drained, because the machine reboots" in output
    assert (
        "the boot and its arguments, its Node and devices, a new connection, the API server, the CRI, a new pod"
        in output
    )
    assert output.count("node1 reboots.") == 1
    assert node.configz()["maxParallelImagePulls"] == 3
    assert not lab.admin.is_cordoned(node.name)
    CASE.assert_effect(lab, node)

    node.run(f"{regenerate} && touch /run/reboot-required")
    assert ansible.run(REBOOT, inventory([node], NO_POD)).succeeded().changed == 1
    assert arguments(node) == [*old, *CASE.change["node_boot_kernel_args"]]
    assert not is_on_trial(node)
    CASE.assert_effect(lab, node)
    assert play({**ALLOWED, **CASE.change, **OF_THE_KUBELET}).succeeded().changed == 0


def assert_removal_restores(old, play, lab, node):
    play({**QUICK, **CASE.removal, "kubelet_state": "absent"}).succeeded()
    assert arguments(node) == old
    assert "kubenode" not in node.run("ls /etc /var/lib /etc/systemd/system")
    lab.assert_serves(node)


@pytest.mark.long
def test_arguments_outlast_a_reboot_update_grub_and_a_power_cut_in_the_next_change_and_can_be_removed(
    ansible, play, direct, lab, node
):
    assert "BOOT_IMAGE=/boot/vmlinuz" in node.run("cat /proc/cmdline"), "GRUB says which kernel it has started."
    old, before = arguments(node), boot_files(node)[0]
    assert_arguments_come_and_last(ansible, play, lab, node, "update-grub")
    cut_power_in_a_trial(direct, node, {**CASE.cut_short, **OF_THE_KUBELET}, "PROOF")
    CASE.assert_effect(lab, node)
    assert not direct.keep({**QUICK, **CASE.change, **OF_THE_KUBELET})["changed"]
    assert_removal_restores(old, play, lab, node)
    assert boot_files(node)[0] == before


@pytest.mark.long
@pytest.mark.lab(system="debian13-uefi", after=None)
def test_with_systemd_boot_they_outlast_a_reboot_and_kernel_install_and_can_be_removed(
    ansible, play, lab, node, system
):
    node.run("sh", INSTALL_SYSTEMD_BOOT)
    boot = node.boot_id()
    with contextlib.ExitStack() as cleanup:
        gateway = Gateway(lab.folder, lab.gateway_pid, cleanup)
        Qemu(node, node_image(system), gateway, system, MEBIBYTES).restart_with_uefi()
        node.wait_for_boot_after(boot)
        before = node.run("ls /efi/loader/entries; grep -h ^options /efi/loader/entries/*").split()
        old = arguments(node)
        assert_arguments_come_and_last(ansible, play, lab, node, INSTALL_SYSTEMD_BOOT.splitlines()[-1])
        assert_removal_restores(old, play, lab, node)
        assert node.run("ls /efi/loader/entries; grep -h ^options /efi/loader/entries/*").split() == before


@pytest.mark.parametrize(
    ("variables", "says"),
    [
        pytest.param(CASE.harmful, CASE.says, id="a panic"),
        pytest.param({"node_boot_kernel_args": ["lab.stop=lab-network"]}, CASE.says, id="no network"),
        pytest.param({"node_boot_kernel_args": ["lab.stop=kubelet"]}, "The kubelet", id="no kubelet"),
        pytest.param({"node_boot_kernel_args": ["intel_iomu=on"]}, "not know intel_iomu", id="a slip"),
    ],
)
def test_a_trial_that_fails_ends_on_the_old_arguments_with_the_node_in_service(play, lab, node, variables, says):
    name, _, unit = variables["node_boot_kernel_args"][0].partition("=")
    if name == "lab.stop":
        node.write(f"/etc/systemd/system/{unit}.service.d/harm.conf", STOPPED_BY_AN_ARGUMENT)
        node.run("systemctl daemon-reload")
    old, files = arguments(node), boot_files(node)
    said = play({**QUICK, **variables}).failed().said
    assert says in said
    assert "It is back on its old kernel arguments" in said
    assert arguments(node) == old
    assert boot_files(node) == files
    assert [(each["outcome"], says in each["error"]) for each in node.history()][-1] == ("undone", True)
    lab.assert_serves(node)


def test_a_node_whose_controller_is_killed_comes_back_by_itself(ansible, play, lab, node):
    old, files, boot = arguments(node), boot_files(node), node.boot_id()
    with ansible.start(SITE, inventory([node], {**QUICK, **CASE.change})) as controller:
        assert any("node1 reboots." in line for line in controller.stdout)
        kill_controller(controller)
    node.wait_for_boot_after(boot)
    assert "hugepages=8" in arguments(node)
    wait_until_it_has_come_back_by_itself(node, old)
    assert boot_files(node)[0] == files[0]
    assert "Node: cordoned → uncordoned" in play({**QUICK, "kubelet_state": "absent"}).succeeded().output
    assert boot_files(node) == files
    lab.assert_serves(node)


@pytest.mark.parametrize(
    "step",
    [
        "/etc/default/grub.d/zz-kubenode.cfg",
        "/boot/grub/grub.cfg",
        "/var/lib/kubenode/kernel-arguments.json",
        "the end",
    ],
)
def test_after_a_power_cut_before_this_step_of_a_trial_the_node_ends_on_its_old_arguments(direct, lab, node, step):
    cut_power_in_a_trial(direct, node, CASE.cut_short, step)
    lab.assert_serves(node)


@pytest.mark.parametrize(
    "step", [1, 2, 5, 6, 8], ids=["the script", "the units", "their links", "the timer", "the reboot"]
)
def test_and_so_it_does_after_one_while_the_trial_is_prepared(direct, lab, node, step):
    variables = {**QUICK, **CASE.cut_short, "kubenode_drain": "never", "kubenode_reboot_timeout": 60}
    old, files = arguments(node), boot_files(node)
    node.reboot(f"sync; systemd-run --quiet {direct.command(variables, 'power-in-arming', step)}")
    if step >= 6:
        wait_until_it_has_come_back_by_itself(node, old)
    assert arguments(node) == old
    lab.assert_serves(node)
    direct.keep(QUICK)
    assert boot_files(node) == files


@pytest.mark.lab(system="debian12")
def test_a_node_on_cgroup_v1_reaches_limited_swap_in_one_run(play, lab, node):
    node.run("echo GRUB_CMDLINE_LINUX_DEFAULT=systemd.unified_cgroup_hierarchy=0 >> /etc/default/grub; update-grub")
    node.reboot()
    assert node.run("stat --file-system --format=%T /sys/fs/cgroup") == "tmpfs\n"
    swap = {"swap_size": "64M", "swap_encrypt": False}
    variables = {**ALLOWED, **swap, "node_boot_kernel_args": ["systemd.unified_cgroup_hierarchy=1"]}
    assert "memorySwap.swapBehavior: NoSwap → LimitedSwap" in play(variables).succeeded().output
    assert lab.swap_limit_of_a_new_pod(node) > 0


def test_an_installers_argument_goes_through_a_trial_and_stays_away_after_update_grub(direct, node):
    removing = {"node_boot_removed_kernel_args": ["nowatchdog", "psi"], "kubenode_drain": "never"}
    variables = {**QUICK, **removing, "kubenode_reboot_timeout": 600}
    left = [word for word in arguments(node) if word not in ("nowatchdog", "psi=0")]
    assert len(left) == len(arguments(node)) - 2
    node.wait_for_boot_after(direct.keep(variables)["ends_boot"] + "\n")
    assert "the boot and its arguments" in direct.keep(variables)["proven"][0]
    assert arguments(node) == left
    menu = node.run("update-grub; cat /boot/grub/grub.cfg")
    assert ("nowatchdog" in menu, "psi=" in menu, "preempt=none" in menu) == (False, False, True)
    assert not direct.keep(variables)["changed"]


def test_reboot_takes_a_node_with_a_new_kernel_and_leaves_one_without(ansible, lab, node):
    def reboot():
        return ansible.run(REBOOT, inventory([node], {})).succeeded()

    boot, running = node.boot_id(), node.run("uname -r").strip()
    assert "Nothing to change." in reboot().output
    assert node.boot_id() == boot
    node.copy(boot_loader.kernel_of("bookworm"), "/opt/kernel.tar")
    node.run("tar -xf /opt/kernel.tar --keep-directory-symlink -C /")
    other = node.run("cd /lib/modules; echo 6.1.*").strip()
    node.run(f"echo GRUB_TOP_LEVEL=/boot/vmlinuz-{other} >> /etc/default/grub; update-grub")
    assert f"kernel: {running} → {other}" in reboot().output
    assert node.run("uname -r").strip() == other
    lab.assert_serves(node)
    assert reboot().changed == 0


def test_huge_pages_that_the_running_kernel_cannot_find_are_reserved_at_a_boot(play, lab, node):
    """Pipes hold memory that the kernel cannot move. Most are closed, which leaves the free memory in crumbs."""
    node.write("/opt/fragment.py", FRAGMENT)
    node.run("systemd-run --quiet --property=LimitNOFILE=500000 --property=Type=notify python3 /opt/fragment.py")
    variables = {**QUICK, "node_tuning_hugepages": {"2Mi": 200}}
    assert "set kubenode_reboot to needed" in play({**variables, "kubenode_reboot": "never"}).failed().said
    node.run("rm /run/kubenode-huge-pages.json")
    assert "the node is rebooted to reserve them" in play(variables).succeeded().said
    assert arguments(node)[-2:] == ["hugepagesz=2M", "hugepages=200"]
    assert lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "400Mi"
    assert play(variables).succeeded().changed == 0


def test_a_trial_waits_for_a_network_plugin_whose_daemon_comes_late(play, lab, node):
    late_network.install(node, seconds=90)
    assert "its own network, the Service address, DNS" in play({**ALLOWED, **CASE.change}).succeeded().output
    assert node.run("journalctl --boot --unit=kubelet --output=cat").count(late_network.REASON) > 2
    CASE.assert_effect(lab, node)
