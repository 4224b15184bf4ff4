"""Image pulls from a slow registry, on containerd 1.6, 1.7, 2.1 and 2.3."""

import pytest

from lab.main_job import NO_POD
from lab.registry import PLAIN, SECURE, SlowRegistry, new_images
from lab.selection import on_containerd
from lab.support import wait_for

each_version = pytest.mark.parametrize("version", on_containerd("1.6", "1.7", "2.1", "2.3"))


@pytest.fixture
def registry(lab, node):
    return SlowRegistry(lab.admin, node)


def mebibytes(node, column):
    return int(node.run(f"df --output={column} --block-size=1M /").split()[1])


@each_version
def test_the_pulls_in_flight_reach_the_limit_and_never_pass_it(direct, registry, version):
    for pulls in (1, 3, 8):
        direct.keep({**NO_POD, "kubelet_max_parallel_image_pulls": pulls})
        assert registry.most_in_flight(pulls, layers=3) == pulls


def test_the_role_kubelet_alone_raises_containerds_limit_also_for_extra_args(play, node, registry):
    variables = {**NO_POD, "kubelet_config_extra_args": {"serializeImagePulls": False, "maxParallelImagePulls": 8}}
    play(variables, roles=["kubelet"]).succeeded()
    assert registry.most_in_flight(8) == 8
    assert play({}, roles=["image_pulls"]).succeeded().changed == 0, "A part that is left out keeps what it has."


def test_swap_and_a_preload_do_not_count_the_same_free_space(play, node, registry):
    """Each fits alone above the eviction threshold, and the two together do not."""
    floor = mebibytes(node, "avail") - mebibytes(node, "size") // 50 - 400
    variables = {
        **NO_POD,
        "nfd_worker_state": "absent",
        "kubelet_fail_swap_on": False,
        "kubelet_config_extra_args": {
            "evictionHard": dict.fromkeys(("nodefs.available", "imagefs.available"), f"{floor}Mi")
        },
        "image_pulls_preload": [f"{PLAIN}/big-1:1"],
        "swap_size": "390M",
    }
    before = node.files(), node.images(), node.run_of("kubelet")
    outcome = play(variables).failed()
    assert "big-1:1 would leave less than" in outcome.output
    assert (node.files(), node.images(), node.run_of("kubelet")) == before
    wait_for("the space to come back", lambda: mebibytes(node, "avail") > floor + 500, 60, 1)


@each_version
def test_a_pod_pulls_through_a_mirror(direct, node, registry, version):
    others = "/etc/containerd/certs.d/other.invalid/hosts.toml"
    mirrors = {"far.invalid": [{"url": SECURE, "ca": registry.authority.certificate.read_text()}]}
    wanted = {**NO_POD, "kubelet_max_parallel_image_pulls": 8, "image_pulls_mirrors": mirrors}
    direct.keep(wanted)
    node.write(others, "# Someone else's.\n")
    assert [direct.change(wanted)[key] for key in ("changed", "warnings")] == [False, []]
    registry.create_pods(new_images(1, registry="far.invalid"))
    registry.wait_until_running()
    registry.delete_pods()
    preloaded = new_images(1, registry="far.invalid")
    assert "error" not in direct.change({**wanted, "image_pulls_preload": preloaded})
    assert set(preloaded) <= node.images(only_pinned=True)
    assert "another tool has written" in direct.change({"image_pulls_mirrors": {"other.invalid": [SECURE]}})["error"]
    assert "error" not in direct.change({**wanted, "image_pulls_mirrors": {}})
    assert node.run("find /etc/containerd/certs.d -mindepth 1").split() == [others.removesuffix("/hosts.toml"), others]


@pytest.mark.long
@each_version
@pytest.mark.usefixtures("registry")
def test_the_kubelet_collects_an_image_that_left_the_list_and_spares_one_that_stays(direct, node, version):
    staying, leaving = new_images(2)
    wanted = {**NO_POD, "kubelet_max_parallel_image_pulls": 8}
    result = direct.change({**wanted, "image_pulls_preload": [staying, leaving]})
    assert {staying, leaving} <= node.images(only_pinned=True), result
    if version == "1.6":
        assert "ignores a pin" in " ".join(result["warnings"])
        return
    eager = {"imageGCHighThresholdPercent": 1, "imageGCLowThresholdPercent": 0, "imageMinimumGCAge": "1s"}
    assert "error" not in direct.change(
        {**wanted, "kubelet_config_extra_args": eager, "image_pulls_preload": [staying]}
    )
    wait_for("the garbage collection", lambda: leaving not in node.images(), 700, 5)
    assert staying in node.images()


@pytest.mark.ci
@pytest.mark.usefixtures("registry")
def test_the_tag_preloads_and_leaves_the_kubelet_alone(play, node):
    before, images = node.configz(), new_images(1)
    variables = {**NO_POD, "kubelet_max_parallel_image_pulls": 2, "image_pulls_preload": images}
    play(variables, "--tags=image_pulls").succeeded()
    assert images[0] in node.images(only_pinned=True)
    assert node.configz() == before
    assert "max_concurrent_downloads = 6" in node.run("cat /run/kubenode-containerd/config.toml")
