"""Swap under memory pressure."""

import pytest

from lab.main_job import NO_POD
from lab.pressure import exhaust_memory, outgrow_memory
from lab.support import wait_for
from lab.systems import Need

DEVICE = {"swap_backend": "device", "swap_device": "/dev/disk/by-id/virtio-spare"}


@pytest.mark.ci_sample(1)
@pytest.mark.long
@pytest.mark.parametrize("reservation", [None, "auto"])
def test_with_swap_size_alone_a_pod_that_outgrows_memory_swaps_and_lives(direct, lab, node, reservation):
    direct.keep({**NO_POD, "swap_size": "2G", "kubelet_reservation": reservation})
    assert outgrow_memory(lab, node) == "It swapped and lives."


@pytest.mark.lab(system="debian12", needs=[Need.DEBIANS_KERNEL])
@pytest.mark.parametrize("choice", [DEVICE, {"swap_size": "2G", "swap_encrypt": False}], ids=["device", "plain file"])
def test_on_a_kernel_without_noswap_each_safe_choice_outlasts_running_out_of_memory(direct, lab, node, choice):
    """With an encrypted file in their place, this test hangs the node."""
    assert "an encrypted swap file can hang a node" in direct.fail({"swap_size": "2G"}, "check")
    # Otherwise the node would take no pod for five minutes after each turn.
    direct.keep({**NO_POD, **choice, "kubelet_config_extra_args": {"evictionPressureTransitionPeriod": "5s"}})
    assert ("crypt aes-xts-plain64" in node.run("dmsetup table")) == (choice is DEVICE)
    for turn in range(2):
        exhaust_memory(lab, f"hog-{turn}")
        lab.admin.end_pod(f"hog-{turn}")
        wait_for("the pressure to end", lambda: lab.admin.is_schedulable(node.name), 600, 2)
    assert "blocked for more than" not in node.run("dmesg")
    lab.assert_serves(node)
