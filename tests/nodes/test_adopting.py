"""The page "Adopting a fleet", step by step. One node with swap of its own is in one pool, or in all three."""

import json

import pytest

from lab.collection import SITE, install_from_git
from lab.recipes import POOLS
from lab.systems import Need

WITH_SWAP_IMG = """set -e
echo 'failSwapOn: false' >> /var/lib/kubelet/config.yaml
fallocate -l 48M /swap.img; chmod 600 /swap.img; mkswap -q /swap.img; swapon /swap.img
echo '/swap.img none swap sw 0 0' >> /etc/fstab
systemctl daemon-reload; systemctl restart kubelet
"""


@pytest.mark.parametrize(
    "pools",
    [
        pytest.param(["web"], marks=pytest.mark.ci, id="in one pool"),
        pytest.param(
            ["web", "database", "gpu"], marks=pytest.mark.lab(needs=[Need.HUGE_PAGES, Need.NUMA]), id="in every pool"
        ),
    ],
)
def test_a_node_is_looked_at_planned_and_changed_as_the_page_says(ansible, lab, node, pools, tmp_path):
    ansible.collections = install_from_git(tmp_path / "from-git")
    node.run("sh", WITH_SWAP_IMG)
    node.wait_for_kubelet()
    hosts = json.dumps({pool: {"hosts": {node.name: node.host_variables()}} for pool in pools})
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

    ansible.run(SITE, hosts, "--limit", ",".join(f"{pool}[0]" for pool in pools)).succeeded()
    wanted = {"maxParallelImagePulls": 5, "maxPods": 200}
    assert node.configz().items() >= wanted.items()
    sysctls = {"net.core.somaxconn": "8192"}
    if "database" in pools:
        sysctls = {"net.core.somaxconn": "16384", "vm.dirty_ratio": "10"}
        assert lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "256Mi"
    assert node.sysctls(*sysctls) == sysctls
    assert "/swap.img" not in node.run("swapon --show=NAME")
    assert lab.swap_limit_of_a_new_pod(node) > 0
    if "gpu" in pools:
        assert node.configz()["topologyManagerPolicy"] == "best-effort"
        lab.wait_for_labels(node, {"example.com/pool": "gpu"})
    assert ansible.run(SITE, hosts).succeeded().changed == 0
