"""The README's job on a lab node, with a check of all that the README promises of it."""

from __future__ import annotations

import contextlib
import json
import re
import time
from pathlib import Path

import yaml

from .admin import PODS, Admin, Watch
from .cluster import Cluster, inventory
from .collection import SITE, Ansible, Outcome
from .node import FEATURES_DIR, Node
from .support import wait_for

MAIN_JOB_FILE = Path(__file__).with_name("main_job.yml")
MAIN_JOB = yaml.safe_load(MAIN_JOB_FILE.read_text())
STOPS_THE_KUBELET = {"topologyManagerPolicy": "best-effort", "topologyManagerPolicyOptions": {"no-such-option": "true"}}
"""Fields that pass every check before a change."""
NO_POD = {"kubelet_verify_pod": False}
"""For tests of other things, since the test pods cost more than the rest of a change."""
AWAITED_LABEL = "example.com/demo"
_NFD = "feature.node.kubernetes.io"
_SWAP_FILE = "/var/lib/kubenode/swapfile.512M"
_WORKER = "kubenode-nfd-worker"


class MainJob:
    """The steps, in their order. Each raises AssertionError if the node does not do as promised."""

    def __init__(self, lab: Cluster, ansible: Ansible) -> None:
        self._lab = lab
        self._ansible = ansible
        (self._node,) = lab.nodes
        lab.admin.start_pod("older")
        self._labels_before = lab.admin.labels(self._node.name)

    def plan(self) -> Outcome:
        node = self._node
        files = node.files()
        outcome = self._site({"kubenode_plan_file": "plan.md"}, "--check")
        # The indented lines go on with the list of labels, whose length depends on this machine's CPU.
        assert sum(not line.startswith("    ") for line in outcome.output.splitlines()) <= 55, outcome
        assert "maxParallelImagePulls: 1 → 5" in outcome.output, outcome
        assert "swap: none → 512M" in outcome.output, outcome
        assert "kubelet.service: running → restarted, because" in outcome.output, outcome
        assert node.files() == files
        assert "kubenode" not in node.run("ls /run")
        return outcome

    def run(self) -> Outcome:
        node, admin = self._node, self._lab.admin
        starts = node.starts_of("kubelet")
        outcome = self._site({"feature_files_wait": True})
        assert "a new pod, its own network, the Service address, DNS. Not checked: /configz." in outcome.output, outcome
        assert "Older pods keep their swap limit" in outcome.said, outcome
        assert node.starts_of("kubelet") == starts + 1
        assert "canary" not in node.run("ls /etc/kubernetes/manifests")
        assert "canary" not in str(admin.call("GET", "/api/v1/pods"))
        self._assert_has_the_settings()
        self._assert_has_the_labels()
        return outcome

    def run_again(self) -> Outcome:
        outcome = self._site({})
        assert outcome.changed == 0, outcome
        return outcome

    def audit(self) -> None:
        self._lab.admin.end_pod("older")
        self._ansible.run("kubenode.provision.audit", inventory([self._node], MAIN_JOB)).succeeded()
        findings = json.loads((self._ansible.folder / "kubenode-audit/audit.json").read_text())["findings"]
        assert findings == [], findings

    def schedule_a_pod(self) -> float:
        """Return the seconds from a label file to the binding of a pod that waits for it."""
        seconds = schedule_by_label(self._lab.admin, self._node, "demo")
        assert self._node.run(f"systemctl show --value --property=NRestarts {_WORKER}") == "0\n"
        self._node.run(f"systemctl is-enabled {_WORKER} && systemd-analyze security --threshold=30 {_WORKER}")
        return seconds

    def _site(self, more: dict[str, object], *options: str) -> Outcome:
        return self._ansible.run(SITE, inventory([self._node], MAIN_JOB | more), *options).succeeded()

    def _assert_has_the_settings(self) -> None:
        lab, node = self._lab, self._node
        config = node.configz()
        assert config["maxParallelImagePulls"] == 5
        assert config["serializeImagePulls"] is False
        assert config["memorySwap"] == {"swapBehavior": "LimitedSwap"}
        assert node.run("swapon --show=NAME --noheadings").split() == [_SWAP_FILE]
        assert node.run(f"stat -c '%s %a' {_SWAP_FILE}").split() == [str(512 * 2**20), "600"]
        memory = int(lab.admin.node(node.name)["status"]["capacity"]["memory"].removesuffix("Ki")) * 1024
        assert abs(lab.swap_limit_of_a_new_pod(node) - 64 * 2**20 / memory * 512 * 2**20) < 2**20
        assert lab.swap_limit_of("older", node) == 0

    def _assert_has_the_labels(self) -> None:
        labels = self._lab.admin.labels(self._node.name)
        planned = re.findall(r"(?m)^- `(.*)=(.*)`$", (self._ansible.folder / "plan.md").read_text())
        assert labels == self._labels_before | dict(planned), labels
        assert labels.items() >= {
            ("example.com/rack", "r12"),
            (f"{_NFD}/configuration-complete", "true"),
            (f"{_NFD}/memory-swap.behavior", "LimitedSwap"),
            (f"{_NFD}/kernel-version.full", self._node.run("uname -r").strip().replace("+", "_")),
            (f"{_NFD}/system-os_release.ID", "debian"),
            (f"{_NFD}/cpu-cpuid.X86_64_V2", "true"),
        }, labels


def schedule_by_label(admin: Admin, node: Node, pod: str) -> float:
    """Return the seconds from a label file to the binding of a Pending pod that selects its label."""
    admin.create_pod(pod, nodeSelector={AWAITED_LABEL: "ready"})

    def is_refused() -> bool:
        return any(each.get("reason") == "Unschedulable" for each in admin.pod(pod)["status"].get("conditions", []))

    wait_for("the scheduler to refuse the pod", is_refused)
    # The scheduler does not look at a refused pod again for a second, whatever happens.
    time.sleep(2)
    with contextlib.closing(Watch(admin, PODS, pod)) as watch, node.shell() as shell:
        began = time.monotonic()
        shell(f"echo {AWAITED_LABEL}=ready > {FEATURES_DIR}/{pod}")
        next(version for version in watch if version["spec"].get("nodeName") == node.name)
        return time.monotonic() - began
