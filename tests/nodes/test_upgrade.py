"""Nodes that an earlier release has set up, under today's playbooks."""

import contextlib
import re

import pytest
import yaml

from lab import parts
from lab.admin import Watch
from lab.cluster import inventory
from lab.collection import FIRST_RELEASE, SECOND_RELEASE, SITE, THIRD_RELEASE, Ansible, install_commit
from lab.main_job import MAIN_JOB, NO_POD
from lab.node import FEATURES_DIR
from lab.registry import SlowRegistry
from lab.support import CHECKOUT, wait_for
from lab.systems import Need

WORKER = "kubenode-nfd-worker"
DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
OVERLAY = [
    "/etc/systemd/system/containerd.service.d/90-kubenode.conf",
    *(f"/etc/kubenode/{name}.toml" for name in ("containerd", "containerd-pulls")),
]
NEW_VARIABLES = (
    "node_runtime_config",
    "image_pulls_logins",
    "node_tuning_blocked_modules",
    "node_tuning_module_options",
    "node_tuning_transparent_hugepages",
)
HELD = "nvidia.com/gpu.count"
FIRST_JOB = {
    **MAIN_JOB,
    "kubelet_fail_swap_on": False,
    "kubelet_pod_pids_limit": 4096,
    "swap_size": "64M",
    "swap_swappiness": 10,
    "kubelet_config_extra_args": {"maxPods": 90, "evictionHard": {"memory.available": "50Mi"}},
    "nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "true"}}],
    "feature_files": {**MAIN_JOB["feature_files"], "trial": {"labels": {"example.com/trial": 1}, "expires": "2h"}},
}


def lines_that_keep_the_old_behaviour():
    """Return the changelog's line for each default that has changed since the second release."""
    section = (CHECKOUT / "CHANGELOG.md").read_text().partition("### Changed defaults")[2].partition("\n#")[0]
    return yaml.safe_load("\n".join(re.findall(r"(?m)`(\w+: \w+)` \|$", section)))


def seconds_held(node):
    found = re.search(r"gone, and held for (\d+)", node.run(f"{WORKER} status"))
    return int(found[1]) if found else 0


def undisturbed(node):
    reloads = node.run("journalctl --output=cat _PID=1").count("Reloading")
    return {
        "kubelet": node.run_of("kubelet"),
        "containerd": (node.run_of("containerd"), reloads),
        "containers": node.run("ctr --namespace=k8s.io tasks list | sort"),
        "swap": node.run("swapon --show=NAME"),
    }


@pytest.fixture
def assert_taken_over(ansible, play, audit, lab, node, tmp_path):
    def check(release, variables, added=None, rewritten=()):
        """Have a release set the node up, and take it over.

        `rewritten` are the files that may change besides the worker. containerd restarts if its configs are there.
        """
        variables = {**variables, "nfd_worker_removal_grace": {"gfd*": 3600}, "feature_files_wait": True}
        pristine = parts.state_of(lab, node)
        released = Ansible(install_commit(tmp_path / "released", release), tmp_path)
        released.run(SITE, inventory([node], {**variables, **NO_POD})).succeeded()
        lab.admin.start_pod("survivor")
        node.write(f"{FEATURES_DIR}/gfd", f"{HELD}=8")
        lab.wait_for_labels(node, {HELD: "8"})
        node.run(f"rm {FEATURES_DIR}/gfd")
        held = wait_for("the hold", lambda: seconds_held(node))
        variables.update(added or {})
        before, worker, files = undisturbed(node), node.run_of(WORKER), node.files()

        with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name, timeout=300)) as watch:
            labels = watch.current["metadata"]["labels"]
            outcome = play(variables).succeeded()
            assert 1000 < seconds_held(node) < held
            node.write(f"{FEATURES_DIR}/end", "example.com/end")
            for version in watch:
                assert version["metadata"]["labels"].items() >= labels.items()
                if "example.com/end" in version["metadata"]["labels"]:
                    break
        node.run(f"rm {FEATURES_DIR}/end")
        disturbed = [what for what, state in undisturbed(node).items() if state != before[what]]
        assert disturbed == (["containerd"] if OVERLAY[1] in rewritten else [])
        assert node.run_of(WORKER) != worker
        lines = [line for line in set(files) ^ set(node.files()) if "/var/lib/kubenode/" not in line]
        differing = {word for line in lines for word in line.split() if word.startswith("/")}
        assert differing == {f"/usr/local/bin/{WORKER}", *rewritten}
        # The releases found no numbers in the version of Debian 13's kernel.
        gained = lab.admin.labels(node.name).keys() - labels.keys() - {"example.com/end"}
        assert [name for name in gained if "/kernel-version." not in name] == []
        assert "labels lost" not in outcome.output

        report = audit(variables)
        assert report["format"] == 1
        assert "drift" not in [finding["kind"] for finding in report["findings"]]
        assert "worker" in [change["what"] for change in report["nodes"][0]["history"][-1]["changes"]]
        if "node_boot_kernel_args" in variables:
            return  # Its removal takes another boot, which test_boot.py has.
        play({**parts.everything(lab, "removal"), **NO_POD}).succeeded()
        assert parts.state_of(lab, node) == pristine
        assert "kubenode" not in node.run("ls /etc /var/lib")

    return check


@pytest.mark.lab(system="debian12", ansible="2.16")
def test_a_node_of_the_first_release_is_taken_over_with_only_the_worker_restarted(assert_taken_over, node):
    """Its job leaves each changed default unset, so the changelog's lines are what keeps the node as it is."""
    lines = lines_that_keep_the_old_behaviour()
    assert lines.keys() >= {"swap_tune", "swap_encrypt", "kubelet_swap_behavior", "kubenode_kubespray_variables"}
    assert_taken_over(FIRST_RELEASE, FIRST_JOB, lines, [DROP_IN])
    assert node.sysctls("vm.swappiness") == {"vm.swappiness": "60"}


@pytest.mark.lab(containerd="2.1")
def test_a_node_with_every_part_of_the_second_release_is_taken_over_with_its_containers_running(
    assert_taken_over, lab, node
):
    SlowRegistry(lab.admin, node)
    known_then = {name: value for name, value in parts.everything(lab).items() if name not in NEW_VARIABLES}
    assert_taken_over(SECOND_RELEASE, known_then, rewritten=OVERLAY)


@pytest.mark.long
@pytest.mark.lab(containerd="2.1")
@pytest.mark.parametrize(
    "of_the_boot",
    [
        pytest.param({}, id="with no boot loader or huge pages", marks=pytest.mark.ci),
        pytest.param(
            {"node_boot_kernel_args": ["loglevel=4"], "kubenode_reboot": "needed"},
            id="with both",
            marks=pytest.mark.lab(needs=[Need.BOOT_LOADER, Need.HUGE_PAGES], after="update-grub"),
        ),
    ],
)
def test_a_node_with_every_part_of_the_third_release_has_only_its_worker_restarted(
    assert_taken_over, lab, node, of_the_boot
):
    SlowRegistry(lab.admin, node)
    # That release unloads nf_conntrack along with ip_vs unless something uses it, as kube-proxy does on a real node.
    node.run("modprobe nf_conntrack_netlink")
    assert_taken_over(THIRD_RELEASE, {**parts.everything(lab), **of_the_boot}, rewritten=OVERLAY[:1])
    assert ("loglevel=4" in node.run("cat /proc/cmdline")) == bool(of_the_boot)


def test_zram_of_the_third_release_stays_on_and_is_then_told_from_that_of_another_tool(play, node, tmp_path):
    node.run("modprobe zram; udevadm settle")  # That release fails while udev has the new device open.
    variables = {**NO_POD, "swap_backend": "zram", "swap_size": "64M", "nfd_worker_state": "absent"}
    released = Ansible(install_commit(tmp_path / "released", THIRD_RELEASE), tmp_path)
    released.run(SITE, inventory([node], variables)).succeeded()
    unit = "kubenode-swap-zram-64M.service"
    before = node.run_of(unit), node.run_of("kubelet")
    assert play(variables).succeeded().changed
    assert (node.run_of(unit), node.run_of("kubelet")) == before
    assert not play(variables).succeeded().changed

    node.run("set -e; swapoff /dev/zram0; mkswap /dev/zram0; swapon /dev/zram0")
    theirs = node.run("blkid --probe /dev/zram0")
    node.run(f"systemctl restart {unit}")
    assert node.run("blkid --probe /dev/zram0") == theirs
