"""Sysctls on a node where others set them too, and in the forms that systemd and the kernel take."""

import pytest

from lab import planning
from plugins.module_utils.host.errors import ChangeError, ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.proof import network, node_health
from plugins.module_utils.resources import sysctl_files
from plugins.module_utils.tuning.sysctl_keys import are_same, path_of

OUR_FILE = "/etc/sysctl.d/zz-kubenode-tuning.conf"
PORTS = "net.ipv4.ip_local_reserved_ports"
PATTERN = "net.ipv4.conf.lxc*.rp_filter"
ABSENT = {"node_tuning_state": "absent"}


@pytest.fixture(autouse=True)
def kernel(machine):
    machine.write(path_of(PORTS), "\n")
    for interface in ("all", "default", "eth0", "lxc01"):
        machine.add_device(f"/proc/sys/net/ipv4/conf/{interface}", {"rp_filter": "2", "forwarding": "1"})
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "4\n")


def sysctls(values):
    return {"node_tuning_sysctls": values}


def plan(machine, given):
    return planning.plan(machine, planning.node_spec(given))


def filters(machine):
    return {path.parent.name: path.read_text().strip() for path in machine.at("/proc/sys").rglob("rp_filter")}


def enable_tuned(machine):
    machine.write("/etc/systemd/system/multi-user.target.wants/tuned.service", "")


@pytest.mark.parametrize(
    ("name", "written", "printed", "is_same"),
    [
        (PORTS, "6443,2379,2380", "2379-2380,6443", True),
        (PORTS, "2379,2381", "2379-2381", False),
        (PORTS, "9-1", "", False),
        ("kernel.watchdog_cpumask", "0,1", "0-1", True),
        ("kernel.sysrq", "0x1B0", "432", True),
        ("vm.swappiness", "010", "8", True),
        ("vm.swappiness", "010", "10", False),
        ("net.ipv4.tcp_fastopen_key", "1-A-b-0", "00000001-0000000a-0000000b-00000000", True),
        ("net.ipv4.tcp_allowed_congestion_control", "cubic reno", "reno cubic", True),
    ],
)
def test_a_value_is_compared_as_the_kernel_prints_it(name, written, printed, is_same):
    assert are_same(name, written, printed) == is_same


@pytest.mark.parametrize("ports", ["2379,2380,6443", "2379, 2380, 6443", [6443, "2379-2380"]])
def test_a_list_of_ports_is_no_change_once_the_kernel_has_joined_it(machine, ports):
    planning.converge(machine, sysctls({PORTS: ports}))
    machine.write(path_of(PORTS), "2379-2380,6443\n")
    assert not plan(machine, sysctls({PORTS: ports})).actions


def test_a_value_in_hexadecimal_is_judged_as_its_number(machine):
    with pytest.raises(ProvisionError, match="Give at most"):
        plan(machine, sysctls({"vm.min_free_kbytes": "0xffffff"}))


@pytest.mark.parametrize("key", [PATTERN, f"-{PATTERN}", "net/ipv4/conf/lxc*/rp_filter"])
def test_a_pattern_holds_for_interfaces_that_come_later_and_is_taken_back(machine, key):
    made = planning.converge(machine, sysctls({key: 0}))
    assert f"{PATTERN}: 2 → 0" in planning.lines(made)
    assert f"\n{PATTERN} = 0\n" in machine.at(OUR_FILE).read_text()
    assert filters(machine) == {"all": "2", "default": "2", "eth0": "2", "lxc01": "0"}
    machine.write(path_of("net.ipv4.conf.lxc02.rp_filter"), "0")
    assert not plan(machine, sysctls({key: 0})).actions
    planning.converge(machine, ABSENT)
    assert set(filters(machine).values()) == {"2"}


def test_the_test_pod_gets_a_new_pattern_and_no_boot_does_until_it_is_proven(machine, monkeypatch):
    trial = machine.at("/run/sysctl.d/zzz-kubenode-trial.conf")
    monkeypatch.setattr(network, "open_connection", lambda: trial.read_text() if trial.exists() else "")
    monkeypatch.setattr(node_health, "_SECONDS_TO_ANSWER_AGAIN", 0)
    with pytest.raises(ChangeError, match=r"cali\*\.rp_filter = 1"):
        planning.converge(machine, sysctls({"net.ipv4.conf.cali*.rp_filter": 1}))
    assert not machine.at(OUR_FILE).exists()


def test_a_pattern_passes_over_a_key_that_a_file_names_as_systemd_does(machine):
    machine.write("/etc/sysctl.d/10-security.conf", "net.ipv4.conf.eth0.rp_filter=2\n-net.ipv4.conf.all.rp_filter\n")
    made = planning.converge(machine, sysctls({"net.ipv4.conf.*.rp_filter": 0, "net.ipv4.conf.lxc01.rp_filter": 1}))
    assert filters(machine) == {"all": "2", "default": "0", "eth0": "2", "lxc01": "1"}
    assert "10-security.conf sets net.ipv4.conf.eth0.rp_filter to 2, and systemd lets no pattern" in made.warnings[0]


def test_a_dash_lets_a_key_be_missing(machine):
    given = sysctls({"-kernel.no_such": 1, "-vm.swappiness": 5, "-net.ipv4.conf.later0.rp_filter": 0})
    planning.converge(machine, given)
    lines = [line for line in machine.at(OUR_FILE).read_text().splitlines() if not line.startswith("#")]
    assert lines == ["vm.swappiness = 5", "-net.ipv4.conf.later0.rp_filter = 0"]
    assert not plan(machine, given).actions


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"net.ipv4.conf.cali*.forwarding": 0}, "cut pods off"),
        ({"net.ipv4.conf.lxc*.rp_fliter": 0}, "no sysctl of any interface"),
        ({PATTERN: "off"}, "Give a whole number"),
        ({PORTS: "http"}, "Give numbers and ranges"),
    ],
)
def test_a_bad_pattern_or_list_is_refused(machine, values, says):
    machine.write("/etc/sysctl.d/k8s.conf", "net.ipv4.ip_forward=1")
    with pytest.raises(ProvisionError, match=says):
        plan(machine, sysctls(values))


def test_other_files_with_the_same_key_are_named(machine):
    machine.write("/etc/sysctl.d/10-db.conf", "vm.swappiness=1")
    machine.write("/etc/sysctl.d/11-same.conf", "vm.swappiness=0x5")
    theirs = machine.write("/etc/sysctl.conf", "vm.swappiness=0")
    warnings = planning.converge(machine, sysctls({"vm.swappiness": 5})).warnings
    assert [warning.split()[0] for warning in warnings] == ["/etc/sysctl.conf"]
    assert "/etc/sysctl.d/10-db.conf" in sysctl_files.overridden_by_ours(Root(str(machine.path)))[0]
    assert theirs.read_text() == "vm.swappiness=0"


def test_with_tuned_a_line_of_sysctl_conf_is_set_aside_and_later_put_back(machine):
    enable_tuned(machine)
    content = b"# caf\xe9\r\n  vm/swappiness = 0\r\nnet.ipv4.tcp_fastopen_key=hunter2"
    theirs = machine.write("/etc/sysctl.conf", "")
    theirs.write_bytes(content)
    theirs.chmod(0o640)
    made = planning.converge(machine, sysctls({"vm.swappiness": 5}))
    assert [line[:1] for line in theirs.read_bytes().splitlines()] == [b"#", b"#", b"n"]
    assert "hunter2" not in str(made.diffs())
    assert not made.warnings
    assert not plan(machine, sysctls({"vm.swappiness": 5})).actions
    planning.converge(machine, ABSENT)
    assert theirs.read_bytes() == content
    assert theirs.stat().st_mode & 0o777 == 0o640


def test_a_profile_of_tuned_that_would_have_the_last_word_is_refused(machine):
    enable_tuned(machine)
    machine.write("/etc/tuned/active_profile", "guest\n")
    machine.write("/usr/lib/tuned/profiles/guest/tuned.conf", "[main]\ninclude=base\n")
    machine.write("/usr/lib/tuned/base/tuned.conf", "[sysctl]\nvm.swappiness = 10\n")
    assert plan(machine, sysctls({"vm.swappiness": 5})).actions
    machine.write("/etc/tuned/tuned-main.conf", "reapply_sysctl = 0\n")
    with pytest.raises(ProvisionError, match="tuned would then set it to 10, from /usr/lib/tuned/base"):
        plan(machine, sysctls({"vm.swappiness": 5}))


@pytest.mark.parametrize(
    ("file", "text", "wins"),
    [
        ("/etc/sysctl.d/20-storage.conf", "vm.nr_hugepages = 4", False),
        ("/etc/sysctl.conf", "vm.nr_hugepages=4", False),
        ("/etc/tmpfiles.d/pages.conf", "w /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages - - - - 4", True),
    ],
)
def test_another_file_that_sets_the_huge_pages_is_named(machine, file, text, wins):
    machine.write(file, f"{text}\n")
    given, words = {"node_tuning_hugepages": {"2Mi": 8}}, f"{file} sets the huge pages of 2Mi to 4"
    assert not plan(machine, {"node_tuning_hugepages": {"2Mi": 4}}).warnings
    if not wins:
        assert words in plan(machine, given).warnings[0]
        enable_tuned(machine)
    with pytest.raises(ProvisionError, match=f"{words}, and would win at boot"):
        plan(machine, given)
