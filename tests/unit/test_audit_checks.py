"""The audit's checks of the kubelet, on a root folder. The scenario `recipes` runs them on a real node."""

import re
import sys

import pytest
import yaml

from lab import planning
from lab.root_folder import KUBELET, KUBELET_CONFIG, RootFolder
from plugins.module_utils.audit import cis, memory
from plugins.module_utils.host.root import Root
from plugins.module_utils.resources import next_boot
from plugins.module_utils.run.machine import Machine

ENABLED = "/etc/systemd/system/multi-user.target.wants/kubelet.service"
WITH_DROP_INS = [*KUBELET, "--config-dir=/etc/drop-ins"]


@pytest.fixture
def folder(tmp_path):
    made = RootFolder(tmp_path)
    made.write(ENABLED, "")
    made.write("/etc/kubernetes/kubelet.conf", "")
    return made


def started(folder, command=KUBELET, **fields):
    folder.set_kubelet_config(**fields)
    folder.start_kubelet(command=command)
    return Machine(Root(str(folder.path)), planning.runner(), sys.executable).look(planning.node_spec({}), {})


def failed(node, skipped=()):
    return {check for check, outcome in cis.run(node, skipped).outcomes.items() if outcome == "failed"}


@pytest.mark.parametrize(
    ("check", "weak"),
    [
        ("4.2.1", {"authentication": {"anonymous": {"enabled": True}}}),
        ("4.2.2", {"authorization": {"mode": "AlwaysAllow"}}),
        ("4.2.3", {}),
        ("4.2.4", {"readOnlyPort": 10255}),
        ("4.2.6", {"makeIPTablesUtilChains": False}),
        ("4.2.9", {"tlsCertFile": "/only/a/certificate"}),
        ("4.2.10", {}),
        ("4.2.11", {"featureGates": {"RotateKubeletServerCertificate": False}}),
        ("4.2.12", {"tlsCipherSuites": ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_RSA_WITH_RC4_128_SHA"]}),
        ("4.2.13", {"podPidsLimit": -1}),
        ("4.2.14", {}),
    ],
)
def test_a_cis_failure_gives_the_setting_that_mends_it_from_a_drop_in(folder, check, weak):
    folder.write("/etc/drop-ins/10.conf", "")
    findings = cis.run(started(folder, WITH_DROP_INS, **weak), ()).findings
    (fix,) = (finding.fix for finding in findings if finding.problem.startswith(f"Check {check} "))
    setting = re.match("Put `(.*?)` in `kubelet_config_extra_args`. That may break ", fix)[1]
    folder.write("/etc/drop-ins/10.conf", yaml.safe_dump(yaml.safe_load(setting)))
    assert check not in failed(started(folder, WITH_DROP_INS, **weak))


def test_a_flag_wins_over_the_files_and_is_named(folder):
    node = started(folder, [*KUBELET, "--read-only-port=1", "--hostname-override=a"], readOnlyPort=0)
    assert failed(node) >= {"4.2.4", "4.2.7"}
    assert "remove the flag `--read-only-port`" in str(cis.run(node, ()).findings)
    assert cis.run(node, ["4.2.7"]).outcomes.items() >= {("4.2.7", "skipped"), ("4.2.8", "not judged")}


def test_a_kubelet_with_no_config_file_has_the_old_open_defaults(folder):
    open_doors = {"4.2.1", "4.2.2", "4.2.4"}
    assert failed(started(folder)) & open_doors == set()
    assert failed(started(folder, [KUBELET[0], KUBELET[2]])) >= open_doors


def test_only_the_flags_zero_keeps_an_idle_stream_open(folder):
    assert "4.2.5" not in failed(started(folder, streamingConnectionIdleTimeout="0s"))
    assert "4.2.5" in failed(started(folder, [*KUBELET, "--streaming-connection-idle-timeout=0"]))


def test_the_mode_of_every_config_file_counts(folder):
    node = started(folder, WITH_DROP_INS)
    folder.at(KUBELET_CONFIG).chmod(0o600)
    assert "4.1.9" not in failed(node)
    folder.write("/etc/drop-ins/10.conf", "").chmod(0o640)
    assert "Run `chmod 600 /etc/drop-ins/10.conf`." in str(cis.run(node, ()).findings)


@pytest.mark.parametrize(("address", "outcome"), [("0.0.0.0:10249", "failed"), ("", "passed")])
def test_kube_proxy_is_judged_by_the_config_in_its_pod(folder, address, outcome):
    node = started(folder)
    assert cis.run(node, ()).outcomes["4.3.1"] == "not judged"
    folder.write("/proc/7/comm", "kube-proxy\n")
    folder.write("/proc/7/cmdline", "kube-proxy\0--config=/config.conf\0")
    folder.write("/proc/7/root/config.conf", f"metricsBindAddress: '{address}'")
    assert cis.run(node, ()).outcomes["4.3.1"] == outcome


@pytest.mark.parametrize(
    ("fields", "files", "words"),
    [
        pytest.param(
            {}, {"/etc/fstab": "/swap.img none swap sw 0 0", "/swap.img": ""}, "Swap comes on at boot", id="swap"
        ),
        pytest.param({}, {"/etc/fstab": "UUID=1 /data xfs defaults"}, "emergency mode", id="a missing disk"),
        pytest.param({}, {"/etc/fstab": "UUID=1 /data xfs nofail\n#/dev/a /b xfs"}, None, id="an optional disk"),
        pytest.param({}, {"/etc/fstab": "UUID=1 /data xfs", "/dev/disk/by-uuid/1": ""}, None, id="a present disk"),
        pytest.param({"protectKernelDefaults": True}, {}, "`kernel.panic=10`", id="sysctls that nothing sets"),
        pytest.param({"resolvConf": "/run/mine"}, {"/run/mine": ""}, "gone after the next boot", id="a file in /run"),
        pytest.param(
            {},
            {"/var/lib/kubelet/cpu_manager_state": '{"policyName": "static"}'},
            "another `cpuManagerPolicy`",
            id="a stale checkpoint",
        ),
    ],
)
def test_a_node_that_would_not_come_back(folder, fields, files, words):
    for path, text in files.items():
        folder.write(path, text)
    problems = [finding.problem for finding in next_boot.obstacles(started(folder, **fields))]
    assert [str(words) in problem for problem in problems] == [True] * bool(words), problems


def test_a_kubelet_that_nothing_starts_at_boot(folder):
    folder.at(ENABLED).unlink()
    assert [each.fix for each in next_boot.obstacles(started(folder))] == ["Run `systemctl enable kubelet.service`."]


@pytest.mark.parametrize(("reserved", "kinds"), [("299Mi", ["reservation"]), ("301Mi", []), ("0", [])])
def test_a_reservation_below_what_the_daemons_use(folder, reserved, kinds):
    node = started(folder, kubeReserved={"memory": reserved})
    folder.write("/proc/100/cgroup", "0::/system.slice/kubelet.service\n")
    for group, mebibytes in (("system.slice", 300), ("system.slice/kubelet.service", 100)):
        folder.write(f"/sys/fs/cgroup/{group}/memory.stat", f"anon {mebibytes << 20}\nfile_mapped 0\n")
    assert [finding.kind for finding in memory.findings(node)] == kinds


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        pytest.param({}, ["eviction"], id="the default threshold"),
        pytest.param({"evictionHard": {"memory.available": "48Mi"}}, [], id="a lower one"),
        pytest.param({"evictionHard": {}, "evictionSoft": {"memory.available": "10%"}}, ["eviction"], id="a soft one"),
        pytest.param({"memorySwap": {}}, [], id="no pod swaps"),
    ],
)
def test_eviction_that_fires_before_swap_is_used(folder, fields, kinds):
    folder.set_swap("/swapfile")
    folder.write("/proc/zoneinfo", "  pages free 1\n    low 8000\n  pages free 1\n    low 8000\n")
    node = started(folder, **{"failSwapOn": False, "memorySwap": {"swapBehavior": "LimitedSwap"}, **fields})
    assert [finding.kind for finding in memory.findings(node)] == kinds
