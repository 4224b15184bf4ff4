"""The NodeFeature object, with the RBAC and the policy that we ship. tests/peers adds a stock master."""

import json

import pytest

from lab.nfd import LISTED, NAMESPACE, access, features_in
from lab.support import wait_for
from plugins.module_utils.api import node_feature
from plugins.module_utils.api.client import ApiError
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.layout import kubeconfig
from plugins.module_utils.nfd.worker.publish.feature_publisher import NAMESPACE_FILE

A = "example.com/a"
MODE = ["--publish", "nodefeature", "--namespace", NAMESPACE]
pytestmark = pytest.mark.usefixtures("nfd_api")


@pytest.fixture(autouse=True)
def file(machine):
    (machine.features_dir / "gfd").write_text(f"{A}=1")
    return machine.features_dir / "gfd"


def expect(node, value, namespace=NAMESPACE):
    wait_for(f"{A}={value} in the NodeFeature", lambda: node.feature_labels(namespace).get(A) == value, 15, 0.01)


def test_the_object_has_the_labels_and_features_and_the_node_is_left_alone(machine, node, worker, file):
    machine.add_pci("0000:01:00.0", "0302", "10de")
    before = node.version()
    worker.start(*MODE)
    expect(node, "1")
    file.write_text(f"{A}=2")
    expect(node, "2")
    found = node.feature()
    assert found["spec"]["labels"] == json.loads(worker.command("labels").stdout)
    assert found["spec"]["features"]["instances"]["pci.device"]["elements"][0]["attributes"]["vendor"] == "10de"
    assert found["metadata"]["labels"]["nfd.node.kubernetes.io/node-name"] == node.name
    assert found["metadata"]["ownerReferences"][0]["uid"] == node.admin.node(node.name)["metadata"]["uid"]
    assert node.version() == before


def test_a_restart_and_a_held_file_write_nothing(proxy, node, worker, file):
    worker.start(*MODE)
    worker.wait_for_log("Published")
    worker.kill()
    file.unlink()
    worker.start(*MODE)
    worker.wait_for_log("Holding")
    assert [request.method for request in proxy.writes()] == ["POST"]


def test_features_can_be_kept_out_of_the_object(machine, node, worker):
    config = machine.write("/a.conf", "core: {noPublishFeatures: [kernel.*, cpu.model], noOwnerRefs: true}")
    worker.start(*MODE, "--config", config)
    expect(node, "1")
    names = {name for found in node.feature()["spec"]["features"].values() for name in found}
    assert ({"cpu.cpuid", "kernel.version", "cpu.model"} & names) == {"cpu.cpuid"}
    assert "ownerReferences" not in node.feature()["metadata"]


@pytest.mark.parametrize(
    ("method", "body"), [("DELETE", None), ("PATCH", {"spec": {"labels": {A: "theirs", "example.com/b": "1"}}})]
)
def test_an_object_that_someone_undoes_is_restored(node, worker, method, body):
    worker.start(*MODE)
    expect(node, "1")
    before = node.feature_labels()
    node.admin.call(method, f"{features_in(NAMESPACE)}/{node.name}", body)
    worker.wait_for_log("Restored the NodeFeature")
    assert node.feature_labels() == before


def test_a_rival_for_the_object_is_named(node, worker):
    worker.start(*MODE)
    for _ in range(4):
        expect(node, "1")
        node.admin.call(
            "PATCH", f"{features_in(NAMESPACE)}/{node.name}?fieldManager=stock", {"spec": {"labels": {A: "x"}}}
        )
    worker.wait_for_log("stock keeps changing the NodeFeature")
    expect(node, "1")


def test_a_node_cannot_write_the_object_of_another(machine, node):
    client = NodeApi(kubeconfig(Root(str(machine.path)))).client
    theirs, path = node_feature.build(f"other-{node.name}", "", {}, {}), features_in(NAMESPACE)
    stored = node.admin.call("POST", path, {**theirs, "metadata": {**theirs["metadata"], "namespace": NAMESPACE}})
    own = node_feature.build(node.name, "", {}, {})
    aimed = {**own, "metadata": {**theirs["metadata"], "name": node.name}}

    def refused(method, where, body=None):
        try:
            client.request(method, f"{where}?dryRun=All", body)
        except ApiError as error:
            return "A node may write only" in str(error)
        return False

    wait_for("the policy to apply", lambda: refused("POST", path, aimed), 15)
    assert refused("POST", path, {**own, "metadata": {**own["metadata"], "name": "second"}})
    assert refused("POST", path, {**own, "metadata": {"name": node.name}})
    assert refused("PUT", f"{path}/other-{node.name}", {**stored, "spec": {"labels": {A: "1"}}})
    assert refused("DELETE", f"{path}/other-{node.name}")
    mine = client.request("POST", path, own)
    assert refused("PUT", f"{path}/{node.name}", {**mine, "metadata": {**mine["metadata"], **aimed["metadata"]}})


@pytest.mark.parametrize("first", ["config", "file", "environment"])
def test_the_namespace_comes_from_the_first_place_that_has_one(machine, node, worker, first):
    places = ["config", "file", "environment"]
    given = dict.fromkeys(places[places.index(first) :], "wrong") | {first: NAMESPACE}
    worker.configure(publish="nodefeature", namespace=given.get("config"))
    machine.write(NAMESPACE_FILE, given.get("file", "") + "\n")
    worker.start(KUBERNETES_NAMESPACE=given["environment"])
    expect(node, "1")


def test_an_empty_namespace_is_a_clear_error(worker):
    result = worker.command("run", "--publish", "nodefeature")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "it is empty. Set nfd_worker_namespace, --namespace or KUBERNETES_NAMESPACE." in result.stderr


def test_prune_deletes_our_object_and_not_a_stock_workers(node, worker):
    worker.start(*MODE)
    worker.wait_for_log("Published")
    worker.stop()
    assert f"Would remove NodeFeature {NAMESPACE}/{node.name}\n" in worker.command("prune", "--check").stdout
    assert node.feature()
    assert f"Removed {A}\n" in worker.command("prune").stdout
    assert node.feature() is None
    stock = {"apiVersion": node_feature.GROUP, "kind": "NodeFeature", "metadata": {"name": node.name}, "spec": {}}
    node.admin.call("POST", features_in(NAMESPACE), stock)
    assert worker.command("prune", *MODE).stdout == ""
    assert node.feature()


def test_labels_pass_to_a_master_and_back_with_no_gap(node, worker, file):
    worker.start()
    node.expect({A: "1"})
    with node.history(A) as seen:
        worker.stop()
        worker.start(*MODE)
        expect(node, "1")
        node.act_as_master(node.feature_labels())
        wait_for("our fields to go", lambda: "kubenode" not in json.dumps(node.admin.node(node.name)), 5)
        file.write_text(f"{A}=2")
        expect(node, "2")
        node.act_as_master(node.feature_labels())
        worker.stop()
        worker.start()
        wait_for("the object to go", lambda: node.feature() is None, 15)
    assert seen == [["1"], ["2"]]
    assert LISTED not in node.admin.node(node.name)["metadata"]["annotations"]
    worker.stop()
    worker.command("prune")
    assert list(node.labels()) == ["example.com/end"]


@pytest.mark.slow
def test_with_no_master_the_labels_of_the_old_mode_go_after_a_while(node, worker):
    worker.start()
    node.expect({A: "1"})
    worker.stop()
    worker.start(*MODE)
    wait_for("the labels to go", lambda: not node.labels(), 20)
    expect(node, "1")


def test_a_new_namespace_leaves_nothing_in_the_old_one(node, worker):
    node.admin.create(*access(node.name)[:3])
    worker.start(*MODE)
    worker.wait_for_log("Published")
    worker.stop()
    worker.start("--publish", "nodefeature", "--namespace", node.name)
    expect(node, "1", node.name)
    expect(node, None)


@pytest.mark.parametrize("mode", [[], MODE], ids=["node", "nodefeature"])
def test_the_mode_none_leaves_nothing_behind(node, worker, mode):
    worker.start(*mode)
    worker.wait_for_log("Published")
    worker.stop()
    worker.start("--publish", "none")
    worker.wait_for_log(f"{A}-")
    assert (node.labels(), node.feature()) == ({}, None)
