"""The audit as a new user's first run, and on a node that is broken in each way that is worth an alert."""

import json
from typing import NamedTuple

import pytest

from lab import parts
from lab.cluster import inventory, wait_until_ready
from lab.joining import SERVING_CERTIFICATE
from lab.pki import Authority
from lab.support import wait_for

CONFIG = "/etc/containerd/config.toml"
DROP_INS = "/etc/systemd/system/containerd.service.d"
RESTART = "systemctl daemon-reload; systemctl restart containerd"


class Fault(NamedTuple):
    cause: str
    cure: str
    kind: str
    severity: str
    condition: tuple[str, str] | None = None
    """The Node's condition that has to show first."""


FAULTS = {
    "containerd is stopped": Fault("systemctl stop containerd", "systemctl start containerd", "runtime", "critical"),
    "containerd hangs": Fault("pkill -STOP -x containerd", "pkill -CONT -x containerd", "runtime", "critical"),
    "containerd runs without our settings": Fault(
        f"mv {DROP_INS} /root/drop-ins; {RESTART}", f"mv /root/drop-ins {DROP_INS}; {RESTART}", "runtime", "critical"
    ),
    "its config is broken": Fault(f"echo '[oops' >> {CONFIG}", f"sed -i '$d' {CONFIG}", "reboot", "critical"),
    "the kubelet is stopped": Fault("systemctl stop kubelet", "systemctl start kubelet", "kubelet", "critical"),
    "the kubelet is disabled": Fault(
        "systemctl disable kubelet", "systemctl add-wants multi-user.target kubelet", "reboot", "critical"
    ),
    "the network plugin has gone": Fault(
        f"mv /etc/cni/net.d /root/net.d; {RESTART}",
        f"cp -a /root/net.d /etc/cni; {RESTART}",
        "not_ready",
        "critical",
        ("Ready", "False"),
    ),
    "the API server is out of reach": Fault(
        "sed -i s/:6443/:6444/ /etc/kubernetes/kubelet.conf",
        "sed -i s/:6444/:6443/ /etc/kubernetes/kubelet.conf",
        "not_ready",
        "critical",
    ),
    "the kubelet's disk is read-only": Fault(
        "mount --rbind /var/lib/kubelet /var/lib/kubelet; mount -o remount,bind,ro /var/lib/kubelet",
        "mount -o remount,bind,rw /var/lib/kubelet",
        "disk",
        "critical",
    ),
    "a disk of fstab is missing": Fault(
        "echo 'UUID=1 /data xfs defaults' >> /etc/fstab", "sed -i '$d' /etc/fstab", "reboot", "critical"
    ),
    "a reboot is pending": Fault("touch /run/reboot-required", "rm /run/reboot-required", "pending_reboot", "warning"),
    "the mirror is down": Fault("systemctl stop registry", "systemctl start registry", "mirror", "warning"),
    "the worker is stopped": Fault(
        "systemctl stop kubenode-nfd-worker", "systemctl start kubenode-nfd-worker", "worker", "warning"
    ),
    # The kubelet keeps this condition for five minutes, so it comes last.
    "the disk is full": Fault(
        "fallocate -l $(($(df --output=avail / | tail -1) - 100000))K /full",
        "rm /full",
        "pressure",
        "warning",
        ("DiskPressure", "True"),
    ),
}
ALWAYS_IN_CI = ("nothing", "containerd is stopped", "the network plugin has gone")
ROWS = [
    pytest.param(fault, id=name, marks=[pytest.mark.ci] if name in ALWAYS_IN_CI else [])
    for name, fault in {"nothing": None, **FAULTS}.items()
]


@pytest.mark.ci_sample(3)
@pytest.mark.long
@pytest.mark.shares_a_node
@pytest.mark.lab(after="everything")
@pytest.mark.parametrize("fault", ROWS)
def test_each_fault_gets_its_severity(ansible, lab, node, fault):
    def audit():
        variables = {**parts.everything(lab), "kubenode_audit_fail_on": "critical"}
        code = ansible.run("kubenode.provision.audit", inventory([node], variables)).code
        findings = json.loads((ansible.folder / "kubenode-audit/audit.json").read_text())["findings"]
        return code, {(each["kind"], each["severity"]) for each in findings if each["severity"] != "advice"}, findings

    def conditions():
        return {(each["type"], each["status"]) for each in lab.admin.node(node.name)["status"]["conditions"]}

    if not fault:
        code, found, findings = audit()
        assert (code, found) == (0, set()), findings
        return
    node.wait_for_kubelet()
    wait_until_ready(lab.admin, node)
    node.run(fault.cause)
    wait_for("the Node's condition", lambda: not fault.condition or fault.condition in conditions(), 120, 1)
    code, found, findings = audit()
    node.run(fault.cure)
    assert (fault.kind, fault.severity) in found, findings
    assert code == (2 if fault.severity == "critical" else 0), findings


@pytest.mark.ci
@pytest.mark.lab(containerd="1.7")
def test_a_hand_edit_a_certificate_and_a_removed_flag_are_found_and_no_drift(audit, lab, node, tmp_path):
    node.write(SERVING_CERTIFICATE, Authority(tmp_path).issue(node.name, seconds=10 * 86400).decode())
    node.run("echo 'maxPods: 99' >> /var/lib/kubelet/config.yaml")
    node.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--pod-infra-container-image=pause\n")
    node.write("/etc/containerd/certs.d/docker.io/hosts.toml", '[host."https://me:hunter2@mirror.invalid"]\n')
    report = audit({"kubenode_audit_upgrade_to": "1.38", "kubenode_audit_cis": True})
    found = {(each["kind"], each["severity"]) for each in report["findings"] if each["kind"] != "cis"}
    upgrade = {("upgrade", severity) for severity in ("critical", "warning", "advice")}
    assert found == {("restart", "warning"), ("certificate", "critical"), *upgrade}
    assert "containerd 1.7" in str(report["findings"])
    assert report["nodes"][0]["survey"]["sysctl"]["net.ipv4.ip_forward"] == "1"
    assert "hunter2" not in str(report)
