"""When a new kernel gets a trial, and what stays the default. tests/nodes/test_new_kernel.py boots them."""

import json
import re
import subprocess
import sys

import pytest

from lab import planning
from plugins.module_utils.audit import health
from plugins.module_utils.boot import kept_kernel, loaders
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.run import converge
from plugins.module_utils.run.machine import Machine
from unit.test_boot import runner
from unit.test_boot_loaders import LOADER_INFO

OLD, NEW, NEWER = "6.1.0-13-amd64", "6.1.0-14-amd64", "6.1.0-15-amd64"


class Node:
    """A folder with kernels, of which the distribution makes the newest the default."""

    def __init__(self, folder, kind):
        self.folder, self.kind, self.root = folder, kind, Root(str(folder.path))
        self.kernels, self.answers = {}, {}
        folder.write("/etc/debian_version", "13")
        folder.write("/proc/cmdline", "root=/dev/a")
        if kind == "systemd-boot":
            folder.write(LOADER_INFO, kind)
        self.install(OLD)

    def install(self, kernel, has_initramfs=True):
        self.kernels = {kernel: has_initramfs, **self.kernels}
        self.folder.write(f"/lib/modules/{kernel}/modules.dep", "")
        if has_initramfs:
            self.folder.write(f"/boot/initrd.img-{kernel}", "")
        header = 'set default="0"\nsave_env next_entry\nset boot_once=true\n'
        if self.kind == "debian":
            advanced = "".join(self._entry(each, f"gnulinux-{each}-advanced-1") for each in self.kernels)
            menu = f"{self._entry(kernel, 'gnulinux-simple-1')}submenu a --id advanced {{\n{advanced}}}\n"
            self.folder.write("/boot/grub/grub.cfg", f"{header}{menu}source custom.cfg\n")
        else:
            text = f"version {kernel}\nlinux /vmlinuz-{kernel}\ninitrd /initrd.img-{kernel}\noptions root=/dev/a\n"
            self.folder.write(f"/boot/loader/entries/{kernel}.conf", text)
        if self.kind == "red hat":
            self.folder.write("/boot/grub2/grub.cfg", f"{header}blscfg\nsource custom.cfg\n")

    def run(self, *command):
        if command[0] == "bootctl":
            return "/boot\n" if "--print-esp-path" in command else json.dumps(self._listed())
        if command[0] == "sh" and command[1].endswith("end.sh"):
            subprocess.run(["sed", "-i", "/editenv\\|^bootctl\\|^systemctl\\|^sync/d", command[1]], check=True)
            return subprocess.check_output(command, text=True)
        return runner(grubby=f'id="{next(iter(self.kernels))}"\n', **self.answers)(*command)

    def spec(self, **given):
        return planning.node_spec(given, ["node_boot"])._replace(parts={}, reboots="needed", run_id="a run")

    def plan(self, **given):
        return planning.plan(self.folder, self.spec(**given), self.run)

    def change(self, has_rebooted=False, **given):
        machine = Machine(self.root, self.run, sys.executable)
        return converge.converge(self.spec(**given), machine, {}, Disruption.REBOOT, has_rebooted=has_rebooted)

    def boot(self, kernel, is_trial):
        noted = json.loads(self.root.read("/var/lib/kubenode/reboot/reboot.json"))
        self.folder.write("/proc/cmdline", f"root=/dev/a {noted['mark'] * is_trial}")
        self.folder.write("/proc/sys/kernel/osrelease", kernel)
        self.folder.write("/proc/sys/kernel/random/boot_id", f"after {noted['boot']}")

    def default(self):
        return loaders.find(self.root, self.run).next_boot().kernel

    def of_trial(self):
        files = [*self.folder.at("/boot").rglob("custom.cfg"), *self.folder.at("/boot").rglob("*trial.conf")]
        return re.findall(r"vmlinuz-(\S+)", "".join(file.read_text() for file in files))

    def _entry(self, kernel, name):
        initrd = f"initrd /initrd.img-{kernel}\n" * self.kernels[kernel]
        return f"menuentry a --id {name} {{\nlinux /vmlinuz-{kernel} root=/dev/a\n{initrd}}}\n"

    def _listed(self):
        named = re.findall(r"default (\S+)\.conf", self.root.read_optional("/boot/loader/loader.conf") or "")
        default = [next(iter(self.kernels)), *named][-1]
        return [
            {
                "id": f"{each}.conf",
                "path": f"/boot/loader/entries/{each}.conf",
                "linux": "/a",
                "isDefault": each == default,
            }
            for each in self.kernels
        ]


@pytest.fixture(params=["debian", "red hat", "systemd-boot"])
def node(request, machine):
    return Node(machine, request.param)


def test_the_running_kernel_stays_the_default_until_the_new_one_has_passed(node):
    node.install(NEW)
    assert f"kernel: {OLD} → {NEW}, because it is new, and is tried for one boot" in planning.lines(node.plan())
    node.change()
    assert (node.default(), node.of_trial()) == (OLD, [NEW])
    node.boot(NEW, is_trial=True)
    assert f"the kernel {NEW}" in node.change(has_rebooted=True).evidence.lines()[0]
    assert (node.default(), node.of_trial(), kept_kernel.load(node.root)) == (NEW, [], None)
    assert not node.plan().actions
    node.install(NEWER)
    assert node.default() == NEWER


def test_a_kernel_that_has_failed_is_held_back_until_a_newer_one_or_a_retry(node):
    node.install(NEW)
    node.change()
    node.boot(OLD, is_trial=False)
    with pytest.raises(ProvisionError, match=f"back on the kernel {OLD}, which later boots keep .* passed the proof"):
        node.change(has_rebooted=True)
    assert (node.default(), node.of_trial()) == (OLD, [])
    made = node.plan()
    assert (made.actions, f"{NEW} has failed its trial" in made.warnings[0]) == ([], True)
    looked = Machine(node.root, node.run, sys.executable).look(node.spec(), {})
    assert [f"{NEW} has failed its trial. No run confirmed" in each.problem for each in health.of_kernel(looked)] == [
        True
    ]

    node.folder.write("/run/reboot-required", "")
    node.change()
    assert (node.default(), node.of_trial()) == (OLD, [])
    node.folder.at("/run/reboot-required").unlink()
    node.boot(OLD, is_trial=False)
    node.change(has_rebooted=True)
    assert node.default() == OLD

    assert f"→ {NEW}" in planning.lines(node.plan(kubenode_reboot_retry=True))[1]
    node.install(NEWER)
    node.change()
    assert (node.default(), node.of_trial()) == (OLD, [NEWER])


def test_a_kernel_with_no_initramfs_is_refused_unless_it_is_to_be_tried_all_the_same(node):
    node.install(NEW, has_initramfs=False)
    with pytest.raises(ProvisionError, match=f"{NEW} has no initramfs.*kubenode_reboot_retry"):
        node.plan()
    assert node.plan(kubenode_reboot_retry=True).actions


@pytest.mark.parametrize("module", ["nvidia/550.1", "nvidia, 550.1"], ids=["DKMS 3", "DKMS 2"])
def test_so_is_one_for_which_dkms_has_not_built_a_module(machine, module):
    node = Node(machine, "debian")
    node.install(NEW)
    machine.write("/usr/sbin/dkms", "")
    node.answers["dkms"] = f"{module}, {OLD}, x86_64: installed\nzfs/2.2: added\nnvidia/550.2, {NEW}, x86_64: built\n"
    with pytest.raises(ProvisionError, match=f"DKMS has built nvidia for the running kernel, and not for {NEW}"):
        node.plan()
    node.answers["dkms"] = node.answers["dkms"].replace("built", "installed")
    assert node.plan().actions


@pytest.mark.parametrize(
    ("kind", "file", "line", "says"),
    [
        ("debian", "/boot/grub/grub.cfg", "", "/boot/grub/grubenv is on lvm"),
        ("debian", "/boot/grub/grub.cfg", 'set superusers="root"', "GRUB would ask for its password"),
        ("systemd-boot", "/boot/loader/loader.conf", "default @saved", "/boot/loader/loader.conf has `default @saved`"),
    ],
)
def test_where_no_trial_is_possible_the_plan_says_that_there_is_no_way_back(machine, kind, file, line, says):
    node = Node(machine, kind)
    node.install(NEW)
    machine.write(file, f"{node.root.read_optional(file) or ''}{line}\n")
    node.answers["abstraction"] = "" if line else "lvm"
    assert f"There is no way back from the kernel {NEW}. {says}" in node.plan().warnings[0]
    node.change()
    assert (node.default(), node.of_trial()) == (NEW, [])


def test_a_kernel_that_has_failed_is_not_booted_because_the_old_one_has_gone(machine):
    node = Node(machine, "debian")
    node.install(NEW)
    node.change()
    node.boot(OLD, is_trial=False)
    del node.kernels[OLD]
    node.install(NEW)
    with pytest.raises(ProvisionError, match=f"{NEW} has failed its trial, and no other is kept"):
        node.plan()


def test_maintain_keeps_the_running_kernel_from_before_the_tasks_and_lets_go_if_they_bring_none(node):
    def change(have_tasks_run):
        spec = node.spec()._replace(tasks={"name": "a.yml", "digest": "1"}, have_tasks_run=have_tasks_run)
        converge.converge(spec, Machine(node.root, node.run, sys.executable), {}, Disruption.REBOOT)

    before = sorted(node.folder.at("/boot").rglob("*.c*"))
    change(have_tasks_run=False)
    change(have_tasks_run=True)
    assert (sorted(node.folder.at("/boot").rglob("*.c*")), kept_kernel.load(node.root)) == (before, None)
    change(have_tasks_run=False)
    node.install(NEW)
    assert node.default() == OLD
    change(have_tasks_run=True)
    assert (node.default(), node.of_trial()) == (OLD, [NEW])
