import base64
import json

import pytest

from lab.pki import Authority
from plugins.module_utils.api.client import ApiError
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.layout import kubeconfig

A = "example.com/a"


def test_the_worker_never_creates_a_node_and_labels_one_that_registers_later(machine, node, worker):
    node.delete()
    (machine.features_dir / "a").write_text(A)
    worker.start()
    worker.wait_for_log("answered 404")
    assert node.admin.node(node.name) is None
    node.create()
    node.expect({A: "true"})


def test_a_node_that_is_deleted_under_the_worker_stays_deleted(machine, node, worker, settle):
    worker.start()
    settle()
    node.delete()
    (machine.features_dir / "a").write_text(A)
    worker.wait_for_log("answered 404")
    assert node.admin.node(node.name) is None


def test_a_node_that_was_registered_again_gets_its_labels(machine, node, worker, settle):
    (machine.features_dir / "a").write_text(A)
    worker.start()
    settle()
    node.delete()
    node.create()
    node.expect({A: "true"})


@pytest.mark.parametrize(
    "first", [pytest.param("ours", id="it differs at once"), pytest.param("theirs", id="it is equal at first")]
)
def test_a_label_that_another_set_first_is_never_changed_or_removed(machine, node, worker, settle, first):
    node.set_labels({A: "theirs"})
    worker.start()
    for text in (f"{A}={first}", f"{A}=ours", ""):
        (machine.features_dir / "a").write_text(text)
        settle()
        assert node.labels()[A] == "theirs"
    assert worker.log().count(f"The label {A} is left out: admin has set it to 'theirs'.") == 1


def test_our_own_label_is_taken_back_without_taking_anothers(machine, node, worker, settle):
    (machine.features_dir / "a").write_text(f"{A}=ours")
    worker.start()
    settle()
    node.set_labels({A: "overwritten", "example.com/b": "theirs"})
    (machine.features_dir / "b").write_text("example.com/b=ours")
    node.expect({A: "ours", "example.com/b": "theirs"})


def test_labels_of_a_stock_master_are_left_to_it(machine, node, worker, settle):
    annotations = {"nfd.node.kubernetes.io/feature-labels": f"kernel-version.major,{A}"}
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"annotations": annotations}})
    (machine.features_dir / "a").write_text(A)
    worker.start()
    settle()
    assert not {A, "feature.node.kubernetes.io/kernel-version.major"} & set(node.labels())
    assert "feature.node.kubernetes.io/kernel-version.minor" in node.labels()


@pytest.mark.parametrize("state", [pytest.param(None, id="state kept"), pytest.param("{broken", id="state damaged")])
def test_stopping_and_starting_the_worker_writes_nothing(machine, node, worker, settle, state):
    worker.start()
    settle()
    with node.watch() as watch:
        before = watch.current["metadata"]["labels"]
        worker.process.child.terminate()
        assert worker.process.child.wait(10) == 0
        if state:
            machine.write("/var/lib/kubenode/worker.json", state)
        worker.start()
        (machine.features_dir / "a").write_text(A)
        assert next(watch)["metadata"]["labels"] == {**before, A: "true"}


def test_a_file_that_went_while_the_worker_was_down_loses_its_labels(machine, node, worker):
    (machine.features_dir / "a").write_text(A)
    worker.start()
    node.expect({A: "true"})
    worker.kill()
    (machine.features_dir / "a").unlink()
    worker.start()
    node.expect({A: None})


def test_a_change_during_an_outage_arrives_after_it(control_plane, machine, node, worker, settle):
    worker.start()
    settle()
    control_plane.processes["kube-apiserver"].kill()
    try:
        (machine.features_dir / "a").write_text(A)
        worker.wait_for_log("Cannot reach the API server")
    finally:
        control_plane.start_api_server()
    node.expect({A: "true"})


def test_the_worker_waits_for_credentials_and_takes_them_embedded(control_plane, machine, node, worker, settle):
    machine.at("/etc/kubernetes/kubelet.conf").unlink()
    worker.start()
    worker.wait_for_log("Cannot read the credentials in /etc/kubernetes/kubelet.conf")
    config = json.loads(node.kubeconfig.read_text())
    for section in (config["clusters"][0]["cluster"], config["users"][0]["user"]):
        for field in set(section) - {"server"}:
            section[f"{field}-data"] = base64.b64encode(machine.at(section.pop(field)).read_bytes()).decode()
    machine.write("/etc/kubernetes/kubelet.conf", json.dumps(config))
    node.expect({"feature.node.kubernetes.io/kernel-version.major": "6"})


def test_a_server_that_the_authority_did_not_sign_is_not_trusted(control_plane, machine, node, tmp_path):
    machine.write(str(control_plane.authority.certificate), Authority(tmp_path).certificate.read_text())
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        NodeApi(kubeconfig(Root(str(machine.path)))).metadata()


def test_no_publish_leaves_the_node_alone(machine, node, worker):
    before = node.version()
    (machine.features_dir / "a").write_text("bad name")
    worker.start("--config", machine.write("/quiet.conf", "core: {noPublish: true}"))
    worker.wait_for_log("is invalid")
    assert node.version() == before


def test_kubesprays_node_labels_become_ours_to_remove_but_its_value_wins(machine, node, worker, settle):
    def kubespray(value):
        node.admin.call(
            "PATCH", f"/api/v1/nodes/{node.name}?fieldManager=kubectl-label", {"metadata": {"labels": {A: value}}}
        )

    file = machine.features_dir / "kubespray-node-labels"
    kubespray("1")
    file.write_text(f"{A}=1")
    worker.start()
    settle()
    with node.history(A) as seen:
        kubespray("2")
        worker.wait_for_log("kubectl-label has set it to '2'")
        file.write_text(f"{A}=2")
        settle()
        file.unlink()
        node.expect({A: None})
    assert seen == [["1"], ["2"], [None]]
