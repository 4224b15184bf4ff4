import json

import pytest

from api.conftest import joined
from lab import planning
from lab.binaries import client
from lab.collection import Ansible
from lab.stand_ins import StandIns
from lab.support import run as run_program
from lab.support import wait_for
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import STATE_DIR, Root
from plugins.module_utils.nfd.worker import state
from plugins.module_utils.parts.node_admin import DIGEST_LABEL, Claims, Spec, claims
from plugins.plugin_utils.cluster import node_admin, objects
from plugins.plugin_utils.cluster.admin_record import ANNOTATION

ROLE = "node-role.kubernetes.io/worker"
NOT_READY = "node.kubernetes.io/not-ready=:NoSchedule"
GPU = "example.com/gpu=true:NoSchedule"
BOTH = {"node_admin_labels": {ROLE: None}, "node_admin_taints": [GPU]}


def taints(node):
    listed = node.admin.node(node.name)["spec"].get("taints", [])
    return [f"{each['key']}={each.get('value', '')}:{each['effect']}" for each in listed]


def uid_of(node):
    return node.admin.node(node.name)["metadata"]["uid"]


@pytest.fixture
def run(control_plane, machine, node):
    def connect():
        return objects.connect(str(control_plane.admin_kubeconfig))

    def converge(given, wait=0, said=None):
        spec = planning.node_spec(given, ["node_admin"]).parts["node_admin"]
        said = said or claims(Root(str(machine.path)), spec.rule_taints)
        return node_admin.converge(connect, spec, said, wait, node_admin.Adoption(given.get("kubenode_adopt", False)))

    return converge


def add_pod(node, name, **spec):
    if not node.admin.call("GET", "/api/v1/namespaces/default/serviceaccounts/default"):
        node.admin.call("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
    node.admin.create_pod(f"{name}-{node.name}", nodeName=node.name, **spec)


def test_what_leaves_the_inventory_leaves_the_node_even_if_nothing_is_set_any_more(run, node):
    before = node.admin.node(node.name)["metadata"]["annotations"]
    assert [change.line() for change in run(BOTH, None).changes] == [
        f"label {ROLE}: unset → set",
        "taint: none → example.com/gpu=true:NoSchedule",
    ]
    assert node.labels() == {}
    assert [run(BOTH).changed for _ in range(2)] == [True, False]
    assert (node.labels()[ROLE], taints(node)) == ("", [NOT_READY, GPU])
    run({"node_admin_taints": ["example.com/gpu=false:NoSchedule"]})
    assert (list(node.labels()), taints(node)[1:]) == ([DIGEST_LABEL], ["example.com/gpu=false:NoSchedule"])
    run({})
    assert (node.labels(), taints(node), node.admin.node(node.name)["metadata"]["annotations"]) == (
        {},
        [NOT_READY],
        before,
    )


def test_unset_it_needs_no_credentials(machine, node):
    assert not node_admin.converge(None, Spec(), claims(Root(str(machine.path)), False), 0).changed


def test_what_others_have_set_stays_theirs(run, node):
    node.set_labels({ROLE: "", "zone": "a"})
    with pytest.raises(ProvisionError, match="label zone to b, but someone else has set it to a"):
        run({"node_admin_labels": {"zone": "b"}})
    run(BOTH)
    run({"node_admin_state": "absent", **BOTH})
    assert node.labels() == {ROLE: "", "zone": "a"}


def set_by_hand(node):
    node.set_labels({"zone": "a", "rack": "r1"})
    taint = {"key": "example.com/gpu", "value": "false", "effect": "NoSchedule"}
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"spec": {"taints": [taint]}})


def test_adoption_names_each_label_and_taint_and_none_is_ever_absent(run, node):
    set_by_hand(node)
    given = {"node_admin_labels": {"zone": "b", "rack": "r1"}, "node_admin_taints": [GPU]}
    with pytest.raises(ProvisionError, match=r"(?s)label zone to b.*kubenode_adopt: true.*taint example\.com/gpu"):
        run(given)
    with node.history("zone", "rack") as seen:
        lines = [change.line() for change in run({**given, "kubenode_adopt": True}).changes]
    assert (seen, taints(node)) == ([["a", "r1"], ["b", "r1"]], [GPU])
    assert [line.endswith("because kubenode_adopt takes it over") for line in lines] == [True] * 3
    assert not run(given).changed
    run({})
    assert (node.labels().keys() & {"zone", "rack"}, taints(node)) == (set(), [])


def test_a_list_that_was_edited_removes_nothing(run, node):
    run(BOTH)
    edited = {"format": 1, "labels": {}, "taints": ["node.kubernetes.io/not-ready:NoSchedule"], "of_rules": []}
    node.admin.call(
        "PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"annotations": {ANNOTATION: json.dumps(edited)}}}
    )
    assert ("was changed by someone else" in run({}).warnings[0], taints(node)) == (True, [NOT_READY, GPU])


def test_the_pods_that_a_taint_would_evict_are_named_and_waited_for(run, node):
    add_pod(node, "plain")
    add_pod(node, "tolerant", tolerations=[{"key": "example.com/out", "operator": "Exists"}])
    add_pod(node, "patient", tolerations=[{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}])
    given = {"node_admin_taints": ["example.com/out:NoExecute"]}
    planned = run(given, None)
    pods = f"default/patient-{node.name} (after 60 s), default/plain-{node.name}"
    assert (planned.warnings, planned.disruption.needs_batches) == (
        [f"The taint example.com/out:NoExecute evicts {pods}."],
        True,
    )
    with pytest.raises(ProvisionError, match=rf"still runs default/plain-{node.name}\."):
        run(given)


def test_the_taints_of_rules_are_set_only_if_asked_and_stay_while_they_cannot_be_known(run, machine, node):
    taint = {"key": "example.com/gpu", "value": "true", "effect": "NoSchedule"}
    rule = {"taints": [taint], "matchFeatures": [{"feature": "kernel.config", "matchExpressions": ["NO_HZ_IDLE"]}]}
    machine.write("/etc/kubenode/nfd-worker.conf", json.dumps({"rules": [rule]}))
    asked = {"node_admin_rule_taints": True}
    assert [run({}).changed, run(asked).changed, taints(node)] == [False, True, [NOT_READY, GPU]]
    machine.at("/boot/config-6.1.0-13-amd64").unlink()
    assert not run(asked).changed
    run(asked, said=Claims(node.name, True, ["node-role.kubernetes.io/control-plane:NoExecute"], node_uid=uid_of(node)))
    assert taints(node) == [NOT_READY]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"node_admin_taints": ["example.com/gpu=true"]}, "Write a taint as key=value:Effect"),
        ({"node_admin_taints": ["a=1:NoSchedule", "a=2:NoSchedule"]}, "with two values"),
        ({"node_admin_taints": ["node.kubernetes.io/unschedulable:NoSchedule"]}, "The control plane sets"),
        ({"node_admin_labels": {"version": 1.10}}, "Quote it"),
        ({"node_admin_labels": {"a b": "c"}}, "is invalid"),
    ],
)
def test_a_bad_value_is_refused(given, says):
    with pytest.raises(ProvisionError, match=says):
        planning.request(given)


@pytest.mark.slow
def test_site_rolls_an_evicting_taint_in_batches_and_the_audit_sees_drift(control_plane, installed, tmp_path):
    fleet = StandIns(Ansible(installed, tmp_path), "a", "b")
    nodes = [joined(control_plane, machine) for machine in fleet.nodes.values()]
    add_pod(nodes[0], "stuck")
    given = {
        "node_admin_taints": ["example.com/out:NoExecute"],
        "kubenode_drain_timeout": 1,
        "nfd_worker_state": "absent",
    }
    outcome = fleet.site({**given, "kubenode_kubeconfig": str(tmp_path / "missing")}, "--check")
    assert (outcome.code, "node_admin needs an administrator's kubenode_kubeconfig" in outcome.output) == (2, True), (
        outcome
    )
    given["kubenode_kubeconfig"] = str(control_plane.admin_kubeconfig)
    outcome = fleet.site(given, "--tags", "node_admin")
    assert (outcome.code, f"evicts default/stuck-{nodes[0].name}" in " ".join(outcome.output.split())) == (2, True), (
        outcome
    )
    assert [len(taints(node)) for node in nodes] == [2, 1]
    fleet.ansible.run("kubenode.provision.audit", fleet.inventory(given))
    findings = json.loads((tmp_path / "kubenode-audit/audit.json").read_text())["findings"]
    assert [each["host"] for each in findings if "taint: none → example.com/out" in each["problem"]] == ["b"]
    play = [{"hosts": "all", "gather_facts": False, "roles": ["kubenode.provision.node_admin"]}]
    assert fleet.ansible.run(play, fleet.inventory(given)).changed == 1
    wait_for("the second taint", lambda: len(taints(nodes[1])) == 2, 5)


def test_a_failed_gate_gives_adopted_labels_and_taints_back(control_plane, installed, tmp_path):
    fleet = StandIns(Ansible(installed, tmp_path), "a")
    node = joined(control_plane, fleet["a"])
    set_by_hand(node)
    given = {
        "node_admin_labels": {"zone": "b", "rack": "r1"},
        "node_admin_taints": [GPU],
        "kubenode_adopt": True,
        "kubenode_kubeconfig": str(control_plane.admin_kubeconfig),
        "kubenode_gate": fleet.gate("kubenode_gate_phase == 'after'"),
    }
    with node.history("zone", "rack") as seen:
        fleet.site(given, "--tags=node_admin").failed()
    assert seen == [["a", "r1"], ["b", "r1"], ["a", "r1"]]
    assert (DIGEST_LABEL in node.labels(), taints(node)) == (False, ["example.com/gpu=false:NoSchedule"])


def test_absent_on_a_node_that_is_cut_off_removes_the_taints_or_fails(run, machine, node, edit_kubeconfig):
    run(BOTH)
    edit_kubeconfig(server="https://127.0.0.1:1")
    with pytest.raises(ProvisionError, match="cannot see it and has stored no uid"):
        run({"node_admin_state": "absent"})
    state.save(str(machine.at(STATE_DIR)), state.EMPTY._replace(node_uid=uid_of(node)))
    assert run({"node_admin_state": "absent"}).changed
    assert (node.labels(), taints(node)) == ({}, [NOT_READY])


def test_of_two_clusters_only_the_one_that_kubectl_chooses_and_the_node_knows_is_written(
    control_plane, other_cluster, machine, node, tmp_path, monkeypatch
):
    def kubeconfig(plane, name, current):
        config = json.loads(plane.admin_kubeconfig.read_text().replace('"lab"', f'"{name}"'))
        config["users"][0]["user"] = dict.fromkeys(["client-certificate", "client-key"], "admin.pem")
        path = plane.folder / f"{name}-{current}"
        path.write_text(json.dumps({**config, "current-context": current}))
        return str(path)

    def converge(*paths):
        monkeypatch.setenv("KUBECONFIG", ":".join(paths))
        said = claims(Root(str(machine.path)), False)
        return node_admin.converge(lambda: objects.connect(":".join(paths)), Spec(taints=[GPU]), said, 0)

    def kubectls_uid():
        return run_program(client("kubectl"), "get", "node", node.name, "-o=jsonpath={.metadata.uid}")

    with pytest.raises(ProvisionError, match="has no current context"):
        converge(kubeconfig(other_cluster, "other", ""), kubeconfig(control_plane, "ours", ""))
    with pytest.raises(ProvisionError, match=f"{other_cluster.port} has another Node {node.name}"):
        converge(kubeconfig(control_plane, "ours", "other"), kubeconfig(other_cluster, "other", "ours"))
    assert (kubectls_uid() != uid_of(node), taints(node)) == (True, [NOT_READY])
    converge(
        str(tmp_path / "missing"), kubeconfig(other_cluster, "other", ""), "", kubeconfig(control_plane, "ours", "ours")
    )
    assert (kubectls_uid(), taints(node)) == (uid_of(node), [NOT_READY, GPU])
    assert len(other_cluster.admin.node(node.name)["spec"]["taints"]) == 1
