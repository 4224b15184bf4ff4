"""The page "Adopting a fleet", step by step. One node with swap of its own is in all three pools."""

import json

import pytest

from lab.collection import SITE
from lab.recipes import POOLS

pytestmark = pytest.mark.thorough
WITH_SWAP_IMG = """set -e
echo 'failSwapOn: false' >> /var/lib/kubelet/config.yaml
fallocate -l 48M /swap.img; chmod 600 /swap.img; mkswap -q /swap.img; swapon /swap.img
echo '/swap.img none swap sw 0 0' >> /etc/fstab
systemctl daemon-reload; systemctl restart kubelet
"""


def test_a_node_is_looked_at_planned_and_changed_as_the_page_says(ansible, lab, node):
    node.run("sh", WITH_SWAP_IMG)
    node.wait_for_kubelet()
    hosts = json.dumps({pool: {"hosts": {node.name: node.host_variables()}} for pool in POOLS if pool != "all"})
    before = node.files()

    ansible.run("kubenode.provision.audit", hosts)
    report = json.loads((ansible.folder / "kubenode-audit/audit.json").read_text())
    assert "/swap.img" in str(report["nodes"][0]["survey"])

    (ansible.folder / "group_vars").mkdir()
    for pool, text in POOLS.items():
        (ansible.folder / f"group_vars/{pool}.yml").write_text(text)
    ansible.run(SITE, hosts, "--check", "-e", "kubenode_plan_file=plan.md").succeeded()
    assert "swap.img" in (ansible.folder / "plan.md").read_text()
    assert node.files() == before

    ansible.run(SITE, hosts, "--limit", "web[0],database[0],gpu[0]").succeeded()
    wanted = {"maxParallelImagePulls": 5, "maxPods": 200, "topologyManagerPolicy": "best-effort"}
    assert node.configz().items() >= wanted.items()
    sysctls = {"net.core.somaxconn": "16384", "vm.dirty_ratio": "10"}
    assert node.sysctls(*sysctls) == sysctls
    assert lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "256Mi"
    assert "/swap.img" not in node.run("swapon --show=NAME")
    assert lab.swap_limit_of_a_new_pod(node) > 0
    lab.wait_for_labels(node, {"example.com/pool": "gpu"})
    assert ansible.run(SITE, hosts).succeeded().changed == 0
