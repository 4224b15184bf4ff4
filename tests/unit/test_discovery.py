import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.labels import options
from plugins.module_utils.labels.collector import collect


def report(machine, **core):
    return collect(
        Root(str(machine.path)), None, options.parse({"core": core}, "the test"), str(machine.path), lambda: "n1"
    )


def labels(machine, start, **core):
    found = {name.partition("/")[2]: value for name, value in report(machine, **core).values().items()}
    return {name.removeprefix(start): value for name, value in found.items() if name.startswith(start)}


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("5.14.0-362.el9.x86_64", {"full": "5.14.0-362.el9.x86_64", "major": "5", "minor": "14", "revision": "0"}),
        ("6.6.31+", {"full": "6.6.31", "major": "6", "minor": "6", "revision": "31"}),
        ("6.8-rc1", {"full": "6.8-rc1", "major": "6", "minor": "8", "revision": ""}),
        ("6.6.20+rpt-rpi-v8", {"full": "6.6.20_rpt-rpi-v8"}),
    ],
)
def test_kernel_versions_are_split_as_in_stock_nfd(machine, release, expected):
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
    assert options.parse({"core": {"sleepInterval": text}}, "the test").sleep_interval == seconds
