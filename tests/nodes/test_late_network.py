"""`reboot` on a node whose network plugin fails each new pod until its daemon is up."""

import json

import pytest

from lab import late_network
from lab.cluster import inventory

REBOOT = "kubenode.provision.reboot"
# The usual limit for a pod must not be what lets the run wait.
VARIABLES = {"kubenode_reboot_all": True, "kubelet_verify_timeout": 30}


def reboot(ansible, node, **more):
    return ansible.run(REBOOT, inventory([node]), "--extra-vars", json.dumps(VARIABLES | more))


@pytest.mark.ci
@pytest.mark.long
def test_the_proof_waits_for_a_daemon_that_comes_75_seconds_late(ansible, lab, node):
    late_network.install(node, seconds=75)
    boot = node.boot_id()
    output = reboot(ansible, node).succeeded().output
    assert node.boot_id() != boot
    assert "a new pod, its own network, the Service address, DNS" in output
    assert node.run("journalctl --boot --unit=kubelet --output=cat").count(late_network.REASON) > 2
    assert not lab.admin.is_cordoned(node.name)
    lab.assert_serves(node)


def test_a_daemon_that_never_comes_fails_the_node_with_the_plugins_reason(ansible, lab, node):
    late_network.install(node, seconds=9999)
    said = reboot(ansible, node, kubenode_reboot_timeout=90).failed().said
    assert "cannot start a new pod with its own network" in said
    assert late_network.REASON in said
    assert "undone" not in said
    assert lab.admin.is_cordoned(node.name)
