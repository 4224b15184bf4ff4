"""The README's job, as a new user runs it. `make test` runs this file."""

import re

from lab.collection import install_from_git
from lab.main_job import MAIN_JOB, schedule_by_label

NFD = "feature.node.kubernetes.io"
SWAP_FILE = "/var/lib/kubenode/swapfile.512M"
WORKER = "kubenode-nfd-worker"
READ_CONFIGZ = """
import http.client, ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.load_verify_locations("/etc/kubernetes/pki/ca.crt")
tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
tls.load_cert_chain("/var/lib/kubelet/pki/kubelet-client-current.pem")
connection = http.client.HTTPSConnection("127.0.0.1", 10250, context=tls)
connection.request("GET", "/configz")
print(connection.getresponse().status)
"""


def test_the_job_does_what_its_plan_says_and_a_second_run_changes_nothing(ansible, play, audit, lab, node, tmp_path):
    ansible.collections = install_from_git(tmp_path / "from-git")
    lab.admin.start_pod("older")
    node.run("rm -f /run/kubenode*")
    files, labels, starts = node.files(), lab.admin.labels(node.name), node.starts_of("kubelet")

    plan = play({**MAIN_JOB, "kubenode_plan_file": "plan.md"}, "--check").succeeded().output
    assert len(plan.splitlines()) <= 60
    for words in ("maxParallelImagePulls: 1 → 5", "swap: none → 512M", "kubelet.service: running → restarted, because"):
        assert words in plan
    assert node.files() == files
    assert "kubenode" not in node.run("ls /run")

    outcome = play({**MAIN_JOB, "feature_files_wait": True}).succeeded()
    assert "a new pod, its own network, the Service address, DNS. Not checked: /configz." in outcome.output
    assert "Older pods keep their swap limit" in outcome.said
    assert node.starts_of("kubelet") == starts + 1
    assert "canary" not in node.run("ls /etc/kubernetes/manifests") + str(lab.admin.call("GET", "/api/v1/pods"))
    planned = re.findall(r"(?m)^- `(.*)=(.*)`$", (ansible.folder / "plan.md").read_text())
    assert lab.admin.labels(node.name) == labels | dict(planned)
    assert_has_the_settings(lab, node)
    assert_has_the_labels(lab, node)
    assert lab.swap_limit_of("older", node) == 0
    assert play(MAIN_JOB).succeeded().changed == 0
    lab.admin.end_pod("older")
    assert audit(MAIN_JOB)["findings"] == []

    schedule_by_label(lab.admin, node, "selective")
    assert node.run(f"systemctl show --value --property=NRestarts {WORKER}") == "0\n"
    node.run(f"systemctl is-enabled {WORKER} && systemd-analyze security --threshold=30 {WORKER}")


def assert_has_the_settings(lab, node):
    config = node.configz()
    assert config["maxParallelImagePulls"] == 5
    assert config["serializeImagePulls"] is False
    assert config["memorySwap"] == {"swapBehavior": "LimitedSwap"}
    assert node.run(f"swapon --show=NAME --noheadings; stat -c '%s %a' {SWAP_FILE}").split() == [
        SWAP_FILE,
        str(512 * 2**20),
        "600",
    ]
    memory = int(lab.admin.node(node.name)["status"]["capacity"]["memory"].removesuffix("Ki")) * 1024
    assert abs(lab.swap_limit_of_a_new_pod(node) - 64 * 2**20 / memory * 512 * 2**20) < 2**20


def assert_has_the_labels(lab, node):
    assert lab.admin.labels(node.name).items() >= {
        ("example.com/rack", "r12"),
        (f"{NFD}/configuration-complete", "true"),
        (f"{NFD}/memory-swap.behavior", "LimitedSwap"),
        (f"{NFD}/kernel-version.full", node.run("uname -r").strip().replace("+", "_")),
        (f"{NFD}/system-os_release.ID", "debian"),
        (f"{NFD}/pci-0380_1234.present", "true"),
        (f"{NFD}/cpu-cpuid.X86_64_V2", "true"),
    }


def test_the_lab_node_is_as_strict_as_a_real_one(lab, node):
    """Otherwise the other tests would pass for the wrong reasons."""
    assert node.run("python3 -c 'import yaml' 2>/dev/null; echo $?") == "1\n"
    assert node.run("ip route show default") == ""
    node.wait_for_kubelet()
    assert node.run("python3", READ_CONFIGZ) == "403\n"
    assert "BOOT_IMAGE=/boot/vmlinuz" in node.run("cat /proc/cmdline"), "GRUB says which kernel it has started."
    lab.assert_serves(node)
