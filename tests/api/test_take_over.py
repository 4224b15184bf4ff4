"""tests/peers does the same with a stock master and its prune job."""

import re
import shutil

import pytest

from lab import nfd, planning
from lab.collection import Ansible
from lab.nfd import LISTED
from lab.stand_ins import StandIns
from lab.support import wait_for
from lab.worker import Worker
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.worker.publish.take_over import take_over
from plugins.plugin_utils.cluster import masters, objects

A, MAJOR, RULED = "example.com/a", "feature.node.kubernetes.io/kernel-version.major", "vendor.example/by-rule"


def listed(node):
    return node.admin.node(node.name)["metadata"]["annotations"].get(LISTED)


def test_labels_change_hands_with_no_gap_once_nothing_would_be_lost_unasked(machine, node, worker):
    root = Root(str(machine.path))
    (machine.features_dir / "a").write_text(f"{A}=1")
    node.act_as_master({A: "1", MAJOR: "6", RULED: "true"})
    with pytest.raises(ProvisionError, match="Run the site playbook first"):
        take_over(root, [], False)
    worker.start()
    worker.wait_for_log("a stock nfd-master manages it")
    with pytest.raises(ProvisionError, match=f"would not give {RULED}=true"):
        take_over(root, [], False)
    assert (take_over(root, ["vendor.example/*"], True)["changed"], A in listed(node)) == (True, True)
    with node.history(A, MAJOR) as seen:
        assert [take_over(root, ["vendor.example/*"], False)["changed"] for _ in range(2)] == [True, False]
    assert (seen, listed(node)) == ([["1", "6"]], RULED)
    (machine.features_dir / "a").unlink()
    node.expect({A: None})


def test_on_the_way_back_a_master_gets_our_labels_with_no_gap(machine, node, worker):
    worker.start()
    node.expect({MAJOR: "6"})
    with node.history(MAJOR) as seen:
        node.act_as_master({MAJOR: "6"})
        worker.wait_for_log("a stock nfd-master manages it")
        worker.stop()
        worker.command("prune")
    assert seen == [["6"]]
    wait_for("the others to go", lambda: set(node.labels()) == {MAJOR, "example.com/end"}, 5)


def test_a_stock_worker_on_the_node_is_reported(machine, node):
    machine.write("/proc/7/comm", "nfd-worker\n")
    machine.at("/run/systemd/system").mkdir(parents=True)
    (warning,) = planning.plan(machine, planning.node_spec({}, ["nfd_worker"])).warnings
    assert "run the playbook kubenode.provision.take_over, and only then uninstall it" in warning


@pytest.fixture
def fleet(installed, tmp_path):
    (tmp_path / "ansible").mkdir()
    return StandIns(Ansible(installed, tmp_path / "ansible"), "a")


@pytest.mark.slow
def test_the_playbook_stops_no_master_in_another_cluster(control_plane, other_cluster, fleet, machine, node, zipapp):
    shutil.copytree(machine.path, fleet["a"].path, symlinks=True, dirs_exist_ok=True)
    worker = Worker(zipapp, fleet["a"])
    worker.start()
    try:
        given = {"kubenode_kubeconfig": str(other_cluster.admin_kubeconfig)}
        outcome = fleet.ansible.run("kubenode.provision.take_over", fleet.inventory(given))
        assert (outcome.code, f"has another Node {node.name}" in outcome.output) == (2, True), outcome
        assert "TASK [Adopt" not in outcome.output
        given = {"kubenode_kubeconfig": str(control_plane.admin_kubeconfig), "kubenode_take_over_master_stopped": True}
        outcome = fleet.ansible.run("kubenode.provision.take_over", fleet.inventory(given)).succeeded()
        assert re.search("can uninstall stock NFD|would still take labels", outcome.output)
    finally:
        worker.kill()


def test_what_our_worker_does_not_replace_is_named(other_cluster):
    admin, cluster = other_cluster.admin, objects.connect(str(other_cluster.admin_kubeconfig))
    assert masters.without_successor(cluster) == []
    nfd.install_api(admin)
    metadata, labels = {"name": "it", "namespace": nfd.NAMESPACE}, {"app": "it"}
    pod = {"containers": [{"name": "main", "image": "nfd", "command": ["nfd-topology-updater"]}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    group = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureGroup", "spec": {"featureGroupRules": []}}
    admin.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec})
    admin.create({**group, "metadata": metadata})
    said = masters.verdict(cluster)["msg"]
    assert f"Keep DaemonSet {nfd.NAMESPACE}/it" in said
    assert f"NodeFeatureGroups are no longer updated: {nfd.NAMESPACE}/it" in said
