"""Each backend and file system, through a reboot and removal, and each refusal that needs a real device."""

import time

import pytest

from lab.main_job import NO_POD

DEVICE = "/dev/disk/by-id/virtio-spare"
MOUNT = "/srv/100% $wap"
TOLERANT = {**NO_POD, "kubelet_fail_swap_on": False}


def swap(node):
    rows = (line.split() for line in node.run("swapon --show=NAME,SIZE,PRIO --noheadings --bytes --raw").splitlines())
    return [(name, round(int(size) / 2**20), int(priority)) for name, size, priority in rows]


def capacity(lab, node):
    return round(lab.admin.node(node.name)["status"]["nodeInfo"]["swap"]["capacity"] / 2**20)


def assert_on_before_the_kubelet_after_a_reboot(node):
    before = swap(node)
    node.reboot()
    assert swap(node) == before
    times = node.run(
        "cd /etc/systemd/system; systemctl show --value --property=ActiveEnterTimestampMonotonic kubenode-swap-* *.swap"
        " 2>/dev/null; systemctl show --value --property=ExecMainStartTimestampMonotonic kubelet"
    ).split()
    assert 0 < max(map(int, times[:-1])) <= int(times[-1])


@pytest.fixture(autouse=True)
def pristine(node):
    return node.files(), node.run("cat /proc/sys/vm/swappiness")


def assert_removal_leaves_nothing(direct, node, pristine):
    direct.keep({**NO_POD, "kubelet_state": "absent", "swap_state": "absent"})
    assert (node.files(), node.run("cat /proc/sys/vm/swappiness")) == pristine
    left = "zramctl; losetup; dmsetup ls | grep kubenode; systemctl --failed --plain --no-legend | grep -i swap; true"
    assert node.run(f"wipefs {DEVICE}; {left}") == ""
    assert node.run("cat /sys/fs/cgroup/system.slice/memory.swap.max") == "max\n"


@pytest.mark.ci_sample(1)
@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        pytest.param("mkfs.ext4 -qF $D", "signature of ext4", id="a file system"),
        pytest.param("echo 'label: gpt' | sfdisk -q $D", "signature of PMBR and gpt", id="a partition table"),
        pytest.param("mkswap -q $D", "signature of swap", id="another's swap"),
        pytest.param('dmsetup create held --table "0 8 linear $D 0"', "is in use", id="in use"),
    ],
)
def test_a_device_that_is_not_empty_is_refused(direct, node, pristine, prepare, words):
    checksum = f"udevadm settle; head -c 1M {DEVICE} | md5sum"
    before = node.run(f"D={DEVICE}; {prepare} >&2; {checksum}")
    result = direct.change({**TOLERANT, "swap_backend": "device", "swap_device": DEVICE})
    assert node.run(checksum) == before
    assert words in result["error"]
    assert node.files() == pristine[0]


def test_zram_with_a_priority_and_the_tuning(direct, lab, node, pristine):
    variables = {
        **TOLERANT,
        "swap_backend": "zram",
        "swap_size": "128M",
        "swap_priority": 100,
        "swap_swappiness": 10,
        "swap_protect_system": True,
        "swap_system_io_latency": "50ms",
    }
    direct.keep(variables)
    assert (swap(node), capacity(lab, node)) == ([("/dev/zram0", 128, 100)], 128)
    assert_on_before_the_kubelet_after_a_reboot(node)
    assert node.run("cat /proc/sys/vm/swappiness /sys/fs/cgroup/system.slice/memory.swap.max").split() == ["10", "0"]
    assert "/var/lib 50ms" in node.run("systemctl show --property=IODeviceLatencyTargetUSec system.slice")
    assert direct.change(variables)["changed"] is False
    assert_removal_leaves_nothing(direct, node, pristine)


@pytest.mark.parametrize("encrypt", [False, True], ids=["plain", "encrypted"])
def test_a_device(direct, lab, node, pristine, encrypt):
    variables = {**TOLERANT, "swap_backend": "device", "swap_device": DEVICE, "swap_encrypt": encrypt}
    direct.keep(variables)
    assert [row[:2] for row in swap(node)] == [
        ("/dev/dm-0", 1023) if encrypt else (node.run(f"realpath {DEVICE}").strip(), 1024)
    ]
    assert capacity(lab, node) == swap(node)[0][1]
    ciphertext = f"dd if={DEVICE} bs=4k skip=256 count=1 iflag=direct status=none | md5sum"
    before = node.run(ciphertext)
    key = node.run("dmsetup table --showkeys")
    assert_on_before_the_kubelet_after_a_reboot(node)
    assert (node.run(ciphertext) != before, node.run("dmsetup table --showkeys") != key) == (encrypt, encrypt)
    assert direct.change(variables)["changed"] is False
    assert_removal_leaves_nothing(direct, node, pristine)


def test_an_encrypted_file_takes_the_place_of_a_device(direct, node, pristine):
    direct.keep({**TOLERANT, "swap_backend": "device", "swap_device": DEVICE})
    variables = {**TOLERANT, "swap_size": "64M", "swap_encrypt": True, "swap_priority": 5}
    direct.keep(variables)
    assert node.run(f"wipefs {DEVICE}") == ""
    assert [row[1:] for row in swap(node)] == [(64, 5)]
    assert "crypt aes-xts-plain64" in node.run("dmsetup table")
    node.reboot()
    assert swap(node) == [("/dev/dm-0", 64, 5)]
    assert direct.change(variables)["changed"] is False
    assert_removal_leaves_nothing(direct, node, pristine)


@pytest.mark.parametrize("file_system", ["xfs", "btrfs"])
def test_a_file_on_another_file_system_needs_no_restart_if_the_size_stays(direct, node, file_system):
    variables = {**TOLERANT, "swap_size": "64M", "swap_priority": 7}
    direct.keep(variables)
    assert node.run(f"wipefs {DEVICE}") == ""
    node.run(f"mkfs.{file_system} -qf {DEVICE} && mkdir -p '{MOUNT}' && mount {DEVICE} '{MOUNT}'")
    assert direct.keep({**variables, "swap_directory": MOUNT})["restarts"] is False
    assert swap(node) == [("/srv/100%\\x20$wap/swapfile.64M.p7", 64, 7)]
    assert "starts to evict pods" in direct.fail({**variables, "swap_directory": MOUNT, "swap_size": "900M"})
    assert direct.keep(variables)["restarts"] is False
    assert node.run(f"ls -A '{MOUNT}'") == ""


def test_a_resize_is_never_without_swap_and_leaves_that_of_others_alone(direct, node):
    direct.keep({**TOLERANT, "swap_size": "64M"})
    node.run("fallocate -l 8M /opt/theirs; chmod 600 /opt/theirs; mkswap -q /opt/theirs; swapon /opt/theirs")
    watch = "while sleep 0.2; do grep -c swapfile /proc/swaps; done > /run/counts & trap 'kill $!' EXIT"
    node.run(f"{watch}; {direct.command({**TOLERANT, 'swap_size': '32M'})}")
    assert set(node.run("cat /run/counts").split()) - {"2"} == {"1"}
    assert sorted(row[:2] for row in swap(node)) == [("/opt/theirs", 8), ("/var/lib/kubenode/swapfile.32M", 32)]


@pytest.mark.ci
def test_zrams_unit_waits_for_a_busy_device_and_turns_off_only_its_own(direct, node):
    """A device is busy while udev looks at it, just after the module is loaded."""
    direct.keep({**NO_POD, "swap_backend": "zram", "swap_size": "64M"})
    unit = "kubenode-swap-zram-64M.service"
    node.run("rm /run/kubenode-swap-zram-64M.uuid")  # The unit of 0.3.0 wrote none.
    node.run(f"systemctl stop {unit}; exec 3</dev/zram0; sleep 3 & exec 3<&-; systemctl start {unit}")
    ((device, size, _),) = swap(node)
    assert size == 64
    node.run(f"set -e; swapoff {device}; mkswap {device}; swapon --priority 100 {device}; systemctl stop {unit}")
    assert swap(node) == [(device, 64, 100)]


@pytest.mark.parametrize(
    "theirs",
    [
        pytest.param("zramctl --size 32M $zram; mkswap $zram; swapon $zram", id="swap of another size"),
        pytest.param("zramctl --size 64M $zram; mkswap --label zram0 $zram; swapon $zram", id="swap with a label"),
        pytest.param("zramctl --size 64M $zram; mkswap $zram; swapon $zram", id="swap just like ours"),
        pytest.param("zramctl --size 64M $zram; mkfs.ext4 -q $zram", id="a file system"),
    ],
)
def test_a_zram_device_that_another_tool_has_taken_is_left_to_it(direct, node, theirs):
    variables = {**NO_POD, "swap_backend": "zram", "swap_size": "64M", "swap_others": "keep"}
    direct.keep(variables)
    node.run(f"set -e; zram=/dev/zram0; swapoff $zram; udevadm settle; echo 1 > /sys/block/zram0/reset; {theirs}")
    their_swap, header = swap(node), node.run("blkid --probe /dev/zram0")
    direct.keep(variables)
    assert [row[:2] for row in swap(node) if row not in their_swap] == [("/dev/zram1", 64)]
    assert direct.keep(variables)["changed"] is False
    take_it_again = "ln -sfn /dev/zram0 /run/kubenode-swap-zram-64M; swapoff $(ls /dev/zram* | tail -1)"
    node.run(f"{take_it_again}; systemctl restart kubenode-swap-zram-64M.service")
    assert [size for name, size, _ in swap(node) if name != "/dev/zram0"] == [64]
    node.run(take_it_again)
    direct.keep({**TOLERANT, "swap_state": "absent", "swap_others": "keep"})
    assert (swap(node), node.run("blkid --probe /dev/zram0")) == (their_swap, header)
    assert "kubenode-swap" not in node.run("ls /run")


def test_our_swap_gets_its_priority_back(direct, node, pristine):
    for backend in ({"swap_backend": "zram"}, {}, {"swap_encrypt": True}):
        variables = {**TOLERANT, "swap_size": "64M", "swap_priority": 10, **backend}
        direct.keep(variables)
        ((name, _, _),) = swap(node)
        node.run(f"swapoff {name}; swapon --priority 5 {name}")
        assert "its priority is not 10" in str(direct.keep(variables)["changes"])
        assert [row[1:] for row in swap(node)] == [(64, 10)]
        assert direct.change(variables)["changed"] is False
    assert_removal_leaves_nothing(direct, node, pristine)


def test_that_repair_needs_no_second_run_and_fails_if_a_drop_in_sets_the_priority(direct, node):
    variables = {**TOLERANT, "swap_size": "64M", "swap_priority": 10}
    direct.keep(variables)
    ((name, _, _),) = swap(node)
    node.run(f"swapoff {name}; swapon --priority 5 {name}; sleep 2; systemctl restart kubelet")
    time.sleep(31)  # With no worker, nothing knows which swap a kubelet of this age has seen.
    assert direct.keep(variables)["changed"]
    assert direct.change(variables)["changed"] is False

    unit = node.run(f"systemd-escape --path --suffix=swap {name}").strip()
    node.write(f"/etc/systemd/system/{unit}.d/override.conf", "[Swap]\nOptions=pri=3\n")
    node.run(f"systemctl daemon-reload; systemctl restart {unit}")
    assert "has come on with the priority 3, but swap_priority is 10" in direct.fail(variables)
    assert swap(node) == [(name, 64, 3)]


def test_a_new_priority_of_a_device_that_is_cut_short_gives_the_old_one_back(direct, node):
    variables = {**TOLERANT, "swap_backend": "device", "swap_device": DEVICE, "swap_priority": 10}
    direct.keep(variables)
    before, raised = swap(node), {**variables, "swap_priority": 20}
    last_step = len(direct.change(raised, "check")["steps"])
    node.run(f"{direct.command(raised, 'kill', last_step)}; test $? = 137")
    node.wait_for_undo()
    assert swap(node) == before
    assert "swap" not in node.run("systemctl --failed --plain --no-legend")
