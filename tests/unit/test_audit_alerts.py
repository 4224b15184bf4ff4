"""Severities, the survey, certificates and upgrades."""

import json
import sys
import time

import pytest

from lab import planning
from lab.collection import Ansible
from lab.control_plane import kubeconfig
from lab.pki import Authority
from lab.root_folder import KUBELET
from lab.stand_ins import StandIns
from plugins.module_utils.audit import certificates, notes, upgrade
from plugins.module_utils.audit.findings import drift
from plugins.module_utils.engine.changes import Change, shown
from plugins.module_utils.host.root import Root
from plugins.module_utils.run.machine import Machine
from plugins.plugin_utils.audit import report

DAY = 86400
PKI = "/var/lib/kubelet/pki"
ROTATING = f"{PKI}/kubelet-client-current.pem"


def running(machine, version="Kubernetes v1.30.3", flags=(), **fields):
    machine.set_kubelet_config(**fields)
    machine.write("/etc/default/kubelet", f"KUBELET_EXTRA_ARGS={' '.join(flags)}")
    machine.start_kubelet(command=[*KUBELET, *flags], age=-1)
    return Machine(Root(str(machine.path)), planning.runner(version), sys.executable).look(planning.node_spec({}), {})


@pytest.mark.parametrize(
    ("client", "rotates", "days", "expected"),
    [
        pytest.param(ROTATING, True, 60, [("warning", "serving")], id="a stock node"),
        pytest.param(ROTATING, True, 100, [], id="far off"),
        pytest.param(ROTATING, False, 60, [("warning", "client"), ("warning", "serving")], id="no rotation"),
        pytest.param(
            "/fixed.pem", True, 20, [("critical", "client"), ("warning", "serving")], id="not the rotating one"
        ),
        pytest.param(ROTATING, True, 5, [("critical", "client"), ("warning", "serving")], id="its renewal is overdue"),
    ],
)
def test_a_certificate_that_will_expire(machine, tmp_path, client, rotates, days, expected):
    pem = Authority(tmp_path).issue("system:node:a", seconds=365 * DAY).decode()
    for path in (client, f"{PKI}/kubelet.crt"):
        machine.write(path, pem)
    user = {"client-certificate": client, "client-key": client}
    machine.write("/etc/kubernetes/kubelet.conf", json.dumps(kubeconfig({"server": "https://127.0.0.1:1"}, user)))
    found = list(certificates.findings(running(machine, rotateCertificates=rotates), time.time() + (365 - days) * DAY))
    assert [(each.severity, "client" if "client cert" in each.problem else "serving") for each in found] == expected


@pytest.mark.parametrize(
    ("target", "flags", "fields", "says"),
    [
        ((1, 35), ["--pod-infra-container-image=a"], {}, "from 1.35 on would not start: it has no flag"),
        ((1, 34), ["--pod-infra-container-image=a"], {}, ""),
        ((1, 33), [], {"featureGates": {"PodHostIPs": True}}, "from 1.32 on would not start: it has no feature gate"),
        ((1, 31), [], {"featureGates": {"CPUManager": True}}, "final or deprecated"),
        ((1, 35), [], {"featureGates": {"ComponentSLIs": True}}, "from 1.35 on would not start"),
        ((1, 36), [], {"featureGates": {"HonorPVReclaimPolicy": True}}, "from 1.36 on would not start"),
        ((1, 37), [], {"featureGates": {"SidecarContainers": True}}, "from 1.37 on would not start"),
        ((1, 32), [], {"runOnce": True}, "runOnce"),
        ((1, 39), [], {}, "up to 1.37"),
    ],
)
def test_what_would_stop_an_upgrade(machine, target, flags, fields, says):
    machine.write("/etc/kubernetes/kubelet.conf", "")
    found = list(upgrade.findings(running(machine, flags=flags, **fields), target))
    assert [says in each.problem for each in found] == [True] * bool(says), found


@pytest.mark.parametrize(("also_elsewhere", "count"), [(False, 0), (True, 1)])
def test_a_flag_that_kubeadm_takes_out_itself_is_no_finding(machine, also_elsewhere, count):
    flag = "--pod-infra-container-image=a"
    machine.write("/etc/kubernetes/kubelet.conf", "")
    machine.write("/var/lib/kubelet/kubeadm-flags.env", f'KUBELET_KUBEADM_ARGS="{flag}"')
    assert len(list(upgrade.findings(running(machine, flags=[flag] * also_elsewhere), (1, 35)))) == count


@pytest.mark.parametrize(("fields", "count"), [({}, 1), ({"failCgroupV1": False}, 0)])
def test_cgroup_v1_stops_1_35_unless_it_is_allowed(machine, fields, count):
    machine.at("/sys/fs/cgroup/cgroup.controllers").unlink()
    found = list(upgrade.findings(running(machine, **fields), (1, 35)))
    assert [each.severity for each in found if "cgroup v1" in each.problem] == ["critical"] * count


def test_what_calls_for_no_action_is_a_note_in_the_audit_and_no_warning(machine):
    machine.write("/etc/sysctl.d/50-theirs.conf", "vm.swappiness = 30\n")
    assert not planning.converge(machine, {"node_tuning_sysctls": {"vm.swappiness": 5}}).warnings
    found = notes.of(running(machine, "Kubernetes v1.38.0"))
    assert found == [
        "/etc/sysctl.d/50-theirs.conf sets vm.swappiness to 30. Our file comes later, and wins with 5.",
        "Kubernetes 1.38.0 is newer than 1.37, whose fields we know.",
    ]
    made = report.build({"a": {"audit": {"labels": {}, "config": {}, "findings": [], "notes": found}}}, "now")
    assert made["findings"] == []
    assert f"a: {found[0]}" in report.page(made)


def test_drift_is_data_and_is_never_cut_short():
    changes = [Change(f"key-{number}", "a", shown("b" * 900)) for number in range(30)]
    made = report.build({"a": {"audit": {"labels": {}, "config": {}, "findings": [drift(changes).to_json()]}}}, "now")
    assert made["findings"][0]["changes"][29] == {"what": "key-29", "before": "a", "after": "b" * 900, "why": ""}
    assert "key-29: a" in report.page(made)


def test_with_no_variables_it_surveys_and_fails_only_as_asked(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a", "b")
    nodes["a"].write("/proc/sys/vm/swappiness", "10")
    nodes["a"].write("/proc/cmdline", "root=/dev/a nosmt netroot=iscsi:me:hunter2@a")
    nodes["a"].set_swap("/swap.img")

    def audit(**variables):
        code = nodes.ansible.run("kubenode.provision.audit", nodes.inventory(variables)).code
        made = json.loads((tmp_path / "kubenode-audit/audit.json").read_text())
        return code, {each["kind"]: each["severity"] for each in made["findings"]}, made

    code, kinds, made = audit(kubenode_audit_fail_on="never")
    assert code == 0
    assert kinds == {"kubelet": "critical", "unchecked": "warning"}
    differing = {each["name"] for each in made["differences"]}
    assert differing >= {"sysctl: vm.swappiness", "kernel argument: nosmt", "swap: areas"}
    assert "kernel argument: root" not in differing
    assert "hunter2" not in str(made)
    given = {"node_tuning_sysctls": {"vm.swappiness": 5}, "kubenode_audit_skip": ["kubelet", "unchecked"]}
    assert audit(**given, kubenode_audit_fail_on="warning")[:2] == (0, {"unmanaged": "advice"})
    assert audit(**given)[0] == 2
    bad = {"swap_size": "plenty", "kubenode_expected_gpus": "many", "node_tuning_sysctls": {"vm.swappiness": 5}}
    code, kinds, made = audit(**bad)
    assert kinds == {"kubelet": "critical", "unchecked": "warning", "unmanaged": "advice"}
    assert [words in str(made["findings"]) for words in ("plenty", "many")] == [True, True]
