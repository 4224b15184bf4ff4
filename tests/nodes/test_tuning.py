"""Changes of several parts at once, and swap under memory pressure."""

import pytest

from lab.demo import NO_POD, STOPS_THE_KUBELET
from lab.image import POD_IMAGE
from lab.parts import everything, state_of
from lab.registry import SlowRegistry
from lab.support import wait_for

SWAP = {"kubelet_fail_swap_on": False, "kubelet_swap_behavior": "LimitedSwap", "swap_size": "2G"}
pytestmark = [pytest.mark.thorough, pytest.mark.lab(system="debian13-containerd2")]


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        pytest.param({"node_tuning_sysctls": {"vm.dirty_ratio": 500}}, "was to be 500", id="node_tuning"),
        pytest.param({"kubelet_config_extra_args": STOPS_THE_KUBELET}, "no-such", id="kubelet"),
        pytest.param({"swap_directory": "/opt/frozen"}, "not permitted", id="swap"),
        pytest.param({"image_pulls_preload": ["127.0.0.1:5000/missing-1"]}, "missing-1", id="image_pulls"),
    ],
)
def test_a_value_that_fails_in_one_part_undoes_all_the_parts(direct, lab, node, bad, says):
    SlowRegistry(lab.admin, node)
    node.run("mkdir -p /opt/frozen; chattr +i /opt/frozen")
    before = state_of(lab, node), node.images()
    error = direct.fail({**everything(lab), **NO_POD, **bad})
    assert says in error
    assert error.endswith("The change was undone.")
    assert (state_of(lab, node), node.images()) == before


@pytest.mark.parametrize("reservation", [None, "auto"])
def test_a_pod_that_outgrows_memory_swaps_and_lives(direct, lab, node, reservation):
    direct.keep({**SWAP, **NO_POD, "swap_tune": True, "kubelet_reservation": reservation})
    assert outgrow_memory(lab, node) == "It swapped and lives."


def outgrow_memory(lab, node):
    """Hold 1500 MiB on a node of 1536 MiB, and stay through four of the kubelet's rounds."""
    # From Linux 6.12, the kernel drops huge pages that hold only zeros, and swaps none of them.
    noise = "/busybox dd if=/dev/urandom of=/noise bs=1M count=50"
    hold = "/busybox dd if=/noise bs=50M count=1 | /busybox sleep 9999 & /busybox sleep 1"
    script = f"{noise}; for step in $(/busybox seq 30); do {hold}; done; /busybox sleep 45; echo held; wait"
    container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never"}
    container.update(command=["/busybox", "sh", "-c", script], resources={"requests": {"memory": "800Mi"}})
    lab.admin.create_pod("hog", containers=[container], restartPolicy="Never")

    def verdict():
        status = lab.admin.pod("hog")["status"]
        if status["phase"] == "Failed":
            return f"It failed: {status.get('message') or status['containerStatuses'][0]['state']}"
        if status["phase"] == "Running" and "held" in node.log_of("hog"):
            swapped = int(node.run("cat /sys/fs/cgroup/kubepods.slice/memory.swap.current"))
            return "It swapped and lives." if swapped > 200 * 2**20 else f"It swapped only {swapped} bytes."
        return None

    return wait_for("the pod to fill memory", verdict, 600, 2)
