"""Rollouts over stand-in nodes that have joined a real API server. A test plays their kubelets."""

import json
import os
import shutil
import signal

import pytest

from api.conftest import NodeObject
from api.pods import Pods
from lab import etcd
from lab.collection import SITE, Ansible
from lab.root_folder import KUBELET
from lab.stand_ins import StandIns
from lab.support import wait_for
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.kubeconfig import Kubeconfig
from plugins.module_utils.host.root import Root
from plugins.plugin_utils.cluster import lease

CHANGE = {
    "node_tuning_sysctls": {"vm.swappiness": 5},
    "nfd_worker_state": "absent",
    "kubelet_verify_pod": False,
    "kubelet_verify_timeout": 20,
}
TUNING = "/etc/sysctl.d/zz-kubenode-tuning.conf"
LEASE = f"{lease.LEASES}/{lease.NAME}"
slow = pytest.mark.slow


class Cluster(StandIns):
    def __init__(self, plane, ansible, names):
        super().__init__(ansible, *names)
        self.objects = {name: NodeObject(plane) for name in names}
        for name, node in self.objects.items():
            node.create()
            self.set_ready(name, True)
            for file in (plane.authority.certificate, node.kubeconfig.with_suffix(".pem")):
                self[name].write(str(file), file.read_text())
            shutil.copy(node.kubeconfig, self[name].at("/etc/kubernetes/kubelet.conf"))
            self[name].set_kubelet_config(healthzPort=0)
            self[name].start_kubelet(command=KUBELET, age=-1)

    def set_ready(self, name, is_ready):
        self.objects[name].set_status("kubelet", conditions=[{"type": "Ready", "status": str(is_ready)}])

    def once_changed(self, name, act, variables):
        """Run `site`, and act as soon as this node has its new value."""
        with self.ansible.start(SITE, self.inventory(variables)) as run:
            value = self[name].at("/proc/sys/vm/swappiness")
            wait_for("the change", lambda: value.read_text() == "5\n" or run.poll() is not None, interval=0.005)
            act()
            return run.communicate()[0], run.returncode


@pytest.fixture
def cluster(control_plane, installed, tmp_path):
    made = []
    yield lambda names: made.append(Cluster(control_plane, Ansible(installed, tmp_path), names)) or made[-1]
    for node in (node for each in made for node in each.objects.values()):
        node.delete()


def test_batches_stay_within_a_zone_and_a_node_that_is_not_ready_counts_as_down(cluster, tmp_path):
    nodes = cluster("abcd")
    for name, zone in zip("abcd", "1211", strict=True):
        nodes.objects[name].set_labels({"topology.kubernetes.io/zone": zone})
    nodes.set_ready("d", False)
    given = {**CHANGE, "kubenode_serial": 3, "kubenode_plan_file": "plan.json", "kubenode_max_down": 1}
    assert "Not Ready:\n  d: Its Node is not Ready." in nodes.site(given, "--check").failed().output
    assert json.loads((tmp_path / "plan.json").read_text())["batches"] == [["a", "c"], ["b"]]
    assert "which no node has" in nodes.site({**given, "kubenode_batch_by": "rack"}, "--check").failed().output


@slow
def test_a_batch_whose_pod_does_not_come_back_is_taken_back(cluster):
    nodes = cluster("ab")
    pods = Pods(nodes.objects["a"])
    for name in ("stays", "leaves"):
        pods.add(name)

    def harm():
        pods.delete("leaves")
        pods.set_ready("stays", False)

    output, code = nodes.once_changed("a", harm, {**CHANGE, "kubenode_soak": 2})
    assert (code, nodes.swappiness()) == (2, {"a": 60, "b": 60}), output
    assert f"a: These pods are not ready: {nodes.objects['a'].name}/stays.\n" in output


@slow
@pytest.mark.parametrize("has_kubeconfig", [False, True])
def test_a_node_that_was_changed_earlier_and_is_no_longer_well_stops_the_rollout(
    cluster, control_plane, has_kubeconfig
):
    nodes = cluster("abc")
    given = {**CHANGE, "kubenode_serial": 1, "kubenode_soak": 1}
    given["kubenode_kubeconfig"] = str(control_plane.admin_kubeconfig) if has_kubeconfig else None
    output, code = nodes.once_changed("b", lambda: nodes.set_ready("a", False), given)
    assert (code, nodes.swappiness()) == (2, {"a": 5, "b": 5, "c": 60}), output
    assert "No longer well:\n  a: Its Node is not Ready." in output
    if has_kubeconfig:
        return
    said = nodes.site(given, "--limit=c").failed().output
    assert "Not well since an earlier run:\n  a: Its Node is not Ready." in said
    assert nodes.swappiness()["c"] == 60
    allowing = {**given, "kubenode_max_down": 1}
    nodes.site(allowing).failed()
    assert nodes.swappiness()["c"] == 5
    nodes.rollback(allowing, "--limit=a").succeeded()
    assert nodes.swappiness() == {"a": 60, "b": 5, "c": 5}


@slow
def test_a_stopped_member_of_etcd_holds_a_working_control_plane_back_and_not_one_that_is_down(cluster, tmp_path):
    nodes = cluster("ab")
    with etcd.running(tmp_path / "etcd", "abc") as members:
        for name in "ab":
            members.serve(nodes[name], name)
        nodes.site(CHANGE, "--limit=a").succeeded()
        members.members["c"].kill()
        said = nodes.site(CHANGE).failed().output
        assert ("members of etcd are not healthy: etcd-c (" in said, nodes.swappiness()["b"]) == (True, 60), said
        nodes.set_ready("b", False)
        nodes.site(CHANGE).succeeded()


@slow
def test_the_labels_and_taints_of_a_run_go_back_with_its_failed_gate(cluster, control_plane):
    def of_the_node():
        found = control_plane.admin.node(nodes.objects["a"].name)
        return found["metadata"]["labels"], found["spec"]["taints"]

    nodes = cluster("a")
    given = {**CHANGE, "kubenode_kubeconfig": str(control_plane.admin_kubeconfig)}
    given["kubenode_gate"] = nodes.gate("kubenode_gate_phase == 'after' and node_admin_taints is defined")
    nodes.site({**given, "node_admin_labels": {"example.com/pool": "one"}}).succeeded()
    before = of_the_node()
    harmful = {"node_admin_labels": {"example.com/pool": "two"}, "node_admin_taints": ["example.com/a=b:NoExecute"]}
    said = nodes.site({**given, **harmful}).failed().said
    assert "Rolled back: a" in said
    assert "not rolled back" not in said
    assert of_the_node() == before
    # That run has changed nothing on the node itself, and is still the one that a rollback is about.
    nodes.rollback().succeeded()
    assert nodes.swappiness() == {"a": 5}


def test_a_dead_control_plane_outside_the_limit_holds_the_others_back(cluster):
    nodes = cluster("ab")
    nodes["b"].write("/unreachable", "")
    said = nodes.site(CHANGE, "--limit=a", kube_control_plane=["a", "b"]).failed().output
    assert ("only while the others are well. b: The connection was lost" in said, nodes.swappiness()["a"]) == (True, 60)


@slow
def test_with_a_kubeconfig_so_does_one_that_the_inventory_does_not_know(cluster, control_plane):
    nodes = cluster("ab")
    nodes.objects["b"].set_labels({"node-role.kubernetes.io/control-plane": ""})
    nodes.set_ready("b", False)
    given = {**CHANGE, "kubenode_kubeconfig": str(control_plane.admin_kubeconfig)}
    said = nodes.site(given, "--limit=a", kube_control_plane=["a"]).failed().output
    assert f"{nodes.objects['b'].name}: Its Node is not Ready." in said


@slow
def test_a_second_run_waits_for_the_lease_and_then_plans_again_also_if_the_first_has_died(cluster, control_plane):
    nodes = cluster("ab")
    given = {**CHANGE, "kubenode_kubeconfig": str(control_plane.admin_kubeconfig)}
    with nodes.ansible.start(SITE, nodes.inventory({**given, "kubenode_soak": 600}), "--limit=a") as first:
        try:
            assert any("The batch soaks" in line for line in first.stdout)
            back = {**given, "node_tuning_sysctls": {"vm.swappiness": 60}}
            nodes["b"].write(TUNING, nodes["a"].at(TUNING).read_text().replace("= 5", "= 60"))
            second = nodes.ansible.start(SITE, nodes.inventory(back))
            assert any(
                "holds the cluster's Lease" in line and f"process {first.pid} " in line for line in second.stdout
            )
            renewed = control_plane.admin.call("GET", LEASE)["spec"]["renewTime"]
            wait_for("a renewal", lambda: control_plane.admin.call("GET", LEASE)["spec"]["renewTime"] != renewed)
            assert nodes.swappiness() == {"a": 5, "b": 60}
            # The second run has found nothing to do on this node.
            nodes["b"].write("/proc/sys/vm/swappiness", "5\n")
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    output = second.communicate()[0]
    assert second.returncode == 0, output
    assert "Show the plan" in output
    assert nodes.swappiness() == {"a": 60, "b": 60}
    assert control_plane.admin.call("GET", LEASE) is None


def test_a_lease_that_nobody_renews_lapses(control_plane):
    spec = {"holderIdentity": "a dead run", "leaseDurationSeconds": 1, "renewTime": "2999-01-01T00:00:00.000000Z"}
    control_plane.admin.call("POST", lease.LEASES, {"metadata": {"name": lease.NAME}, "spec": spec})
    ours, waited_for = lease.Lease(Client(Kubeconfig(Root(), str(control_plane.admin_kubeconfig))), "ours"), []
    ours.acquire(waited_for.append)
    assert (waited_for, ours.is_lost()) == (["a dead run"], False)
    ours.release()
    assert ours.is_lost()
