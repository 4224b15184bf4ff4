"""What keeps a module from being blocked or given options. tests/lab/parts.py has the cases that work."""

import pytest

from lab import planning
from plugins.module_utils.host.errors import ProvisionError

INDEX = "/lib/modules/6.1.0-13-amd64"
TRANSPARENT = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture
def plan(machine):
    loaded = {"nouveau": "1 -", "fat": "1 vfat,", "igb": "0 -", "veth": "0 -", "early": "0 -", "idle": "0 -"}
    machine.write("/proc/modules", "".join(f"{name} 4096 {use} Live 0x0\n" for name, use in loaded.items()))
    machine.write(f"{INDEX}/modules.dep", "".join(f"kernel/{name}.ko.xz:\n" for name in [*loaded, "unix_diag"]))
    machine.write(f"{INDEX}/modules.alias", "alias rtnl-link-veth veth\n")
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
        ("veth", "its network interfaces would go"),
        ("early", "in the initramfs"),
        ("ext4", "built into the kernel"),
    ],
)
def test_a_module_that_cannot_be_blocked_is_named_with_what_it_takes(plan, name, says):
    with pytest.raises(ProvisionError, match=says):
        plan(blocked_modules=[name])


def test_a_block_is_live_before_the_proof_and_lasting_after_it(plan):
    made = plan(blocked_modules=["idle"])
    steps = [next(iter(each.leaves), each.change.what if each.change else each.turn.name) for each in made.actions]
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
    unloading = [each.words for each in loading.undo if each.words[0] != "rm"]
    assert unloading == [("rmmod", "--", "balancer"), ("rmmod", "--", "unix_diag")]
