"""The audit's survey hides the kernel arguments that a capture hides."""

import pytest

from lab import planning
from plugins.module_utils.audit import survey
from plugins.module_utils.host.root import Root
from plugins.module_utils.resources.node import Node


@pytest.mark.parametrize(
    "argument",
    [
        "wifi.psk=hunter2",
        "disk.pass=hunter2",
        "disk.passphrase=hunter2",
        "agent.credential=hunter2",
        "agent.token=hunter2",
        "netroot=iscsi:user:hunter2@10.0.0.1",
        "systemd.setenv=API_KEY=hunter2",
    ],
)
def test_a_secret_kernel_argument_is_hidden(machine, argument):
    machine.write("/proc/cmdline", f"{argument} iommu=pt\n")
    node = Node(Root(str(machine.path)), planning.runner(), planning.node_spec({}).options, "", {})
    assert survey.of(node)["kernel argument"] == {argument.partition("=")[0]: "(hidden)", "iommu": "iommu=pt"}
