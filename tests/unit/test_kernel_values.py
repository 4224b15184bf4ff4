"""A value of the kernel has one guard, whether it comes as a sysctl, a module option or a kernel argument."""

from pathlib import Path

import pytest

from lab import planning
from plugins.module_utils.host.errors import ProvisionError

INDEX = "/lib/modules/6.1.0-13-amd64"
BUCKETS = "net.netfilter.nf_conntrack_buckets"


@pytest.fixture
def plan(machine):
    machine.write("/proc/modules", "nf_conntrack 4096 3 - Live 0x0\n")
    machine.write(f"{INDEX}/modules.dep", "kernel/nf_conntrack.ko.xz:\nkernel/ip_vs.ko.xz:\nkernel/dummy.ko.xz:\n")
    machine.write("/etc/modules-load.d/a.conf", "nf_conntrack\n")
    machine.write("/sys/module/nf_conntrack/parameters/hashsize", "65536\n")
    machine.add_device("/proc/sys/net/netfilter", {"nf_conntrack_buckets": "65536", "nf_conntrack_max": "65536"})
    machine.write("/proc/sys/kernel/pid_max", "4194304\n")
    machine.write("/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n")
    machine.write("/etc/debian_version", "trixie/sid")
    machine.write("/boot/grub/grub.cfg", Path(__file__).with_name("ubuntu_grub.cfg").read_text())
    machine.write("/proc/cmdline", "root=UUID=1 ro quiet\n")

    def run(*command):
        if "--show-depends" in command:
            return f"insmod {INDEX}/kernel/{command[-1]}.ko.xz"
        if command[0] == "sh":
            return "quiet " + command[2].partition("_DEFAULT ")[2].partition('"')[0]
        return "" if command[0].endswith("-probe") else planning.runner()(*command)

    def make(args=None, options=None, sysctls=None, **more):
        given = {"node_boot_kernel_args": args, "node_tuning_module_options": options, "node_tuning_sysctls": sysctls}
        return planning.plan(machine, planning.node_spec({**given, **more, "kubenode_reboot": "needed"}), run)

    return make


def hashsize(number):
    return {"nf_conntrack": {"hashsize": number}}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        pytest.param({"sysctls": {BUCKETS: 2**28}}, "would take 2048Mi", id="a large table as a sysctl"),
        pytest.param({"options": hashsize(2**28)}, "would take 2048Mi", id="as a module option"),
        pytest.param({"options": hashsize("0x10000000")}, "would take 2048Mi", id="in hexadecimal"),
        pytest.param({"args": [f"nf-conntrack.hashsize={2**28}"]}, "would take 2048Mi", id="as an argument"),
        pytest.param({"args": [f"sysctl.{BUCKETS}={2**28}"]}, "would take 2048Mi", id="as a sysctl in an argument"),
        pytest.param({"options": hashsize(1024)}, "nf_conntrack_max is 8192", id="a small table"),
        pytest.param({"args": ["nf_conntrack.hashsize=1024"]}, "nf_conntrack_max is 8192", id="and as an argument"),
        pytest.param({"options": {"ip_vs": {"conn_tab_bits": 27}}}, "Give at most 26", id="the table of IPVS"),
        pytest.param({"args": ["sysctl.kernel.pid_max=999"]}, "at least 32768", id="a limit"),
        pytest.param({"args": ["sysctl.vm.overcommit_memory=2"]}, "a kubelet sets it to 1", id="the kubelet's own"),
        pytest.param(
            {"args": ["sysctl.vm.min_free_kbytes=900000", "sysctl.vm.watermark_scale_factor=2500"]},
            "of memory free",
            id="two that harm together",
        ),
        pytest.param({"args": ["nomodule"]}, "no pod would get one", id="no modules"),
        pytest.param({"args": ["module_blacklist=dccp,veth"]}, "keeps veth out, but", id="a module that is needed"),
        pytest.param({"args": ["modprobe.blacklist=overlay"]}, "the container runtime needs it", id="through modprobe"),
    ],
)
def test_a_harmful_value_is_refused_however_it_comes(plan, machine, given, says):
    machine.write("/proc/meminfo", "MemTotal: 4000000 kB\nMemAvailable: 1048576 kB\n")
    with pytest.raises(ProvisionError, match=says):
        plan(**given)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        pytest.param(
            {"options": hashsize(32768), "sysctls": {BUCKETS: 16384}},
            "node_tuning_module_options has nf_conntrack hashsize=32768, but node_tuning_sysctls has",
            id="an option and a sysctl",
        ),
        pytest.param(
            {"options": hashsize(32768), "args": ["nf_conntrack.hashsize=16384"]},
            "but node_boot_kernel_args has nf_conntrack.hashsize=16384",
            id="an option and an argument",
        ),
        pytest.param(
            {"args": ["sysctl.vm.swappiness=1"], "sysctls": {"vm.swappiness": 2}},
            "sysctl.vm.swappiness=1, but node_tuning_sysctls has vm.swappiness: 2",
            id="an argument and a sysctl",
        ),
        pytest.param({"args": ["numa_balancing=disable", "sysctl.kernel.numa_balancing=1"]}, "one value", id="a word"),
        pytest.param(
            {"args": ["sysctl.net.nf_conntrack_max=99999"], "sysctls": {"net.netfilter.nf_conntrack_max": 88888}},
            "one value",
            id="a sysctl's two names",
        ),
        pytest.param(
            {"args": ["ipv6.disable=1", "sysctl.net.ipv6.conf.all.forwarding=1"]},
            "the kernel has no net.ipv6",
            id="IPv6",
        ),
        pytest.param(
            {"args": ["transparent_hugepage=never"], "node_tuning_transparent_hugepages": "madvise"},
            "but node_tuning_transparent_hugepages has madvise",
            id="transparent huge pages",
        ),
        pytest.param(
            {"args": ["module_blacklist=dummy"], "node_tuning_modules": ["dummy"]},
            "keeps dummy out, but /etc/modules-load.d/kubenode.conf loads it",
            id="a module to load and to keep out",
        ),
    ],
)
def test_two_variables_that_give_one_value_differently_are_refused(plan, given, says):
    with pytest.raises(ProvisionError, match=says):
        plan(**given)


@pytest.mark.parametrize(
    "given",
    [
        pytest.param({"options": hashsize("0x8000"), "sysctls": {BUCKETS: 32768}}, id="one value in two spellings"),
        pytest.param(
            {"options": hashsize(1024), "sysctls": {"net.netfilter.nf_conntrack_max": 65536}},
            id="a small table with a limit of its own",
        ),
        pytest.param(
            {"args": ["nf_conntrack.hashsize=1024", "sysctl.net.netfilter.nf_conntrack_max=262144"]},
            id="and with both as arguments",
        ),
        pytest.param({"args": ["console=tty0", "console=ttyS0", "sysctl.vm.swappiness=1"]}, id="a word that repeats"),
    ],
)
def test_values_that_agree_go_through(plan, given):
    assert plan(**given).actions
