import gzip
import os
import shutil

import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.discovery.source import MAX_DEVICES
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.worker.config import config_file


def report(machine, sources=None, **core):
    return collect(
        Root(str(machine.path)),
        config_file.parse({"core": core, "sources": sources}, "the test").labels,
        node_name=lambda: "n1",
    )


def labels(machine, start, sources=None, **core):
    found = {name.partition("/")[2]: value for name, value in report(machine, sources, **core).values().items()}
    return {name.removeprefix(start): value for name, value in found.items() if name.startswith(start)}


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("5.14.0-362.el9.x86_64", {"full": "5.14.0-362.el9.x86_64", "major": "5", "minor": "14", "revision": "0"}),
        ("6.6.31+", {"full": "6.6.31", "major": "6", "minor": "6", "revision": "31"}),
        ("6.8-rc1", {"full": "6.8-rc1", "major": "6", "minor": "8", "revision": ""}),
        ("6.6.20+rpt-rpi-v8", {"full": "6.6.20_rpt-rpi-v8", "major": "6", "minor": "6", "revision": "20"}),
        ("6.12.48+deb13-amd64", {"full": "6.12.48_deb13-amd64", "major": "6", "minor": "12", "revision": "48"}),
        ("5.15.153.1-wsl2", {"full": "5.15.153.1-wsl2", "major": "5", "minor": "15", "revision": "153"}),
    ],
)
def test_kernel_versions_are_split_whatever_follows_the_numbers(machine, release, expected):
    machine.write("/proc/sys/kernel/osrelease", f"{release}\n")
    assert labels(machine, "kernel-version.") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'ID=ubuntu\nVERSION_ID="22.04"',
            {"ID": "ubuntu", "VERSION_ID": "22.04", "VERSION_ID.major": "22", "VERSION_ID.minor": "04"},
        ),
        ("NAME='Arch Linux'\nID='arch'\n", {"ID": "arch"}),
    ],
)
def test_os_release_is_read_through_an_absolute_link_below_the_root(machine, text, expected):
    machine.write("/usr/lib/os-release", text)
    machine.at("/etc/os-release").unlink()
    machine.at("/etc/os-release").symlink_to("/usr/lib/os-release")
    assert labels(machine, "system-os_release.") == expected


def test_memory_features_have_the_shape_of_a_node_feature(machine):
    for name in ("node0/x", "node1/x", "possible"):
        machine.write(f"/sys/devices/system/node/{name}", "")
    machine.write("/sys/bus/nd/devices/dax0.0/devtype", "nd_dax\n")
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0\n")
    machine.write("/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages", "4\n")
    features = report(machine).features
    assert features["instances"]["memory.nv"] == {"elements": [{"attributes": {"name": "dax0.0", "devtype": "nd_dax"}}]}
    assert features["attributes"]["memory.numa"] == {"elements": {"is_numa": "true", "node_count": "2"}}
    assert features["attributes"]["memory.hugepages"]["elements"] == {
        "enabled": "true",
        "hugepages-2Mi": "0",
        "hugepages-1Gi": "4",
    }
    assert labels(machine, "memory-") == {"numa": "true", "nv.present": "true", "nv.dax": "true"}


def test_a_file_overrides_a_discovered_label(machine):
    (machine.features_dir / "a").write_text("kernel-version.major=99")
    assert labels(machine, "kernel-version.")["major"] == "99"


def test_options_choose_the_labels_and_leave_the_features(machine):
    core = {"labelSources": ["all", "-system"], "labelWhiteList": "^kernel.*major$|os_release"}
    assert labels(machine, "", **core) == {"kernel-version.major": "6"}
    assert "system.osrelease" in report(machine, **core).features["attributes"]


@pytest.mark.parametrize(("text", "seconds"), [("1m30s", 90), ("10ms", 1), ("0s", float("inf")), ("-1s", float("inf"))])
def test_the_sleep_interval_reads_as_in_stock_nfd(text, seconds):
    assert config_file.parse({"core": {"sleepInterval": text}}, "the test").sleep_interval == seconds


CPUS = "/sys/devices/system/cpu"
USB = "/sys/bus/usb/devices"


@pytest.mark.parametrize(
    ("files", "start", "expected"),
    [
        pytest.param(
            {f"{CPUS}/cpuidle/current_driver": "intel_idle", "/sys/module/intel_idle/parameters/max_cstate": "0"},
            "cpu-cstate.",
            {"enabled": "false"},
            id="cstate",
        ),
        pytest.param(
            {
                f"{CPUS}/intel_pstate/status": "active",
                f"{CPUS}/intel_pstate/no_turbo": "0",
                f"{CPUS}/cpufreq/policy0/affected_cpus": "0",
                f"{CPUS}/cpufreq/policy0/scaling_governor": "performance",
                f"{CPUS}/cpufreq/policy1/affected_cpus": "",
                f"{CPUS}/cpufreq/policy1/scaling_governor": "powersave",
            },
            "cpu-pstate.",
            {"status": "active", "turbo": "true", "scaling_governor": "performance"},
            id="pstate passes over a policy with no CPU",
        ),
        pytest.param(
            {
                f"{CPUS}/cpu0/online": "0",
                f"{CPUS}/cpu1/topology/thread_siblings_list": "1,3",
                f"{CPUS}/cpu1/topology/physical_package_id": "0",
            },
            "cpu-hardware_",
            {"multithreading": "true"},
            id="topology passes over an offline CPU",
        ),
        pytest.param(
            {
                "/sys/module/kvm_amd/parameters/sev": "Y",
                "/sys/module/kvm_amd/parameters/sev_es": "N",
                "/sys/fs/cgroup/misc.capacity": "sev 9",
            },
            "cpu-security.",
            {"sev.enabled": "true"},
            id="security quantities are no labels",
        ),
        pytest.param(
            {"/sys/devices/vio/ibm,compression-v1/nx_gzip_caps": ""},
            "cpu-coprocessor.",
            {"nx_gzip": "true"},
            id="coprocessor",
        ),
        pytest.param(
            {}, "cpu-cpuid.", {"X87": "true", "AESNI": "true", "FXSROPT": "true"}, id="common flags are hidden"
        ),
        pytest.param(
            {"/boot/config-6.1.0-13-amd64": "CONFIG_PREEMPT=m\n# CONFIG_NO_HZ is not set\nCONFIG_SMP=y"},
            "kernel-config.",
            {"PREEMPT": "true"},
            id="kernel config",
        ),
        pytest.param({"/sys/fs/selinux/enforce": "1"}, "kernel-selinux.", {"enabled": "true"}, id="SELinux"),
        pytest.param(
            {
                "/sys/class/net/a/device/sriov_totalvfs": "8",
                "/sys/class/net/a/device/sriov_numvfs": "0",
                "/sys/class/net/bonding_masters": "",
            },
            "network-",
            {"sriov.capable": "true"},
            id="SR-IOV that is not set up",
        ),
        pytest.param({"/sys/block/sda/queue/rotational": "1"}, "storage-", {}, id="a rotating disk"),
        pytest.param({"/sys/block/sda/queue/rotational": "0"}, "storage-", {"nonrotationaldisk": "true"}, id="an SSD"),
        pytest.param(
            {
                **{
                    f"{USB}/1-1/{name}": value
                    for name, value in (("idVendor", "046d"), ("idProduct", "0825"), ("bDeviceClass", "00"))
                },
                f"{USB}/1-1/1-1:1.0/bInterfaceClass": "0e",
                f"{USB}/1-1/1-1:1.1/bInterfaceClass": "01",
                f"{USB}/1-1:1.0/bInterfaceClass": "0e",
            },
            "usb-",
            {"0e_046d_0825.present": "true"},
            id="USB takes the class from each interface",
        ),
        pytest.param(
            {"/proc/modules": "ib_uverbs 1 0\nrdma_ucm 1 0"},
            "rdma.",
            {"available": "true"},
            id="the built-in RDMA rule",
        ),
    ],
)
def test_each_source_gives_nfds_labels(machine, files, start, expected):
    machine.add_device("", files)
    assert (labels(machine, start), report(machine).warnings) == (expected, [])


def test_the_options_of_the_sources_are_honoured(machine):
    machine.add_pci("0000:01:00.0", "0b40", "8086", sriov_totalvfs="16")
    machine.write("/my/config.gz", "").write_bytes(gzip.compress(b'CONFIG_HZ=250\nCONFIG_NAME="x"\n'))
    sources = {
        "cpu": {"cpuid": {"attributeWhitelist": ["SSE"], "attributeBlacklist": ["SSE"]}},
        "kernel": {"kconfigFile": "/my/config.gz", "configOpts": ["HZ", "NAME"]},
        "pci": {"deviceClassWhitelist": ["0B"], "deviceLabelFields": ["device", "vendor"]},
    }
    assert labels(machine, "cpu-cpuid.", sources) == {"SSE": "true"}
    assert labels(machine, "kernel-config.", sources) == {"HZ": "250", "NAME": "x"}
    assert labels(machine, "pci-", sources) == {"8086_20b0.present": "true", "8086_20b0.sriov.capable": "true"}


def test_an_unreadable_device_costs_only_itself(machine):
    machine.add_pci("0000:01:00.0", "0302", "10de")
    machine.at("/sys/bus/pci/devices/0000:00:00.0/class").mkdir(parents=True)
    assert labels(machine, "pci-") == {"0302_10de.present": "true"}
    assert report(machine).warnings == ["Cannot read the device /sys/bus/pci/devices/0000:00:00.0: Is a directory."]


def test_an_unreadable_attribute_leaves_the_rest_of_its_device(machine):
    machine.add_device("/sys/class/net/a", {"device/sriov_totalvfs": "8", "speed/x": ""})
    found = report(machine)
    assert labels(machine, "network-") == {"sriov.capable": "true"}
    assert (found.unread, found.warnings[0].endswith("/a/speed: Is a directory.")) == ({"network.device"}, True)


def test_too_many_devices_are_refused(machine):
    for number in range(MAX_DEVICES + 1):
        os.mknod(machine.at(f"/sys/bus/pci/devices/{number}"))
    (warning,) = report(machine).warnings
    assert "lists 20001 devices, and the limit is 20000. Turn this source off." in warning


def test_a_kernel_without_pci_gives_no_warning_and_one_whose_sysfs_is_hidden_does(machine):
    shutil.rmtree(machine.at("/sys/bus"))
    assert "The source pci is incomplete" in " ".join(report(machine).warnings)
    machine.at("/sys/bus/cpu").mkdir(parents=True)
    assert report(machine).warnings == []
