"""Removed arguments, and the forms that boot loaders take on real machines. Only the shell is real here."""

import json
import subprocess

import pytest

from lab import planning
from plugins.module_utils.boot import loaders
from plugins.module_utils.boot.arguments import Edit
from plugins.module_utils.boot.grub import BOTH_VARIABLES
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host import commands
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.run import reboot
from plugins.module_utils.run.machine import Machine
from unit.test_boot import MENU, runner

KERNEL = "6.1.0-13-amd64"
ENTRY = f"/boot/loader/entries/id-{KERNEL}.conf"
DEFAULTS = "/etc/default/grub"
LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
RED_HATS_RUNNER = runner(grubby=f'index=0\nid="id-{KERNEL}"\n')
IOMMU = Edit([], ["iommu=pt"])


def lay_out_red_hat(machine, options="root=/dev/a quiet", config="blscfg\nsource custom.cfg", defaults=""):
    machine.write(ENTRY, f"version {KERNEL}\nlinux /vmlinuz\ninitrd /initramfs.img\noptions {options}\n")
    machine.write("/boot/grub2/grub.cfg", f"save_env next_entry\n{config}\n")
    machine.write(DEFAULTS, defaults or 'GRUB_CMDLINE_LINUX="quiet"\n')
    machine.write("/proc/cmdline", options)


def loader_of(machine, run=RED_HATS_RUNNER):
    return loaders.find(Root(str(machine.path)), run)


def of_mkconfig(machine):
    script = f'for file in grub grub.d/*.cfg; do test ! -e $file || . ./$file; done; echo "{BOTH_VARIABLES}"'
    return subprocess.check_output(["sh", "-c", script], cwd=machine.at("/etc/default"), text=True).split()


@pytest.mark.parametrize(
    ("removed", "left"),
    [
        (["nomodeset"], "console=tty0 console=ttyS0 a-b=1.5 consoleblank=0"),
        (["console"], "nomodeset a-b=1.5 consoleblank=0"),
        (["console=tty0", "a_b=1.5"], "nomodeset console=ttyS0 consoleblank=0"),
        (["a-b=1", "a-b=1+5", "nomode"], "nomodeset console=tty0 console=ttyS0 a-b=1.5 consoleblank=0"),
    ],
)
def test_debians_file_removes_just_what_the_trial_was_without(machine, removed, left):
    words = "nomodeset console=tty0 console=ttyS0 a-b=1.5 consoleblank=0"
    machine.write("/etc/debian_version", "13")
    machine.write("/boot/grub/grub.cfg", MENU.replace("quiet", words))
    first, rest = words.split(" ", 1)
    machine.write(DEFAULTS, f'GRUB_CMDLINE_LINUX={first}\nGRUB_CMDLINE_LINUX_DEFAULT="{rest}"')
    edit = Edit([], [], removed=removed)
    loader_of(machine).lasting(edit)[0].apply()
    assert of_mkconfig(machine) == edit.applied(words.split()) == left.split()


def test_an_argument_goes_through_a_trial_and_comes_back_through_another(machine):
    def plan(given):
        return planning.plan(machine, planning.node_spec({**given, "kubenode_reboot": "needed"}), RED_HATS_RUNNER)

    defaults = 'GRUB_CMDLINE_LINUX="quiet nomodeset"\nGRUB_CMDLINE_LINUX_DEFAULT="nomodeset rhgb"\n'
    lay_out_red_hat(machine, "root=/dev/a quiet nomodeset", defaults=defaults)
    without = {"node_boot_removed_kernel_args": ["nomodeset"]}
    assert "removed kernel arguments: none → nomodeset" in planning.lines(plan(without))
    assert plan(without).disruption is Disruption.REBOOT
    machine.write("/proc/cmdline", "root=/dev/a quiet")
    planning.converge(machine, without, RED_HATS_RUNNER)
    assert (loader_of(machine).next_boot().words, of_mkconfig(machine)) == (["root=/dev/a", "quiet"], ["quiet", "rhgb"])
    assert "nomodeset" not in machine.at("/etc/kernel/cmdline").read_text()
    assert not plan(without).actions

    assert plan({"node_boot_state": "absent"}).disruption is Disruption.REBOOT
    machine.write("/proc/cmdline", "root=/dev/a quiet nomodeset")
    planning.converge(machine, {"node_boot_state": "absent"}, RED_HATS_RUNNER)
    assert loader_of(machine).next_boot().words == ["root=/dev/a", "quiet", "nomodeset"]
    assert "nomodeset" in of_mkconfig(machine)


def test_the_record_of_the_last_release_needs_no_change(machine):
    lay_out_red_hat(machine, "root=/dev/a iommu=pt", defaults='GRUB_CMDLINE_LINUX="iommu=pt"\n')
    machine.write("/etc/kernel/cmdline", "root=/dev/a iommu=pt\n")
    stored = {"format": 1, "parts": {"node_boot": ["iommu=pt"]}, "added": ["iommu=pt"]}
    machine.write("/var/lib/kubenode/kernel-arguments.json", json.dumps(stored)).chmod(0o600)
    spec = planning.node_spec({"node_boot_kernel_args": ["iommu=pt"]})
    assert not planning.plan(machine, spec, RED_HATS_RUNNER).actions


def test_restored_arguments_go_back_to_their_places(machine):
    words = "root=/dev/a hugepagesz=1G hugepages=16 hugepagesz=2M hugepages=512 console=tty0 console=ttyS0"
    lay_out_red_hat(machine, words)
    machine.write("/proc/cmdline", words.replace(" hugepages=16", "").replace(" console=tty0", ""))
    planning.converge(machine, {"node_boot_removed_kernel_args": ["hugepages=16", "console=tty0"]}, RED_HATS_RUNNER)
    machine.write("/proc/cmdline", words)
    planning.converge(machine, {"node_boot_state": "absent"}, RED_HATS_RUNNER)
    assert loader_of(machine).next_boot().words == words.split()


@pytest.mark.parametrize(
    "defaults",
    ['GRUB_CMDLINE_LINUX_DEFAULT="quiet"\n', "export GRUB_CMDLINE_LINUX='quiet' # Ours\n", "#GRUB_CMDLINE_LINUX=a\n"],
)
def test_red_hats_arguments_outlast_mkconfig_whatever_form_its_file_has(machine, defaults):
    lay_out_red_hat(machine, defaults=defaults)
    for action in loader_of(machine).lasting(IOMMU):
        action.apply()
    assert "iommu=pt" in of_mkconfig(machine)


@pytest.mark.parametrize(
    ("layout", "says"),
    [
        ({"defaults": "GRUB_CMDLINE_LINUX=quiet\n"}, "would take back the change of iommu=pt"),
        ({"defaults": 'GRUB_CMDLINE_LINUX=""\nGRUB_CMDLINE_LINUX_DEFAULT="iommu=off"'}, "would take back"),
        ({"config": "menuentry a {\n}\nsource custom.cfg"}, "GRUB_ENABLE_BLSCFG=true"),
    ],
)
def test_what_would_not_last_there_is_refused_before_a_reboot(machine, layout, says):
    lay_out_red_hat(machine, **layout)
    spec = planning.node_spec({"node_boot_kernel_args": ["iommu=pt"], "kubenode_reboot": "needed"})
    with pytest.raises(ProvisionError, match=says):
        planning.plan(machine, spec, RED_HATS_RUNNER)


def test_kernelopts_that_only_the_config_has(machine):
    lay_out_red_hat(machine, "$kernelopts", '  set kernelopts="root=/dev/a ro "\nblscfg\nsource custom.cfg')
    loader_of(machine).once(IOMMU).apply()
    assert "linux /vmlinuz root=/dev/a ro iommu=pt\n" in machine.at("/boot/grub2/custom.cfg").read_text()
    for action in loader_of(machine).lasting(IOMMU):
        action.apply()
    assert machine.at("/etc/kernel/cmdline").read_text() == "root=/dev/a ro iommu=pt\n"


def test_an_image_whose_config_reads_no_custom_file_and_whose_efi_config_is_a_stub(machine):
    lay_out_red_hat(machine, config="blscfg")
    machine.write("/sys/firmware/efi/systab", "")
    machine.write("/etc/grub2-efi.cfg", "configfile $prefix/grub.cfg\n")
    once = loader_of(machine).once(IOMMU)
    once.apply()
    trial = machine.at("/boot/loader/entries/0-0-kubenode-trial.conf")
    assert trial.read_text().endswith("linux /vmlinuz\ninitrd /initramfs.img\noptions root=/dev/a quiet iommu=pt\n")
    subprocess.run(once.commands()[-1].words, check=True)
    assert not trial.exists()


def test_arguments_that_did_not_become_lasting_fail_the_change(machine):
    """Nothing writes grubenv here, as if grub2-editenv had written another one."""
    lay_out_red_hat(machine, "$kernelopts")
    machine.write("/boot/grub2/grubenv", "kernelopts=root=/dev/a\n")
    machine.write("/proc/cmdline", "root=/dev/a iommu=pt")
    with pytest.raises(ProvisionError, match=r"The next boot would have `root=/dev/a`, and not `root=/dev/a iommu=pt`"):
        planning.converge(machine, {"node_boot_kernel_args": ["iommu=pt"]}, RED_HATS_RUNNER)


@pytest.mark.parametrize(("mounts", "freezes"), [("/dev/a / xfs\n/dev/b /boot ext4", 0), ("/dev/b /boot xfs rw", 1)])
def test_a_boot_partition_with_xfs_is_frozen_and_thawed(machine, mounts, freezes):
    lay_out_red_hat(machine)
    machine.write("/proc/mounts", mounts)
    asked = []
    loader_of(machine, lambda *command: asked.append(" ".join(command))).flush()
    assert sum("fsfreeze --unfreeze" in each for each in asked) == freezes


def test_bootctl_before_systemd_254(machine):
    machine.write(LOADER_INFO, "systemd-boot")
    entries = [{"id": f"{name}.conf", "path": f"/efi/loader/entries/{name}.conf", "linux": "/a"} for name in "ab"]
    for name, entry in zip("ab", entries, strict=True):
        machine.write(entry["path"], f"version {name}\noptions root=/dev/a\n")

    def run(*command):
        for_people = "        title: A\n           id: a.conf\n\n        title: B (default)\n           id: b.conf\n"
        return "\n".join(map(json.dumps, entries)) if "--json=short" in command else for_people

    assert loader_of(machine, run).next_boot().kernel == "b"


def test_a_raspberry_pi_is_told_where_its_arguments_are(machine):
    machine.write("/boot/firmware/cmdline.txt", "console=tty1")
    with pytest.raises(ProvisionError, match=r"Add them to the one line of /boot/firmware/cmdline\.txt"):
        loader_of(machine)


def test_needs_restarting_is_heard_although_it_also_complains(machine):
    def run(*command):
        return commands.run("sh", "-c", "echo Reboot is required.; echo Unable to read consumer identity >&2; exit 1")

    machine.write("/usr/bin/needs-restarting", "")
    node = Machine(Root(str(machine.path)), run, "python3").look(planning.node_spec({}), {})
    assert reboot.reasons(node, "needed") == [reboot.Reason.PACKAGE]
