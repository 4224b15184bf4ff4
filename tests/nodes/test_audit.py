"""The audit as a new user's first run."""

import pytest

from lab.joining import SERVING_CERTIFICATE
from lab.pki import Authority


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
