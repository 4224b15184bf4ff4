"""Sysctls, reservations and swap_tune, on a root folder. What the kernel then does is tested on lab nodes."""

import pytest
import yaml

from lab import planning
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.kubelet import pull_limits, reservation
from plugins.module_utils.kubelet.config import UNLIMITED
from plugins.module_utils.tuning.sysctl_keys import path_of

GIBIBYTE = 2**30
DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
SWAP_DROP_IN = "/etc/kubenode/kubelet.conf.d/80-kubenode-swap.conf"
UNIT_DROP_IN = "/etc/systemd/system/kubelet.service.d/90-kubenode.conf"
KERNEL = {
    "vm.swappiness": "1",
    "vm.min_free_kbytes": "45056",
    "vm.watermark_scale_factor": "10",
    "vm.max_map_count": "1048576",
    "vm.dirty_ratio": "20",
    "vm.dirty_bytes": "0",
    "vm.overcommit_memory": "0",
    "kernel.panic": "0",
    "kernel.panic_on_oops": "0",
    "net.ipv4.ip_forward": "1",
    "net.ipv4.tcp_rmem": "4096\t131072\t6291456",
    "fs.inotify.max_user_instances": "128",
}
TUNED_SWAP = {"kubelet_fail_swap_on": False, "swap_tune": True}


@pytest.fixture(autouse=True)
def kernel(machine):
    for name, value in KERNEL.items():
        machine.write(path_of(name), f"{value}\n")
    machine.write("/sys/devices/system/cpu/online", "0-3\n")
    return lambda *names: [" ".join(machine.at(path_of(name)).read_text().split()) for name in names]


def set_memory(machine, kibibytes):
    machine.write("/proc/meminfo", f"MemTotal: {kibibytes} kB\nMemAvailable: {kibibytes // 2} kB\n")


def settings(machine, path=DROP_IN):
    return yaml.safe_load(machine.at(path).read_text())


def changes(machine, given):
    return planning.lines(planning.plan(machine, planning.node_spec(given)))


@pytest.mark.parametrize(
    ("formula", "mebibytes"), [("gke", [1024, 3645, 12165]), ("auto", [1024, 2350, 2350]), ("eks", [1465] * 3)]
)
def test_reservations_are_those_that_the_providers_publish(formula, mebibytes):
    sized = [reservation.sized(formula, size * GIBIBYTE, 8, 110) for size in (4, 32, 256)]
    assert sized == [{"cpu": "90m", "memory": f"{each}Mi"} for each in mebibytes]


@pytest.mark.parametrize(
    ("extra", "reserved"),
    [
        pytest.param({}, {"cpu": "80m", "memory": "1024Mi"}, id="from the node"),
        pytest.param({"maxPods": 10}, {"cpu": "80m", "memory": "850Mi"}, id="maxPods counts"),
        pytest.param({"podsPerCore": 2}, {"cpu": "80m", "memory": "820Mi"}, id="podsPerCore counts"),
        pytest.param({"kubeReserved": {"cpu": "1"}}, {"cpu": "1", "memory": "1024Mi"}, id="an explicit value wins"),
    ],
)
def test_a_reservation_is_sized_on_the_node(machine, extra, reserved):
    planning.converge(machine, {"kubelet_reservation": "auto", "kubelet_config_extra_args": extra})
    assert settings(machine)["kubeReserved"] == reserved


@pytest.mark.parametrize(("before", "after"), [(16_374_000, 16_250_000), (15_740_000, 15_700_000)])
def test_a_kernel_that_keeps_more_memory_for_itself_moves_nothing(machine, before, after):
    machine.set_swap("/dev/sdb")
    given = {**TUNED_SWAP, "kubelet_reservation": "gke"}
    set_memory(machine, before)
    planning.converge(machine, given)
    set_memory(machine, after)
    assert changes(machine, given) == []
    set_memory(machine, 2 * after)
    assert any("kubeReserved.memory" in line for line in changes(machine, given))


@pytest.mark.parametrize(
    ("slots", "others", "rate"),
    [
        pytest.param(5, {}, {}, id="the defaults suffice"),
        pytest.param(8, {}, {"registryPullQPS": 8, "registryBurst": 16}, id="raised"),
        pytest.param(8, {"registryBurst": 9}, {"registryPullQPS": 8}, id="the user's value stays"),
        pytest.param(8, {"registryPullQPS": 0}, {}, id="no limit"),
        pytest.param(UNLIMITED, {}, {"registryPullQPS": 0}, id="unlimited"),
    ],
)
def test_the_rate_follows_the_slots(slots, others, rate):
    assert pull_limits.rate_for(slots, others) == rate


@pytest.mark.parametrize(("downloads", "burst"), [("auto", 16), ("unmanaged", None)])
def test_unmanaged_leaves_the_rate(machine, downloads, burst):
    planning.converge(machine, {"kubelet_max_parallel_image_pulls": 8, "image_pulls_max_downloads": downloads})
    assert settings(machine).get("registryBurst") == burst


def test_a_sysctl_that_leaves_the_inventory_gets_its_first_value_back(machine, kernel):
    names = ("net.ipv4.tcp_rmem", "vm.swappiness")
    planning.converge(machine, {"node_tuning_sysctls": {"net/ipv4/tcp_rmem": [1, 2, 3], "vm.swappiness": 5}})
    planning.converge(machine, {"node_tuning_sysctls": {"net.ipv4.tcp_rmem": "4  5\t6"}})
    assert kernel(*names) == ["4 5 6", "1"]
    assert changes(machine, {"node_tuning_sysctls": {"net.ipv4.tcp_rmem": "4 5 6"}}) == []
    planning.converge(machine, {"node_tuning_state": "absent"})
    assert (kernel(*names), list(machine.at("/etc/sysctl.d").iterdir())) == (["4096 131072 6291456", "1"], [])


def test_limits_are_raised_and_never_lowered(machine, kernel):
    planning.converge(machine, {"node_tuning_limits": True})
    assert kernel("fs.inotify.max_user_instances", "vm.max_map_count") == ["8192", "1048576"]
    assert changes(machine, {"node_tuning_limits": True}) == []


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"vm.swapiness": 1}, "Did you mean vm.swappiness?"),
        ({"vm.swappiness": "low"}, "Give a whole number"),
        ({"net.ipv4.tcp_rmem": 1}, "3 whole numbers"),
        ({"net.ipv4.ip_forward": False}, "cut pods off"),
        ({"kernel.panic": 5}, "a kubelet sets it to 10"),
        ({"net.bridge.bridge-nf-call-iptables": 1}, "only while the module br_netfilter is loaded"),
        ({"vm.nr_hugepages": 4}, "Use node_tuning_hugepages"),
        ({"vm.dirty_*": 1}, "A wildcard may stand only in the name of a network interface"),
        ({"vm.//.//.etc.passwd": 1}, "no sysctl's name"),
        ({"vm.swappiness": "1\nkernel.panic = 1"}, "on one line"),
        ({"vm.swappiness": 1, "vm/swappiness": 2}, "is there twice"),
        ({"vm.dirty_ratio": 30}, "/etc/sysctl.d/zzz.conf would then set it to 10"),
    ],
)
def test_a_bad_sysctl_is_refused(machine, values, says):
    machine.write("/etc/sysctl.d/zzz.conf", "\ufeff; A comment\r\n-vm/dirty_ratio=10\r\n")
    with pytest.raises(ProvisionError) as refusal:
        changes(machine, {"node_tuning_sysctls": values})
    assert says in str(refusal.value)


def test_protect_kernel_defaults_brings_the_sysctls_that_the_node_lacks(machine, kernel):
    machine.write("/usr/lib/sysctl.d/50-theirs.conf", "kernel.panic=10")
    machine.write(path_of("kernel.panic"), "10")
    planning.converge(machine, {"kubelet_config_extra_args": {"protectKernelDefaults": True}})
    assert kernel("vm.overcommit_memory", "kernel.panic_on_oops") == ["1", "1"]
    assert "kernel.panic =" not in machine.at("/etc/sysctl.d/zz-kubenode-kubelet.conf").read_text()
    planning.converge(machine, {"kubelet_state": "absent"})
    assert list(machine.at("/etc/sysctl.d").iterdir()) == []


def test_swap_tune_comes_and_goes_with_the_swap(machine, kernel):
    names = ("vm.swappiness", "vm.min_free_kbytes", "vm.watermark_scale_factor")
    set_memory(machine, 2_000_000)
    machine.set_swap("/dev/sdb")
    planning.converge(machine, TUNED_SWAP)
    assert (kernel(*names), changes(machine, TUNED_SWAP)) == (["60", "65536", "200"], [])
    assert settings(machine, SWAP_DROP_IN)["evictionHard"] == {"memory.available": "48Mi"}
    machine.set_swap()
    assert "swap_tune does nothing" in " ".join(planning.converge(machine, TUNED_SWAP).warnings)
    assert (kernel(*names), machine.at(SWAP_DROP_IN).exists()) == (["1", "45056", "10"], False)


def test_the_two_drop_ins_share_the_flag_until_the_last_goes(machine):
    set_memory(machine, 2_000_000)
    machine.set_swap("/dev/sdb")
    machine.set_kubelet_config(failSwapOn=False)
    pods = {"kubelet_config_extra_args": {"maxPods": 50}}
    steps = [
        ({**pods, "swap_tune": False}, [True, False, True]),
        ({"kubelet_state": "absent", "swap_tune": True}, [False, True, True]),
        ({**pods, "swap_tune": False}, [True, False, True]),
        ({**pods, "swap_tune": True}, [True, True, True]),
        ({"kubelet_state": "absent"}, [False, True, True]),
        ({"swap_tune": False}, [False, False, False]),
    ]
    for given, present in steps:
        planning.converge(machine, given)
        assert [machine.at(path).exists() for path in (DROP_IN, SWAP_DROP_IN, UNIT_DROP_IN)] == present, given
        assert changes(machine, given) == []


def test_swap_tune_leaves_a_threshold_that_the_user_has_set_and_says_so(machine):
    machine.set_swap("/dev/sdb")
    made = planning.converge(
        machine, {**TUNED_SWAP, "kubelet_config_extra_args": {"evictionHard": {"memory.available": "500Mi"}}}
    )
    assert ("at 500Mi" in " ".join(made.warnings), machine.at(SWAP_DROP_IN).exists()) == (True, False)


def test_the_swappiness_file_of_the_first_release_is_kept_and_undone(machine, kernel):
    header = "# Managed by kubenode.provision, which overwrites any edit."
    machine.write("/etc/sysctl.d/zz-kubenode-swap.conf", f"{header}\n# Without this file: 60\nvm.swappiness = 1\n")
    assert changes(machine, {"swap_swappiness": 1}) == []
    planning.converge(machine, {"swap_state": "absent"})
    assert kernel("vm.swappiness") == ["60"]
