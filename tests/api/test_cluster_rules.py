import sys
from functools import reduce

import pytest

from lab import nfd, planning
from lab.collection import Ansible
from lab.control_plane import ControlPlane
from lab.support import wait_for
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.worker.config import config_file

A, B = "example.com/a", "example.com/b"
FIRST = {"name": "first", "labels": {A: "1", "kubernetes.io/bad": "1"}, "extendedResources": {A: "2"}}
GIVEN = {A: "1", f"resource:{A}": "2"}


def may_list(node):
    review = {
        "spec": {
            "groups": ["system:nodes"],
            "resourceAttributes": {"group": "nfd.k8s-sigs.io", "resource": "nodefeaturerules", "verb": "list"},
        }
    }
    return node.admin.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


@pytest.fixture
def rules(nfd_api, node, worker):
    """Give a function that sets the rules of one object."""
    node.admin.create(*nfd.rule_access(), nfd.rule_object("vendor", FIRST))
    wait_for("the access", lambda: may_list(node))
    worker.configure(cluster_rules=True)
    yield lambda *given: node.admin.call("PATCH", f"{nfd.RULES}/vendor", {"spec": {"rules": given}})
    node.admin.delete(*nfd.rule_access(), nfd.rule_object("vendor"))


def test_a_rule_counts_while_it_is_in_the_cluster_and_the_facts_have_it(machine, node, worker, rules):
    worker.start()
    node.expect(GIVEN)
    rules(FIRST, {"name": "second", "labels": {B: "@rule.matched.example.com/a"}})
    node.expect({**GIVEN, B: "1"})
    root = Root(str(machine.path))
    wait_for("the facts", lambda: B in collect(root, config_file.installed(root).labels).labels, 15)
    node.admin.delete(nfd.rule_object("vendor"))
    node.expect(dict.fromkeys([*GIVEN, B]))


def test_an_invalid_rule_keeps_its_last_results_through_a_restart_and_costs_no_other(node, worker, rules, settle):
    worker.start()
    node.expect(GIVEN)
    rules({"name": "first", "labelsTemplate": "{{ nonsense }}"}, {"name": "second", "labels": {B: "1"}})
    worker.wait_for_log("NodeFeatureRule vendor: Rule 'first': labelsTemplate")
    worker.kill()
    worker.start()
    node.expect({B: "1"})
    with node.history(A) as seen:
        settle()
        worker.wait_for_metrics(labels_held=0, in_sync=1)
    assert seen == [["1"]]
    node.expect(GIVEN, timeout=0)


@pytest.mark.parametrize("has_copy", [True, False])
def test_rules_that_cannot_be_read_keep_their_results_through_a_restart(machine, node, worker, rules, has_copy):
    worker.start()
    node.expect(GIVEN)
    worker.stop()
    if not has_copy:
        machine.at("/var/lib/kubenode/cluster-rules.json").unlink()
    node.admin.delete(*nfd.rule_access())
    wait_for("the access to go", lambda: not may_list(node))
    worker.start()
    worker.wait_for_log("Cannot follow the cluster's rules, so their last results stay. The API server answered 403")
    worker.wait_for_metrics(labels_held=0, in_sync=1)
    node.expect(GIVEN, timeout=0)


@pytest.mark.usefixtures("rules")
def test_the_plan_has_what_the_clusters_rules_will_give(machine):
    machine.at("/run/systemd/system").mkdir(parents=True)
    made = planning.node_plan(machine, planning.node_spec({"nfd_worker_cluster_rules": True}))
    assert made.labels.gained.items() >= GIVEN.items()


@pytest.mark.slow
def test_nfd_cluster_sets_up_just_the_crd_and_read_access(installed, tmp_path):
    plane = ControlPlane(tmp_path)
    try:
        plane.start()

        def run(*options):
            variables = ["-e", f"kubenode_kubeconfig={plane.admin_kubeconfig} nfd_worker_cluster_rules=true"]
            outcome = Ansible(installed, tmp_path).run("kubenode.provision.nfd_cluster", "", *variables, *options)
            assert outcome.code == 0, outcome
            return outcome.changed

        role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/kubenode-read-rules"
        assert [run(), run()] == [1, 0]
        plane.admin.create(nfd.rule_object("vendor", FIRST))
        assert plane.admin.call("GET", role)["rules"][0]["verbs"] == ["list", "watch"]
        assert plane.admin.call("GET", "/apis/apps/v1/deployments")["items"] == []
        assert run("-e", "nfd_cluster_state=absent") == 1
        assert (plane.admin.call("GET", role), len(plane.admin.call("GET", nfd.RULES)["items"])) == (None, 1)
    finally:
        plane.stop()


@pytest.fixture
def any_depth(nfd_api, node):
    """Take any spec, as the CRD of the role nfd_cluster does. Stock NFD's drops what it does not know."""
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodefeaturerules.nfd.k8s-sigs.io"
    versions = node.admin.call("GET", path)["spec"]["versions"]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    node.admin.call("PATCH", path, {"spec": {"versions": [{**versions[0], "schema": schema}]}})
    wait_for("the schema", lambda: not node.admin.refuses("POST", f"{nfd.RULES}?dryRun=All", nfd.rule_object("a", {})))
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10000)
    yield
    sys.setrecursionlimit(limit)
    node.admin.call("PATCH", path, {"spec": {"versions": versions}})


def hog(number):
    """Give a rule whose output is 1,000 times its own size."""
    grow = '$a = replace "x" "xxxxxxxxxx" $a'
    template = '{{ $a := "xxx" }}' + f"{{{{ {grow} }}}}" * 5 + f"v{number}={{{{ $a }}}}"
    return {"name": f"hog{number}", "varsTemplate": template, "matchFeatures": [{"feature": "kernel.version"}]}


@pytest.mark.usefixtures("any_depth")
@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: [reduce(lambda inner, _: {"name": '"[', "a": [inner]}, range(750), 1)], "It nests over 50 deep"),
        (lambda: [{"name": "x" * 1_100_000}], "bytes, and the limit is 1048576"),
        (lambda: list(map(hog, range(700))), "The rules together give over"),
    ],
    ids=["deep", "huge", "huge output"],
)
def test_an_object_past_a_limit_is_refused_and_the_others_are_still_followed(node, worker, rules, make, says):
    capped = ["prlimit", f"--data={200 << 20}", "--cpu=30"]
    worker.start(within=capped)
    node.expect(GIVEN)
    node.admin.create(nfd.rule_object("past-a-limit", *make()))
    try:
        for value in ("while-watching", "after-a-new-list"):
            worker.wait_for_log(says)
            rules(FIRST, {"name": "second", "labels": {B: value}})
            node.expect({**GIVEN, B: value}, timeout=30)
            worker.kill()
            worker.start(within=capped)
    finally:
        node.admin.delete(nfd.rule_object("past-a-limit"))
