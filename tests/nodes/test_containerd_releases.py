"""What people set most often, judged by its effect on each release of containerd."""

import pytest

from lab import containerd_releases
from lab.main_job import NO_POD
from lab.parts import HANDLER, run_with_the_handler
from lab.registry import LOGIN, PLAIN, SlowRegistry, new_images
from lab.selection import on_containerd

METRICS = "127.0.0.1:1338"
HANDLERS = {"io.containerd.grpc.v1.cri": {"containerd": {"runtimes": {"other": HANDLER}}}}
WANTED = {
    **NO_POD,
    "kubelet_max_parallel_image_pulls": 4,
    "image_pulls_mirrors": {"far.invalid": [f"http://{PLAIN}"]},
    "node_runtime_config": {"metrics": {"address": METRICS}, "plugins": HANDLERS},
}


def assert_in_effect(lab, node, registry):
    registry.run_pods(*new_images(1, registry="far.invalid"))
    run_with_the_handler(lab, node)
    assert "containerd_build_info" in node.run(f"busybox wget -qO- {METRICS}/v1/metrics")


@pytest.mark.ci
@pytest.mark.long
@pytest.mark.parametrize("release", on_containerd("1.7", "2.1", "2.3", "2.4"))
def test_a_mirror_a_handler_a_metrics_port_parallel_pulls_and_a_login_take_effect(direct, lab, node, release):
    assert lab.admin.node(node.name)["status"]["nodeInfo"]["containerRuntimeVersion"].startswith(
        f"containerd://{release}."
    )
    registry = SlowRegistry(lab.admin, node)
    checked = direct.keep(WANTED)["proven"][0].partition("Not checked")[0]
    assert "a pull, the handler other" in checked
    assert "the CRI" in checked
    assert_in_effect(lab, node, registry)
    assert registry.most_in_flight(4, layers=3) == 4
    assert not direct.keep(WANTED)["changed"]

    direct.keep({**WANTED, "image_pulls_logins": LOGIN})
    registry.run_pods(*new_images(1, kind="private"), *new_images(1, registry="far.invalid", kind="private"))


@pytest.mark.lab(containerd="2.1")
def test_they_outlast_an_upgrade_of_containerd_with_no_run(direct, lab, node):
    registry = SlowRegistry(lab.admin, node)
    direct.keep(WANTED)
    for release in ("2.3", "2.4"):
        for name in containerd_releases.PROGRAMS:
            node.run(f"rm /usr/bin/{name}")
            node.copy(containerd_releases.folder_of(release) / name, f"/usr/bin/{name}")
        node.run("systemctl restart containerd")
        assert f" {release}." in node.run("ctr version").partition("Server")[2]
        assert_in_effect(lab, node, registry)


@pytest.mark.parametrize("release", on_containerd("1.6", "1.7", "2.1"))
def test_the_proof_pulls_its_image_where_containerd_has_no_folder_for_mirrors(direct, node, release):
    images = node.images()
    (line,) = direct.keep({**NO_POD, "node_runtime_config": {"oom_score": -1}})["proven"]
    assert line.startswith("Checked: a pull, the handler runc, ")
    assert node.images() == images
