"""The recipes of the manual, read from their page. `make peers` follows the one for leaving stock NFD."""

import pytest

from lab.cluster import inventory
from lab.container_images import POD_IMAGE
from lab.node import FEATURES_DIR
from lab.recipes import RECIPES
from lab.registry import PLAIN, SlowRegistry, new_images
from lab.support import CHECKOUT, wait_for
from lab.systems import Need
from plugins.module_utils.kubelet.config import merge

boots = pytest.mark.lab(needs=[Need.BOOT_LOADER, Need.HUGE_PAGES, Need.SEVERAL_CPUS], after="update-grub")


@pytest.fixture
def variables(lab):
    return {"kubenode_kubeconfig": lab.kubeconfig}


@pytest.fixture
def follow(play, variables):
    def run(title, **own_values):
        variables.update(merge(variables, {**RECIPES[title], **own_values}))
        outcome = play(variables)
        assert outcome.code == 0, outcome

    return run


@pytest.fixture
def audit(audit, variables):
    def run():
        report = audit(variables)
        return report["findings"], report["nodes"][0]

    return run


@pytest.fixture
def output_of(lab, node):
    """Run a command in a pod with these limits."""

    def run(command, **limits):
        container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never", "resources": {"limits": limits}}
        lab.admin.start_pod("probe", containers=[{**container, "command": ["/busybox", *command.split()]}])
        return wait_for("its log", lambda: node.log_of("probe"), 60, 0.5)

    return run


def test_fast_pulls(follow, audit, lab, node):
    registry = SlowRegistry(lab.admin, node)
    images = new_images(1, registry="registry.example.com")
    mirrors = {name: [f"http://{PLAIN}"] for name in RECIPES["Fast pulls"]["image_pulls_mirrors"]}
    follow("Fast pulls", image_pulls_mirrors=mirrors, image_pulls_preload=images)
    registry.create_pods(images, "Never")
    registry.wait_until_running()
    registry.delete_pods()
    findings, row = audit()
    assert (findings, row["pull_limits"]["at_once"], row["pull_limits"]["limited_by"]) == ([], 8, "slots")


def test_swap_reaches_a_new_pod_and_the_audit_names_an_older_one(follow, audit, lab, node):
    lab.admin.start_pod("older")
    follow("Swap")
    assert lab.swap_limit_of("older", node) == 0
    assert lab.swap_limit_of_a_new_pod(node) >> 20 in (31, 32)
    assert [(each["kind"], each["problem"].split()[-1]) for each in audit()[0]] == [("swap_limit", "default/older.")]


@boots
def test_a_guaranteed_pod_gets_a_core_of_its_own_and_huge_pages(follow, output_of, lab, node):
    follow("A latency-sensitive node")
    limits = {"cpu": "1", "memory": "64Mi", "hugepages-2Mi": "128Mi"}
    assert output_of("cat /sys/fs/cgroup/cpuset.cpus.effective", **limits).split() == ["1"]
    assert node.run("cat /sys/devices/system/cpu/nohz_full") == "1\n"
    assert not lab.admin.is_cordoned(node.name)


def test_a_hardened_node_passes_the_audit_and_serves_pods_after_a_reboot(
    follow, audit, ansible, play, lab, node, variables, output_of
):
    variables["kubenode_audit_cis"] = True
    failed = {check for check, outcome in audit()[1]["cis"]["checks"].items() if outcome == "failed"}
    assert failed >= {"4.1.1", "4.2.12", "4.2.13", "4.2.14"}
    follow("Hardening")
    assert ansible.run(str(CHECKOUT / "docs/examples/private-files.yml"), inventory([node])).code == 0
    node.reboot()
    lab.assert_serves(node)
    assert output_of("grep Seccomp: /proc/self/status").split() == ["Seccomp:", "2"]
    assert (audit()[0], play(variables).changed) == ([], 0)


@pytest.mark.ci
def test_the_audit_knows_a_node_that_would_not_come_back(audit, node):
    node.run("systemctl disable --no-reload kubelet")
    node.run("echo 'imageGCHighThresholdPercent: 500' >> /var/lib/kubelet/config.yaml; systemctl daemon-reload")
    problems = " ".join(each["problem"] for each in audit()[0] if each["kind"] == "reboot")
    assert ("Nothing starts `kubelet.service`" in problems, "imageGCHighThresholdPercent" in problems) == (True, True)


@boots
def test_a_gpu_node_is_tainted_and_labelled_and_the_audit_misses_its_gpus(follow, audit, lab, node):
    follow("A GPU node")
    node.write(f"{FEATURES_DIR}/gfd", "nvidia.com/gpu.count=8\n")
    wanted = {"nvidia.com/gpu.count", "node-role.kubernetes.io/gpu"}
    wait_for("the labels", lambda: lab.admin.labels(node.name).keys() >= wanted, 30, 0.5)
    assert [taint["key"] for taint in lab.admin.node(node.name)["spec"]["taints"]] == ["nvidia.com/gpu"]
    assert [each["problem"] for each in audit()[0]] == [
        "8 GPUs are expected, nvidia.com/gpu.count is 8, and 0 are allocatable."
    ]
