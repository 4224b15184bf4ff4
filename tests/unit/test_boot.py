"""Kernel arguments on folders, for the boot loaders and faults that no lab node has."""

import json
import subprocess
from pathlib import Path

import pytest

from lab import planning
from lab.collection import Ansible
from lab.stand_ins import StandIns
from plugins.module_utils.boot import arguments, effects, loaders
from plugins.module_utils.boot.arguments import Edit
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root

MENU = Path(__file__).with_name("ubuntu_grub.cfg").read_text()
IOMMU = {"node_boot_kernel_args": ["iommu=pt"], "kubenode_reboot": "needed"}
REBOOT = "kubenode.provision.reboot"
ENTRY = "/boot/loader/entries/id-6.1.0-13-amd64.conf"
PAGES = "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4"


def runner(**answers):
    """Answer by a command's first argument or its name. Only the shell that reads /etc/default/grub is real."""

    def run(*command):
        if command[:2] == ("sh", "-c") and "GRUB_CMDLINE_LINUX" in command[2]:
            return subprocess.check_output(command, text=True)
        keys = [word.rpartition("=")[2] for word in command[:2]]
        known = [answers[key] for key in keys if key in answers] + [""] * command[0].endswith("-probe")
        return known[0] if known else planning.runner()(*command)

    return run


def plan(machine, given, **answers):
    return planning.plan(machine, planning.node_spec(given), runner(**answers))


@pytest.fixture
def ubuntu(machine):
    machine.write("/etc/debian_version", "trixie/sid")
    machine.write("/boot/grub/grub.cfg", MENU)
    machine.write("/etc/default/grub", 'GRUB_CMDLINE_LINUX_DEFAULT="splash"')
    machine.write("/etc/default/grub.d/50-cloudimg-settings.cfg", 'GRUB_CMDLINE_LINUX_DEFAULT="quiet"')
    machine.write("/proc/cmdline", "BOOT_IMAGE=/vmlinuz root=UUID=1 ro quiet\n")
    return machine


@pytest.mark.parametrize(
    ("line", "wanted", "lacking"),
    [
        pytest.param("a=1 b", "b a=1", "", id="any order of different settings"),
        pytest.param("a=1 a=2", "a=1", "a=1", id="the last one counts"),
        pytest.param(
            "console=b console=a", "console=a console=b", "console=a console=b", id="repeats keep their order"
        ),
        pytest.param("hugepagesz=2M hugepages=4", PAGES, "hugepagesz=1G hugepages=4", id="a count goes with its size"),
        pytest.param(PAGES, PAGES, "", id="two sizes"),
    ],
)
def test_what_a_command_line_lacks(line, wanted, lacking):
    assert arguments.missing(line.split(), wanted.split()) == lacking.split()


@pytest.mark.parametrize(
    ("given", "says"),
    [
        pytest.param("isolcpus=2,3", "Make it a list", id="text"),
        pytest.param(["isolcpus=2", 3], "put quotes around isolcpus=2,3", id="split by YAML"),
        pytest.param(["a=$(reboot)"], "letters, digits", id="for the shell"),
        pytest.param(['a="b c"'], "letters, digits", id="quotes"),
        pytest.param(["--"], "letters, digits", id="the end of the kernel's words"),
        pytest.param(["init=/bin/sh"], "would not end", id="no systemd"),
        pytest.param(["panic=0"], "would not end", id="another value than the trial's"),
    ],
)
def test_arguments_that_are_refused_on_the_controller(given, says):
    with pytest.raises(ProvisionError, match=says):
        planning.request({"node_boot_kernel_args": given})


def test_an_argument_that_every_trial_has_may_be_set():
    assert planning.request({"node_boot_kernel_args": ["rd.shell=0"]}).parts["node_boot"]["kernel_args"]


def test_an_addition_may_repeat_a_count():
    given = {"node_boot_kernel_args": PAGES.split()[:2], "node_boot_kernel_args__small": PAGES.split()[2:]}
    assert planning.request(given).parts["node_boot"]["kernel_args"] == PAGES.split()


@pytest.mark.parametrize(
    ("default", "saved", "kernel"),
    [
        ("0", "", "6.1.0-13-amd64"),
        ("1>1", "", "5.15.0"),
        ("advanced>newer", "", "6.2.0"),
        ("${saved_entry}", "Advanced options for Ubuntu>Ubuntu's Linux 5.15", "5.15.0"),
        ("${saved_entry}", "gone", "6.1.0-13-amd64"),
    ],
)
def test_the_entry_that_grub_would_boot(ubuntu, default, saved, kernel):
    ubuntu.write("/boot/grub/grub.cfg", MENU.replace('default="0"', f'default="{default}"'))
    ubuntu.write("/boot/grub/grubenv", f"# GRUB Environment Block\nsaved_entry={saved}\n####")
    assert loaders.find(Root(str(ubuntu.path)), runner()).next_boot().kernel == kernel


def test_a_trial_entry_is_never_remembered_and_leaves_the_entries_of_others(ubuntu):
    custom = ubuntu.write("/boot/grub/custom.cfg", "menuentry theirs {\n}\n")
    once = loaders.find(Root(str(ubuntu.path)), runner()).once(Edit([], ["a=1"]))
    once.apply()
    assert custom.read_text().count(" a=1\n") == 2
    assert "savedefault" not in custom.read_text()
    assert "recordfail" not in custom.read_text()
    assert "initrdfail" not in custom.read_text()
    subprocess.run(once.commands()[-1].words, check=True)
    assert custom.read_text() == "menuentry theirs {\n}\n"


def test_the_plan_names_one_reboot_and_the_kernel_that_it_brings(ubuntu):
    menu = MENU.replace('default="0"', 'default="1>0"').replace(
        "6.2.0 root=UUID=1 ro  quiet", "6.2.0 root=UUID=1 ro  quiet\ninitrd /initrd.img-6.2.0"
    )
    ubuntu.write("/boot/grub/grub.cfg", menu)
    ubuntu.write("/lib/modules/6.2.0/modules.dep", "")
    made = plan(ubuntu, {**IOMMU, "kubelet_max_pods": 90})
    assert made.disruption is Disruption.REBOOT
    assert planning.lines(made)[:2] == [
        "machine: running → rebooted, because kernel arguments change",
        "kernel: 6.1.0-13-amd64 → 6.2.0, because it is new, and is tried for one boot",
    ]
    assert {"kernel arguments: none of ours → iommu=pt", "kubelet maxPods: unset → 90"} <= set(planning.lines(made))


def test_arguments_that_the_node_has_need_no_reboot(ubuntu):
    assert plan(ubuntu, {"node_boot_kernel_args": ["quiet"]}).disruption is not Disruption.REBOOT
    ubuntu.write("/proc/cmdline", "root=UUID=1 ro quiet iommu=pt")
    made = plan(ubuntu, {**IOMMU, "kubenode_reboot": "never"})
    assert made.disruption is Disruption.TUNING
    assert planning.lines(made) == ["kernel arguments: none of ours → iommu=pt"]


def lasting_arguments(machine):
    """Return what grub-mkconfig would get from its files."""
    script = 'for file in grub grub.d/*.cfg; do . ./$file; done; echo "$GRUB_CMDLINE_LINUX_DEFAULT"'
    return subprocess.check_output(["sh", "-c", script], cwd=machine.at("/etc/default"), text=True).split()


@pytest.mark.parametrize("words", ["iommu=pt", PAGES])
def test_an_argument_that_the_users_own_file_also_has_outlasts_that_file(ubuntu, words):
    theirs = f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {words}"'
    own_file = ubuntu.write("/etc/default/grub.d/90-mine.cfg", theirs)
    ubuntu.write("/boot/grub/grub.cfg", MENU.replace(" quiet", f" quiet {words}"))
    ubuntu.write("/proc/cmdline", f"root=UUID=1 ro quiet {words}")
    given = {"node_boot_kernel_args": words.split()}
    made = planning.converge(ubuntu, given, runner())
    assert planning.lines(made) == [f"kernel arguments of others that we keep: none → {words}"]
    assert lasting_arguments(ubuntu) == ["quiet", *words.split()]
    assert "machine: running → rebooted" not in str(planning.lines(plan(ubuntu, {"node_boot_state": "absent"})))

    own_file.unlink()
    assert lasting_arguments(ubuntu) == ["quiet", *words.split()]
    assert not plan(ubuntu, given).actions
    removal = plan(ubuntu, {"node_boot_state": "absent", "kubenode_reboot": "needed"})
    assert removal.disruption is Disruption.REBOOT


def test_the_rest_is_planned_for_the_cgroups_that_the_boot_brings(ubuntu):
    ubuntu.at("/sys/fs/cgroup/cgroup.controllers").unlink()
    swapping = {"kubelet_fail_swap_on": False, "kubelet_swap_behavior": "LimitedSwap", "kubenode_reboot": "needed"}
    with pytest.raises(ProvisionError, match="uses cgroup v1"):
        plan(ubuntu, swapping)
    made = plan(ubuntu, {**swapping, "node_boot_kernel_args": ["systemd.unified_cgroup_hierarchy=1"]})
    assert "kubelet memorySwap.swapBehavior: NoSwap → LimitedSwap" in planning.lines(made)


@pytest.mark.parametrize(
    ("files", "answers", "given", "says"),
    [
        pytest.param({}, {}, {"kubenode_reboot": None}, "Set kubenode_reboot to needed", id="not allowed"),
        pytest.param({}, {"abstraction": "lvm"}, {}, "grubenv is on lvm", id="LVM"),
        pytest.param({}, {"abstraction": "diskfilter\nmdraid1x"}, {}, "is on diskfilter, mdraid1x", id="RAID"),
        pytest.param({}, {"fs": "btrfs"}, {}, "is on btrfs", id="btrfs"),
        pytest.param({"/boot/grub/grubenv": "next_entry=2"}, {}, {}, "has chosen the entry 2", id="another's boot"),
        pytest.param(
            {"/boot/grub/grub.cfg": MENU.replace("custom", "")}, {}, {}, "lacks the lines", id="no custom.cfg"
        ),
        pytest.param({"/etc/default/grub": "GRUB_CMDLINE_LINUX=nosmt"}, {}, {}, "differ in nosmt", id="an edit"),
        pytest.param(
            {"/etc/default/grub.d/zzz.cfg": "GRUB_CMDLINE_LINUX_DEFAULT=quiet"}, {}, {}, "overrides", id="later"
        ),
        pytest.param(
            {"/boot/grub/grub.cfg": MENU.replace(" quiet", " module_blacklist=irdma,mgag200 quiet")},
            {},
            {"node_boot_kernel_args": ["module_blacklist=nouveau"]},
            "give just one: module_blacklist=irdma,mgag200,nouveau",
            id="a second module_blacklist",
        ),
        pytest.param({}, {}, {"node_boot_removed_kernel_args": ["panic"]}, "has to set itself", id="no panic"),
        pytest.param(
            {"/boot/grub/grub.cfg": MENU.replace(" quiet", ' acpi_osi="Windows 2020" quiet')},
            {},
            {"node_boot_removed_kernel_args": ["acpi_osi"]},
            "acpi_osi has a value in quotes",
            id="removing half an argument",
        ),
        pytest.param({}, {}, {"node_boot_removed_kernel_args": ["root"]}, "has to give", id="no root"),
        pytest.param({}, {}, {"node_boot_removed_kernel_args": ["iommu=pt"]}, "both have", id="added and removed"),
        pytest.param({"/run/ostree-booted": ""}, {}, {}, "where its image is built", id="an image"),
        pytest.param({"/etc/fstab": "UUID=2 /data xfs defaults"}, {}, {}, "would not come back", id="a missing disk"),
        pytest.param({}, {}, {"node_boot_kernel_args": ["a=" + "b" * 2000]}, "too long", id="too long"),
        pytest.param(
            {"/proc/sys/kernel/random/boot_id": Path("/proc/sys/kernel/random/boot_id").read_text()},
            {},
            {},
            "Ansible runs on this very machine",
            id="the controller",
        ),
    ],
)
def test_a_trial_that_is_refused(ubuntu, files, answers, given, says):
    for path, text in files.items():
        ubuntu.write(path, text)
    with pytest.raises(ProvisionError, match=says):
        plan(ubuntu, {**IOMMU, **given}, **answers)


def test_a_unified_kernel_image_is_refused(machine):
    machine.write(
        "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f", "\0".join("systemd-boot")
    )
    with pytest.raises(ProvisionError, match="unified kernel image"):
        plan(machine, IOMMU, bootctl=json.dumps([{"id": "a.efi", "type": "type2", "isDefault": True}]))


@pytest.mark.parametrize("options", ["root=/dev/a ro $tuned_params", "$kernelopts $tuned_params"], ids=["9", "8"])
def test_red_hats_entries_and_later_kernels_get_the_arguments_and_lose_them_again(machine, options):
    files = {
        ENTRY: f"version 6.1.0-13-amd64\nlinux /vmlinuz\ninitrd /initramfs.img $tuned_initrd\noptions {options}\n",
        "/boot/loader/entries/id-0-rescue.conf": "version 0-rescue\noptions root=/dev/a\n",
        "/etc/default/grub": 'GRUB_CMDLINE_LINUX="rhgb"\nGRUB_ENABLE_BLSCFG=true\n',
        "/etc/kernel/cmdline": "root=/dev/a ro\n",
    }
    for path, text in files.items():
        machine.write(path, text)
    machine.write("/boot/grub2/grub.cfg", "save_env next_entry\nblscfg\nsource custom.cfg\n")
    environment = machine.write(
        "/boot/grub2/grubenv", "kernelopts=root=/dev/a ro\n" if "$kernelopts" in options else ""
    )

    def run(*command):
        if command[0] == "grub2-editenv" and "kernelopts" in command[-1]:
            environment.write_text(f"{command[-1]}\n")
        return runner(grubby='index=0\nid="id-6.1.0-13-amd64"\n')(*command)

    def loader():
        return loaders.find(Root(str(machine.path)), run)

    loader().once(Edit([], PAGES.split())).apply()
    for action in loader().lasting(Edit([], PAGES.split())):
        action.apply()
    assert arguments.missing(loader().next_boot().words, PAGES.split()) == []
    assert (
        f"linux /vmlinuz {' '.join(loader().next_boot().words)}\n" in machine.at("/boot/grub2/custom.cfg").read_text()
    )
    assert [PAGES in machine.at(path).read_text() for path in list(files)[1:]] == [False, True, True]
    assert loader().lasting(Edit(PAGES.split(), PAGES.split())) == []
    for action in loader().lasting(Edit(PAGES.split(), [])):
        action.apply()
    assert {path: machine.at(path).read_text() for path in files} == files
    assert loader().next_boot().words == ["root=/dev/a", "ro", "$tuned_params"]


@pytest.mark.parametrize(
    ("word", "files", "says"),
    [
        ("intel_iommu=on", {}, "no IOMMU"),
        ("intel_iommu=on", {"/sys/class/iommu/dmar0": ""}, ""),
        ("isolcpus=2-3", {"/sys/devices/system/cpu/isolated": "2\n"}, "for the CPUs 2, not for 2-3"),
        ("isolcpus=managed_irq,2-3", {}, ""),
        ("nohz_full=1", {"/sys/devices/system/cpu/nohz_full": "(null)\n"}, "for no CPU"),
        (
            "hugepagesz=1G hugepages=4",
            {"/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages": "3"},
            "3 huge pages",
        ),
        ("systemd.unified_cgroup_hierarchy=0", {}, "cgroup v2"),
        ("ext4.debug=1", {"/sys/module/ext4/parameters/debug": "N"}, "ext4.debug is N"),
        ("slip=1", {}, "does not know slip"),
        ("splash", {}, ""),
        ("pti=on", {}, ""),
        ("split-lock-detect=off", {}, ""),
        ("i915.max_vfs=4", {}, "does not know i915.max_vfs"),
    ],
)
def test_an_argument_that_the_kernel_has_not_taken(machine, word, files, says):
    for path, text in {"/proc/cmdline": word, **files}.items():
        machine.write(path, text)
    log = 'Unknown kernel command line parameters "splash slip=1 pti=on split-lock-detect=off", will be passed on.'
    log += "\ni915: unknown parameter 'max_vfs' ignored"
    found = effects.faults(Root(str(machine.path)), runner(dmesg=log), word.split())
    assert [says in fault for fault in found] == [True] * bool(says), found


def test_reboot_all_goes_on_where_it_stopped_and_reboot_alone_takes_only_those_that_need_it(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a", "b", "c")

    def reboot(variables, *options):
        nodes.log.write_text("")
        outcome = nodes.ansible.run(REBOOT, nodes.inventory(variables), *options)
        assert "Not in the plan" not in outcome.output
        return outcome.code, nodes.events("systemctl reboot")

    gate = nodes.gate(fails_when="kubenode_gate_phase == 'after'")
    assert reboot({"kubenode_reboot_all": True, "kubenode_gate": gate}, "--limit=a,b") == (2, ["a"])
    assert reboot({"kubenode_reboot_all": True}) == (0, ["b", "c"])
    nodes["a"].write("/run/reboot-required", "")
    assert reboot({}) == (0, ["a"])
