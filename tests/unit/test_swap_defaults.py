"""What `swap_size` brings along, and the swap of others, as plans on a root folder."""

import json
import os
from uuid import UUID

import pytest

from lab import planning
from plugins.module_utils.host.errors import CommandError, ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.swap import boot, move
from plugins.module_utils.swap.area import Area, stored_line

SIZE = {"swap_size": "8M"}
HOLD = boot.hold_of("swap.img.swap")


def plan(machine, given):
    return planning.plan(machine, planning.node_spec(given, ["node_tuning", "kubelet", "swap"]))


def lines(machine, given):
    return planning.lines(plan(machine, given))


def give_our_swap(machine, encrypted=False):
    area = Area("file", 8, "/var/lib/kubenode", encrypted, None)
    machine.write(area.unit_path, stored_line(area))


@pytest.fixture(autouse=True)
def new_kernel(machine):
    machine.write("/proc/sys/kernel/osrelease", "6.12.0")
    machine.write("/usr/lib/systemd/systemd-cryptsetup", "")


@pytest.fixture
def ubuntu(machine):
    machine.write("/swap.img", "")
    machine.write("/etc/fstab", "/swap.img none swap sw 0 0\n")
    machine.set_swap("/swap.img")
    machine.set_kubelet_config(failSwapOn=False)
    return machine


def test_swap_size_alone_brings_all_that_pods_need(machine):
    assert set(lines(machine, SIZE)) >= {
        "kubelet failSwapOn: true → false",
        "kubelet memorySwap.swapBehavior: NoSwap → LimitedSwap",
        "kubelet evictionHard.memory.available: unset → 91Mi",
        "vm.min_free_kbytes: 45056 → 124928",
    }


@pytest.mark.parametrize(
    ("given", "untouched"),
    [
        ({"kubelet_swap_behavior": "NoSwap"}, "swapBehavior"),
        ({"swap_tune": False}, "vm."),
        ({"node_tuning_sysctls": {"vm.min_free_kbytes": 45056}}, "min_free_kbytes"),
        ({"kubelet_config_extra_args": {"evictionHard": {"memory.available": "100Mi"}}}, "91Mi"),
    ],
)
def test_what_the_user_sets_wins(machine, given, untouched):
    assert [line for line in lines(machine, {**SIZE, **given}) if untouched in line] == []


def test_on_cgroup_v1_pods_get_no_swap(machine):
    machine.at("/sys/fs/cgroup/cgroup.controllers").unlink()
    assert [line for line in lines(machine, SIZE) if "Swap" in line] == ["kubelet failSwapOn: true → false"]


def test_the_defaults_stay_with_swap_of_ours_whose_size_is_no_longer_given(machine):
    give_our_swap(machine)
    assert "kubelet failSwapOn: true → false" in lines(machine, {})


@pytest.mark.parametrize(
    ("kernel", "given", "was_encrypted", "is_encrypted"),
    [
        pytest.param("6.1.0", {"swap_encrypt": True}, None, True, id="the user takes the risk"),
        pytest.param("6.1.0", {"swap_encrypt": False}, None, False, id="or does without"),
        pytest.param("6.1.0", {"swap_backend": "zram"}, None, False, id="zram reaches no disk"),
        pytest.param("6.12.0", {}, None, False, id="a new kernel"),
        pytest.param("6.12.0", {}, True, True, id="it stays so after a kernel update"),
    ],
)
def test_encryption_follows_the_kernel(machine, kernel, given, was_encrypted, is_encrypted):
    machine.write("/proc/sys/kernel/osrelease", kernel)
    if was_encrypted:
        give_our_swap(machine, encrypted=True)
    (line,) = (line for line in lines(machine, {"swap_size": "16M", **given}) if line.startswith("swap: "))
    assert line.endswith("encrypted") == is_encrypted


def test_on_an_old_kernel_a_file_is_refused_until_the_user_chooses(machine):
    machine.write("/proc/sys/kernel/osrelease", "6.3.0")
    with pytest.raises(
        ProvisionError, match=r"can hang a node that runs out of memory\. Set swap_backend to zram or device"
    ):
        plan(machine, SIZE)
    assert "can hang a node" in " ".join(plan(machine, {**SIZE, "swap_encrypt": True}).warnings)


def test_an_old_kernel_is_asked_whether_it_has_noswap(machine):
    def refuse(*words):
        raise CommandError("It failed.", "bad option")

    machine.write("/proc/sys/kernel/osrelease", "6.1.0")
    assert move.kernel_keeps_secrets_out(Root(str(machine.path), run=lambda *words: ""))
    assert not move.kernel_keeps_secrets_out(Root(str(machine.path), run=refuse))


def test_ours_is_not_added_beside_other_swap_until_the_user_chooses(ubuntu):
    with pytest.raises(ProvisionError, match=r"other swap: /swap\.img\. Set swap_others"):
        plan(ubuntu, SIZE)
    ubuntu.set_swap()
    with pytest.raises(ProvisionError, match=r"other swap: /swap\.img in /etc/fstab"):
        plan(ubuntu, SIZE)


def test_the_plan_names_other_swap(ubuntu):
    assert "swap: /swap.img → /swap.img and 8M of zram" in lines(
        ubuntu, {**SIZE, "swap_backend": "zram", "swap_others": "keep"}
    )
    assert plan(ubuntu, {"swap_state": "absent"}).warnings == [
        "/swap.img is not ours, and stays on. To turn it off, set swap_others to disable."
    ]
    give_our_swap(ubuntu, encrypted=True)
    assert "other swap: /swap.img" in " ".join(plan(ubuntu, SIZE).warnings), "An earlier release has added ours."


@pytest.mark.parametrize(
    ("mebibytes", "header", "noted", "is_ours"),
    [
        pytest.param(8, (b"", b"SWAPSPACE2"), UUID(int=0), True, id="as we have made it"),
        pytest.param(8, (b"", b"SWAPSPACE2"), UUID(int=1), False, id="with another UUID"),
        pytest.param(8, (b"", b"SWAPSPACE2"), None, True, id="as 0.3.0 has made it"),
        pytest.param(4, (b"", b"SWAPSPACE2"), None, False, id="of another size"),
        pytest.param(8, (b"zram0", b"SWAPSPACE2"), None, False, id="with a label"),
        pytest.param(8, (b"", b"their data"), None, False, id="with no swap on it"),
    ],
)
def test_a_zram_device_is_turned_off_only_while_it_is_ours(machine, mebibytes, header, noted, is_ours):
    area, (label, end) = Area("zram", 8, "", False, None), header
    machine.write(area.unit_path, stored_line(area))
    machine.write("/sys/block/zram0/disksize", str(mebibytes * 2**20))
    machine.write("/dev/zram0", "").write_bytes(
        (bytes(1052) + label).ljust(os.sysconf("SC_PAGE_SIZE") - 10, b"\0") + end
    )
    machine.at(area.store).symlink_to("/dev/zram0")
    if noted:
        machine.write(area.uuid_note, f"{noted}\n")
    steps = [str(action.change) for action in plan(machine, {"swap_state": "absent"}).actions]
    assert any(f"swap in {area.store}" in step for step in steps) is is_ours
    assert any("another tool has reset" in step for step in steps) is not is_ours


@pytest.mark.parametrize(
    ("ours", "found", "is_refused"), [(10, 10, False), (None, -2, False), (10, 100, True), (None, 100, True)]
)
def test_a_zram_device_with_no_noted_uuid_is_refused_if_it_has_another_priority(machine, ours, found, is_refused):
    area = Area("zram", 8, "", False, ours)
    machine.write(area.unit_path, stored_line(area))
    machine.write("/sys/block/zram0/disksize", str(8 * 2**20))
    machine.write("/dev/zram0", "").write_bytes(b"SWAPSPACE2".rjust(os.sysconf("SC_PAGE_SIZE"), b"\0"))
    machine.write("/proc/swaps", f"Filename Type Size Used Priority\n/dev/zram0 partition 8188 0 {found}\n")
    machine.at(area.store).symlink_to("/dev/zram0")
    given = {**SIZE, "swap_backend": "zram", "swap_priority": ours, "swap_others": "keep"}
    if is_refused:
        with pytest.raises(ProvisionError, match=f"/dev/zram0 has the priority 100, .* `rm {area.store}`"):
            plan(machine, given)
        machine.at(area.store).unlink()
    changes = [action.change.what for action in plan(machine, given).actions if action.change]
    assert (area.uuid_note in changes, f"swap in {area.store}" in changes) == (not is_refused, is_refused)


@pytest.mark.parametrize(
    ("priority", "used", "is_mended", "is_refused"),
    [(7, 0, False, False), (3, 0, True, False), (3, 4096, True, True)],
    ids=["as it is set", "another", "another, and too full to go off"],
)
def test_our_swap_goes_off_and_on_again_if_it_has_another_priority(machine, priority, used, is_mended, is_refused):
    area = Area("file", 8, "/var/lib/kubenode", False, 7)
    machine.write(area.unit_path, stored_line(area))
    machine.write("/proc/swaps", f"Filename Type Size Used Priority\n{area.store} file 8188 {used} {priority}\n")
    machine.write("/proc/meminfo", "MemTotal: 2097152 kB\nMemAvailable: 102400 kB\n")
    spec = planning.node_spec({**SIZE, "swap_priority": 7}, ["swap"]).parts["swap"]
    made = move.Move(Root(str(machine.path)), None, spec)
    assert made.with_other_priority == ([area] if is_mended else [])
    assert (made.turns_on, bool(made.memory_shortage())) == (is_mended, is_refused)


def test_ours_is_not_added_where_a_boot_would_turn_it_off(machine):
    machine.write("/var/spool/cron/crontabs/root", "@reboot /sbin/swapoff -a\n")
    with pytest.raises(ProvisionError, match="crontabs/root turns all swap off at each boot, ours too"):
        plan(machine, SIZE)


@pytest.mark.parametrize("state", ["present", "absent"])
def test_disable_works_with_no_swap_of_ours_holds_at_boot_and_is_taken_back(ubuntu, state):
    def run(*words):
        if words[0] in ("swapon", "swapoff"):
            ubuntu.set_swap(*words[-1:] if words[0] == "swapon" else ())
        return planning.runner()(*words)

    root, given = Root(str(ubuntu.path)), {"swap_others": "disable", "swap_state": state}
    made = planning.converge(ubuntu, given, run)
    assert planning.lines(made) == [
        "swap in /swap.img: on → off",
        "swap at boot, from /swap.img in /etc/fstab: on → off",
    ]
    assert boot.at_boot(root) == []
    assert not plan(ubuntu, given).actions
    with pytest.raises(ProvisionError, match="while failSwapOn is true"):
        plan(ubuntu, {"kubelet_fail_swap_on": True})

    assert "swap in /swap.img: off → on (reverted)" in planning.lines(
        planning.converge(ubuntu, {"swap_state": state}, run)
    )
    assert "/swap.img" in ubuntu.at("/proc/swaps").read_text()
    assert boot.at_boot(root) == ["/swap.img in /etc/fstab"]
    assert not ubuntu.at(HOLD).parent.exists()


def test_disable_is_refused_while_the_pages_would_not_fit_or_a_service_does_more(ubuntu):
    ubuntu.set_swap("/swap.img", used_kib=2**21)
    with pytest.raises(ProvisionError, match="holds 2048M, and only 924M is free"):
        plan(ubuntu, {"swap_others": "disable"})
    ubuntu.write("/etc/systemd/system/own.service", "ExecStart=/bin/sh -c 'mount /mnt; swapon /mnt/a'")
    ubuntu.write("/etc/systemd/system/multi-user.target.wants/own.service", "")
    with pytest.raises(ProvisionError, match=r"own\.service turns swap on at boot, and may do more"):
        plan(ubuntu, {"swap_others": "disable"})


STATIC = {"memoryManagerPolicy": "Static", "systemReserved": {"memory": "401Mi"}}


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        pytest.param({}, {0: "251Mi", 2: "250Mi"}, id="with the default threshold"),
        pytest.param(SIZE, {0: "246Mi", 2: "246Mi"}, id="with the threshold of our swap"),
        pytest.param({"kubelet_reservation": "auto"}, {0: "763Mi", 2: "762Mi"}, id="with a formula"),
        pytest.param(
            {"kubelet_config_extra_args__a": {"reservedMemory": [{"numaNode": 1, "limits": {"memory": "501Mi"}}]}},
            {1: "501Mi"},
            id="unless it is set",
        ),
    ],
)
def test_reserved_memory_is_worked_out_for_the_static_memory_manager(machine, given, sizes):
    machine.add_device("/sys/devices/system/node", {"has_cpu": "0,2", "has_memory": "0-2"})
    machine.add_device("/sys/devices/system/node", {f"node{number}/cpulist": "" for number in range(3)})
    wanted = [{"limits": {"memory": size}, "numaNode": number} for number, size in sizes.items()]
    made = lines(machine, {"kubelet_config_extra_args": STATIC, **given})
    assert f"kubelet reservedMemory: unset → {json.dumps(wanted)}" in made


def test_reserved_memory_is_not_made_from_a_share_that_a_kernel_update_would_move(machine):
    with pytest.raises(ProvisionError, match="Give an amount such as 500Mi"):
        plan(machine, {"kubelet_config_extra_args": {**STATIC, "evictionHard": {"memory.available": "5%"}}})


@pytest.mark.parametrize(
    ("area", "files", "says"),
    [
        pytest.param("/mnt/swap", {}, "run `swapoff /mnt/swap`", id="a script that we cannot see"),
        pytest.param("/dev/zram0", {}, "run `swapoff /dev/zram0`", id="zram from a script"),
        pytest.param("/swap.img", {"/etc/fstab": "/swap.img none swap noauto"}, "swapoff /swap.img", id="noauto"),
        pytest.param("/swap.img", {"/etc/cron.d/a": "@reboot root swapon -a"}, "cron.d/a turns swap on", id="cron"),
        pytest.param("/swap.img", {"/etc/crontab": "0 3 * * * root swapon -a"}, "crontab turns swap on", id="nightly"),
        pytest.param(
            "/swap.img",
            {"/var/spool/cron/crontabs/ops": "@reboot sudo /opt/up", "/opt/up": "#!/bin/sh\nswapon -a"},
            "/opt/up turns swap on",
            id="a script from a user's crontab",
        ),
        pytest.param(
            "/swap.img",
            {
                "/etc/systemd/system/up.service": "ExecStart=/bin/sh /opt/up.sh",
                "/etc/systemd/system/multi-user.target.wants/up.service": "",
                "/opt/up.sh": "swapon /swap.img",
            },
            "/opt/up.sh turns swap on",
            id="a script from a unit",
        ),
    ],
)
def test_disable_is_refused_for_swap_that_could_come_back_at_boot(ubuntu, area, files, says):
    ubuntu.set_swap(area)
    for path, text in files.items():
        ubuntu.write(path, text)
    with pytest.raises(ProvisionError, match=says):
        plan(ubuntu, {"swap_others": "disable"})


def test_disable_finds_the_source_of_a_partition_by_its_uuid(ubuntu):
    ubuntu.write("/dev/sda3", "")
    ubuntu.at("/dev/disk/by-uuid").mkdir(parents=True)
    ubuntu.at("/dev/disk/by-uuid/1234").symlink_to("../../sda3")
    ubuntu.write("/etc/fstab", "UUID=1234 none swap sw 0 0")
    ubuntu.set_swap("/dev/sda3")
    assert "swap in /dev/sda3: on → off" in lines(ubuntu, {"swap_others": "disable"})


def test_a_script_that_only_lists_swap_does_not_keep_it_from_being_disabled(ubuntu):
    ubuntu.write("/etc/cron.d/a", "@reboot root swapon --show > /a; swapon | logger # no swapon here")
    assert "swap in /swap.img: on → off" in lines(ubuntu, {"swap_others": "disable"})
