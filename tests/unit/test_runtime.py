"""containerd is asked on lab nodes. No lab node has CRI-O, so its answer here is made up."""

import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.runtime.settings import find

ENDPOINT = "unix:///run/crio/crio.sock"
CRIO = """
[crio]
  root = "/var/lib/containers/storage"
  [crio.api]
    listen = "/run/crio/crio.sock"
  [crio.runtime]
    cgroup_manager = "systemd"
  [crio.image]
    pause_image = "example.com/pause:3"
"""


@pytest.mark.parametrize(
    ("cgroup", "endpoint", "is_found"),
    [
        pytest.param("/system.slice/crio.service", ENDPOINT, True, id="the kubelet's"),
        pytest.param("/system.slice/crio.service", "unix:///run/other.sock", False, id="another socket"),
        pytest.param("/kubepods.slice/a.scope/crio.service", ENDPOINT, False, id="a pod's program is never run"),
    ],
)
def test_only_the_runtime_behind_the_endpoint_counts(machine, cgroup, endpoint, is_found):
    files = {"comm": "crio", "status": "Uid:\t0\t0\t0\t0\nNSpid:\t7", "cgroup": f"0::{cgroup}", "cmdline": "crio"}
    machine.add_device("/proc/7", files)
    machine.at("/proc/7/exe").symlink_to("/usr/bin/crio")
    expected = ("CRI-O", "systemd", "example.com/pause:3", "/var/lib/containers/storage", True)
    found = find(Root(str(machine.path)), lambda *_: CRIO, endpoint)
    assert (found and found[:5]) == (expected if is_found else None)
