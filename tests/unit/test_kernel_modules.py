"""What keeps a module from being blocked or given options. tests/lab/parts.py has the cases that work."""

import json

import pytest

from lab import planning
from plugins.module_utils.host.errors import ProvisionError

INDEX = "/lib/modules/6.1.0-13-amd64"
TRANSPARENT = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture
def plan(machine):
    loaded = {"nouveau": "1 -", "fat": "1 vfat,", "igb": "0 -", "vcan": "0 -", "early": "0 -", "idle": "0 -"}
    loaded |= {"dccp": "1 dccp_ipv4,", "dccp_ipv4": "0 -"}
    machine.write("/proc/modules", "".join(f"{name} 4096 {use} Live 0x0\n" for name, use in loaded.items()))
    needs = {"dccp_ipv4": " kernel/dccp.ko.xz", "vfat": " kernel/fat.ko.xz", "vxlan": " kernel/udp_tunnel.ko.xz"}
    known = [*loaded, "unix_diag", "vfat", "vxlan", "udf", "vfio_pci"]
    machine.write(f"{INDEX}/modules.dep", "".join(f"kernel/{name}.ko.xz:{needs.get(name, '')}\n" for name in known))
    machine.write(f"{INDEX}/modules.alias", "alias rtnl-link-vcan vcan\nalias fs-iso9660 isofs\nalias fs-fuse fuse\n")
    machine.write("/sys/module/igb/drivers/pci:igb/0000:01:00.0/driver", "")
    machine.write("/sys/module/igb/parameters/max_vfs", "0\n").chmod(0o444)
    machine.write("/boot/initrd.img-6.1.0-13-amd64", "")
    machine.write(TRANSPARENT, "[always] madvise never\n")

    def run(*command):
        if "--show-depends" in command:
            return f"insmod {INDEX}/kernel/{command[-1]}.ko.xz"
        return "usr/lib/modules/6.1/kernel/early.ko.xz" if command[0] == "lsinitramfs" else planning.runner()(*command)

    return lambda **given: planning.plan(
        machine, planning.node_spec({f"node_tuning_{name}": value for name, value in given.items()}), run
    )


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("nouveau", "it is in use. Keeping it out takes module_blacklist=nouveau"),
        ("fat", "in use by vfat"),
        ("igb", "it drives 0000:01:00.0"),
        ("vcan", "its network interfaces would go"),
        ("early", "in the initramfs"),
        ("ext4", "built into the kernel"),
    ],
)
def test_a_module_that_cannot_be_blocked_is_named_with_what_it_takes(plan, name, says):
    with pytest.raises(ProvisionError, match=says):
        plan(blocked_modules=[name])


def test_a_block_is_live_before_the_proof_and_lasting_after_it(plan):
    made = plan(blocked_modules=["idle"])
    steps = [
        next(iter(each.leaves), each.change.what if each.change else each.effective_stage.name) for each in made.actions
    ]
    assert steps[1:4] == ["/run/modprobe.d/zz-kubenode_live.conf", "module idle", "PROOF"]
    assert "install idle /bin/false" in made.actions[steps.index("/etc/modprobe.d/zz-kubenode.conf")].diff()["after"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"igb": {"max_vfs": 4}}, "it drives 0000:01:00.0. That takes igb.max_vfs=4"),
        ({"igb": {"max_vf": 4}}, "Did you mean max_vfs"),
        ({"nvidia": "a=1"}, "no module nvidia. Install the package"),
        ({"igb": {"max_vfs": "1\ninstall igb /bin/sh"}}, "one word"),
    ],
)
def test_options_that_would_not_take_effect_are_refused(plan, options, says):
    with pytest.raises(ProvisionError, match=says):
        plan(module_options=options)


def test_transparent_huge_pages_that_tuned_would_set_back_are_refused(plan, machine):
    assert "transparent huge pages: always → never" in planning.lines(plan(transparent_hugepages="never"))
    machine.write("/etc/systemd/system/multi-user.target.wants/tuned.service", "")
    machine.write("/etc/tuned/active_profile", "mine")
    machine.write("/etc/tuned/mine/tuned.conf", "[vm]\ntransparent_hugepages=always\n")
    with pytest.raises(ProvisionError, match="sets transparent huge pages to always at boot"):
        plan(transparent_hugepages="never")


@pytest.mark.parametrize(
    "given",
    [
        pytest.param({"module_options": {"balancer": "size=13"}}, id="loaded only to try an option"),
        pytest.param({"modules": ["balancer"]}, id="loaded by a change that is undone"),
    ],
)
def test_a_module_goes_with_what_it_brought_along_and_not_with_what_was_loaded_before(plan, machine, given):
    rows = machine.at(f"{INDEX}/modules.dep").read_text()
    machine.write(f"{INDEX}/modules.dep", f"{rows}kernel/balancer.ko.xz: kernel/idle.ko.xz kernel/unix_diag.ko.xz\n")
    (loading,) = (each for each in plan(**given).actions if each.change and each.change.what.endswith(" balancer"))
    unloading = [each.words for each in loading.undo if each.words[0] not in ("rm", "umount")]
    assert unloading == [("rmmod", "--", "balancer"), ("rmmod", "--", "unix_diag")]


def network(*kinds):
    return {"/etc/cni/net.d/10-a.conflist": json.dumps({"plugins": [{"type": kind} for kind in kinds]})}


ON_DEMAND = {"/etc/fstab": "LABEL=ESP /boot/efi vfat noauto,x-systemd.automount 0 2\n"}


@pytest.mark.parametrize(
    ("name", "files", "says"),
    [
        pytest.param("overlay", {}, "the container runtime needs it", id="a runtime that is yet to come"),
        pytest.param("veth", {}, "yet to get its pod network", id="a pod network that is yet to come"),
        pytest.param("veth", network("calico"), "10-a.conflist needs it", id="Calico"),
        pytest.param("veth", network("unheard-of"), "10-a.conflist needs it", id="a plugin that we do not know"),
        pytest.param("br_netfilter", network("flannel"), "10-a.conflist needs it", id="Flannel"),
        pytest.param("ifb", network("calico", "bandwidth"), "10-a.conflist needs it", id="a chained plugin"),
        pytest.param(
            "udp_tunnel",
            {**network("calico"), "/sys/class/net/vxlan.calico/uevent": "DEVTYPE=vxlan\n"},
            "vxlan depends on it, and the interface vxlan.calico needs vxlan",
            id="below a tunnel",
        ),
        pytest.param("xt_statistic", network("calico"), "kube-proxy", id="idle until a Service has two pods"),
        pytest.param("ipt_REJECT", network("calico"), "kube-proxy", id="idle until a Service has none"),
        pytest.param("ip_vs_rr", {"/sys/class/net/kube-ipvs0/uevent": ""}, "kube-ipvs0 needs it", id="IPVS"),
        pytest.param("vfat", ON_DEMAND, "/etc/fstab needs it for /boot/efi", id="mounted on demand"),
        pytest.param("fat", ON_DEMAND, "vfat depends on it", id="below a file system"),
        pytest.param("nls_cp437", ON_DEMAND, "/boot/efi", id="loaded by a file system"),
        pytest.param("isofs", {"/etc/fstab": "/a.iso /a iso9660 loop 0 0"}, "for /a", id="another name than its type"),
        pytest.param("fuse", {"/etc/fstab": "a:/ /a fuse.sshfs _netdev 0 0"}, "for /a", id="a subtype"),
        pytest.param("squashfs", {"/proc/mounts": "/dev/loop0 /snap/a squashfs ro 0 0"}, "at /snap/a", id="a snap"),
        pytest.param("unix_diag", {"/etc/modules-load.d/a.conf": "unix-diag"}, "a.conf loads it", id="listed for boot"),
    ],
)
def test_a_module_that_the_node_needs_later_is_not_blocked_and_not_forced_out(plan, machine, name, files, says):
    for path, text in files.items():
        machine.write(path, text)
    with pytest.raises(ProvisionError, match=says) as refusal:
        plan(blocked_modules=[name])
    assert "module_blacklist" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        pytest.param("udf", {"/etc/fstab": "/dev/sr0 /media/cdrom0 udf,iso9660 user,noauto 0 0"}, id="Debian's CD"),
        pytest.param("vxlan", network("calico"), id="a tunnel that this network does not use"),
        pytest.param("veth", network("macvlan", "host-local"), id="a network with no veth"),
    ],
)
def test_a_module_that_the_node_does_not_need_is_blocked(plan, machine, name, files):
    for path, text in files.items():
        machine.write(path, text)
    assert f"blacklist {name}" in str(plan(blocked_modules=[name]).diffs())


def test_a_module_goes_after_its_user_if_both_are_blocked(plan):
    assert planning.lines(plan(blocked_modules=["dccp", "dccp_ipv4"]))[:2] == [
        "module dccp_ipv4: loaded → unloaded",
        "module dccp: loaded → unloaded",
    ]
    with pytest.raises(ProvisionError, match="in use by dccp_ipv4"):
        plan(blocked_modules=["dccp"])


def test_an_option_that_no_kernel_argument_can_carry_gets_advice_that_can_be_followed(plan, machine):
    machine.write("/sys/module/nouveau/parameters/config", "(null)\n").chmod(0o444)
    with pytest.raises(ProvisionError, match=r"/etc/modprobe\.d") as refusal:
        plan(module_options={"nouveau": {"config": "A=1;B=0"}})
    assert "node_boot_kernel_args" not in str(refusal.value)


def test_the_ids_of_a_device_that_has_a_driver_are_refused_unless_another_is_free(plan, machine):
    given = {"modules": ["vfio-pci"], "module_options": {"vfio-pci": {"ids": "10DE:20b0"}}}
    machine.add_pci("0000:65:00.0", "0302", "10de")
    machine.write("/sys/bus/pci/drivers/nouveau/bind", "")
    machine.at("/sys/bus/pci/devices/0000:65:00.0/driver").symlink_to("../../drivers/nouveau")
    with pytest.raises(ProvisionError, match=r"nouveau has 0000:65:00\.0.*module_blacklist=nouveau"):
        plan(**given)
    machine.add_pci("0000:66:00.0", "0302", "10de")
    assert "nouveau has 0000:65:00.0" in str(plan(**given).warnings)
