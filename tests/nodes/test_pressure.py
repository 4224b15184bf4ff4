"""`swap_size` alone, under memory pressure. Debian 12's kernel lacks tmpfs's noswap, so its swap file is encrypted."""

import pytest

from lab.demo import NO_POD
from lab.pressure import exhaust_memory, outgrow_memory
from lab.support import wait_for

SWAP = {**NO_POD, "swap_size": "2G"}


@pytest.mark.parametrize(
    ("more", "is_encrypted"),
    [
        pytest.param({}, True, marks=pytest.mark.lab(system="debian12"), id="Linux 6.1"),
        pytest.param({}, False, marks=pytest.mark.thorough, id="Linux 6.12"),
        pytest.param({"kubelet_reservation": "auto"}, False, marks=pytest.mark.thorough, id="with a reservation"),
    ],
)
def test_a_pod_that_outgrows_memory_swaps_and_lives(direct, lab, node, more, is_encrypted):
    direct.keep({**SWAP, **more})
    assert ("crypt aes-xts-plain64" in node.run("dmsetup table")) == is_encrypted
    assert outgrow_memory(lab, node) == "It swapped and lives."


@pytest.mark.thorough
@pytest.mark.lab(system="debian12")
@pytest.mark.parametrize("tune", [None, False])
def test_an_encrypted_file_does_not_hang_a_node_that_runs_out_of_memory(direct, lab, node, tune):
    # Otherwise the node would take no pod for five minutes after each turn.
    direct.keep({**SWAP, "swap_tune": tune, "kubelet_config_extra_args": {"evictionPressureTransitionPeriod": "5s"}})
    assert "swapfile.2048M.crypt" in node.run("losetup")
    boot = node.boot_id()
    for turn in range(4):
        exhaust_memory(lab, f"hog-{turn}")
        lab.admin.end_pod(f"hog-{turn}")
        wait_for("the pressure to end", lambda: lab.admin.is_schedulable(node.name), 600, 2)
    swapped_pages = int(node.run("grep pswpout /proc/vmstat").split()[1])
    assert swapped_pages * 4096 > 2 * 2**30
    assert node.boot_id() == boot
    assert "blocked for more than" not in node.run("dmesg")
    lab.assert_serves(node)
