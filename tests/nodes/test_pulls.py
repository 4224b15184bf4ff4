"""`make matrix` runs these on containerd 1.6, 1.7 and 2.1."""

import pytest

from lab.demo import NO_POD
from lab.registry import PLAIN, SECURE, SlowRegistry, new_images
from lab.support import wait_for

ABSENT = {**NO_POD, "kubelet_state": "absent", "image_pulls_state": "absent"}
CTR = "ctr --namespace=k8s.io"
thorough = pytest.mark.thorough


@pytest.fixture(scope="module")
def registry(lab, node):
    return SlowRegistry(lab.admin, node)


@pytest.fixture(scope="module", autouse=True)
def pristine(node, registry):
    return node.files()


@pytest.fixture(scope="module")
def version(node):
    return node.run("containerd --version")


def images_on(node, selector=""):
    return set(node.run(f"{CTR} images list --quiet {selector}").split())


def pinned_on(node):
    return images_on(node, "'labels.\"io.cri-containerd.pinned\"==pinned'")


@pytest.mark.parametrize(
    ("pulls", "layers"),
    [*(pytest.param(*case, marks=thorough) for case in ((1, 1), (1, 3), (3, 1), (3, 3), (8, 1))), (8, 3)],
)
def test_the_pulls_in_flight_reach_the_limit_and_never_pass_it(direct, registry, pulls, layers):
    assert "error" not in direct.change({**NO_POD, "kubelet_max_parallel_image_pulls": pulls})
    registry.queue_pulls(new_images(pulls + 1, layers))
    wait_for("the pulls to begin", lambda: registry.call("count")["now"] >= pulls, 120, 1)
    registry.finish(seconds_each=1)
    registry.delete_pods()
    assert registry.call("count").items() >= {"most": pulls, "layers": (pulls + 1) * layers}.items()


@thorough
def test_a_pod_pulls_through_a_mirror_or_the_user_is_told_what_to_add(direct, node, registry, version):
    others = "/etc/containerd/certs.d/other.invalid/hosts.toml"
    mirrors = {"far.invalid": [{"url": SECURE, "ca": registry.authority.certificate.read_text()}]}
    wanted = {**NO_POD, "kubelet_max_parallel_image_pulls": 8, "image_pulls_mirrors": mirrors}
    result = direct.change(wanted)
    if " 1." in version:
        assert 'registry] config_path = "/etc/containerd/certs.d"' in " ".join(result["warnings"])
        table = '[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/containerd/certs.d"\n'
        node.run(
            "cp /etc/containerd/config.toml /opt; cat >> /etc/containerd/config.toml; systemctl restart containerd",
            table,
        )
    node.write(others, "# Someone else's.\n")
    assert [direct.change(wanted)[key] for key in ("changed", "warnings")] == [False, []]
    registry.create_pods(new_images(1, registry="far.invalid"))
    registry.wait_until_running()
    registry.delete_pods()
    preloaded = new_images(1, registry="far.invalid")
    assert "error" not in direct.change({**wanted, "image_pulls_preload": preloaded})
    assert set(preloaded) <= pinned_on(node)
    assert "someone else has written" in direct.change({"image_pulls_mirrors": {"other.invalid": [SECURE]}})["error"]
    assert "error" not in direct.change({**wanted, "image_pulls_mirrors": {}})
    assert node.run("find /etc/containerd/certs.d -mindepth 1").split() == [others.removesuffix("/hosts.toml"), others]
    node.run("rm -r /etc/containerd/certs.d")
    if " 1." in version:
        node.run("cp /opt/config.toml /etc/containerd; systemctl restart containerd")


def test_a_failed_pull_names_the_image_and_leaves_the_node_as_it_was(direct, node, registry):
    before = node.files(), images_on(node)
    images = [*new_images(1), f"{PLAIN}/missing-1:1"]
    error = direct.change({**NO_POD, "kubelet_max_parallel_image_pulls": 8, "image_pulls_preload": images})["error"]
    assert (f"{images[1]} cannot be pulled" in error, error.endswith("The change was undone.")) == (True, True), error
    assert (node.files(), images_on(node)) == before


@thorough
@pytest.mark.usefixtures("registry")
def test_a_preload_stops_before_the_disk_reaches_the_eviction_threshold(direct, node):
    def mebibytes(column):
        return int(node.run(f"df --output={column} --block-size=1M /").split()[1])

    before, free = images_on(node), mebibytes("avail")
    floor = f"{free - mebibytes('size') // 50 - 60}Mi"
    extra = {"evictionHard": {"nodefs.available": floor}}
    error = direct.change({"kubelet_config_extra_args": extra, "image_pulls_preload": [f"{PLAIN}/big-1:1"]})["error"]
    assert "big-1:1 would leave less than" in error
    assert images_on(node) == before
    wait_for("the space to come back", lambda: mebibytes("avail") > free - 40, 60, 1)


@thorough
@pytest.mark.usefixtures("registry")
def test_the_kubelet_collects_an_image_that_left_the_list_and_spares_one_that_stays(direct, node, version):
    staying, leaving = new_images(2)
    wanted = {**NO_POD, "kubelet_max_parallel_image_pulls": 8}
    result = direct.change({**wanted, "image_pulls_preload": [staying, leaving]})
    assert {staying, leaving} <= pinned_on(node), result
    if " 1.6." in version:
        assert "ignores a pin" in " ".join(result["warnings"])
        return
    eager = {"imageGCHighThresholdPercent": 1, "imageGCLowThresholdPercent": 0, "imageMinimumGCAge": "1s"}
    assert "error" not in direct.change(
        {**wanted, "kubelet_config_extra_args": eager, "image_pulls_preload": [staying]}
    )
    wait_for("the garbage collection", lambda: leaving not in images_on(node), 700, 5)
    assert staying in images_on(node)


@thorough
@pytest.mark.usefixtures("registry")
def test_the_tag_preloads_and_leaves_the_kubelet_alone(play, node):
    before, images = node.configz(), new_images(1)
    outcome = play(
        {**NO_POD, "kubelet_max_parallel_image_pulls": 2, "image_pulls_preload": images}, "--tags=image_pulls"
    )
    assert (outcome.code, images[0] in pinned_on(node), node.configz()) == (0, True, before), outcome


def test_removal_restores_the_node(direct, node, pristine):
    assert "error" not in direct.change(ABSENT)
    assert (node.files(), [image for image in pinned_on(node) if "/app-" in image]) == (pristine, [])
    assert "kubenode" not in node.run("pgrep --list-full --exact containerd")
