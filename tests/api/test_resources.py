"""Annotations and extended resources get what labels have."""

import json

import pytest

from lab import planning
from lab.nfd import NAMESPACE
from lab.support import wait_for
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.worker.publish.take_over import take_over

SLOTS, NATIVE = "example.com/slots", "feature.node.kubernetes.io/bytes"
NOTE = "annotation:example.com/note"
RULE = {
    "name": "slots",
    "labels": {"example.com/has-slots": "true"},
    "annotations": {"example.com/note": "two\nlines `<b>`"},
    "extendedResources": {SLOTS: "@local.feature.slots", "bytes": "1024Mi"},
    "matchFeatures": [{"feature": "local.feature", "matchExpressions": ["slots"]}],
}
ALL = {
    "example.com/has-slots": "true",
    NOTE: "two\nlines `<b>`",
    f"resource:{SLOTS}": "2k",
    f"resource:{NATIVE}": "1Gi",
}


@pytest.fixture
def slots(machine):
    machine.write("/etc/kubenode/nfd-worker.conf", json.dumps({"rules": [RULE]}))
    path = machine.features_dir / "gfd"
    path.write_text("# +no-label\nslots=2000")
    return path


def allocatable(node):
    return node.admin.node(node.name)["status"].get("allocatable", {})


def test_they_follow_their_feature_and_a_restart_writes_nothing(node, worker, slots):
    worker.start()
    node.expect(ALL)
    assert allocatable(node) == {SLOTS: "2k", NATIVE: "1Gi"}
    worker.wait_for_metrics(in_sync=1)
    version = node.version()
    worker.stop()
    worker.start()
    worker.wait_for_metrics(in_sync=1)
    assert node.version() == version
    assert f"resource:{SLOTS}=2k rule:slots published" in " ".join(worker.command("status").stdout.split())
    assert not any(":" in name for name in json.loads(worker.command("labels").stdout))
    slots.write_text("# +no-label\nslots=3")
    node.expect({f"resource:{SLOTS}": "3"})
    slots.write_text("other")
    node.expect(dict.fromkeys(ALL))
    assert allocatable(node) == {}


def test_they_are_held_with_their_file_through_a_restart(node, worker, slots, settle):
    worker.start()
    node.expect(ALL)
    slots.unlink()
    settle()
    worker.kill()
    worker.start()
    settle()
    node.expect(ALL, timeout=0)


def test_they_are_healed_also_after_the_kubelet_has_zeroed_them(machine, node, worker, slots):
    worker.start()
    node.expect(ALL)
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"annotations": {"example.com/note": None}}})
    node.expect(ALL)
    for loses_state in (False, True):
        if loses_state:
            worker.kill()
            machine.at("/var/lib/kubenode/worker.json").unlink()
        node.set_status("kubelet", capacity={SLOTS: "0"}, allocatable={SLOTS: "0"})
        if loses_state:
            worker.start()
        node.expect(ALL)
        assert allocatable(node)[SLOTS] == "2k"


def test_a_device_plugins_resource_and_one_that_the_server_refuses_cost_only_themselves(node, worker, slots):
    node.set_status("kubelet", capacity={NATIVE: "8"})
    slots.write_text("# +no-label\nslots=1500m")
    worker.start()
    worker.wait_for_log(f"The resource {NATIVE} is left out: kubelet has set it to '8'")
    worker.wait_for_log(f"The resource {SLOTS} is left out: the API server answered 422")
    node.expect({**ALL, f"resource:{SLOTS}": None, f"resource:{NATIVE}": "8"})


def test_prune_removes_them_also_from_what_the_kubelet_has_made_allocatable(node, worker, slots):
    node.set_status("kubelet", capacity={"cpu": "2"}, allocatable={"cpu": "2", NATIVE: "1Gi"})
    worker.start()
    node.expect(ALL)
    worker.stop()
    assert f"Would remove resource:{SLOTS}" in worker.command("prune", "--check").stdout
    node.expect(ALL, timeout=0)
    assert worker.command("prune").returncode == 0
    node.expect(dict.fromkeys(ALL), timeout=0)
    assert allocatable(node) == {"cpu": "2"}


def test_the_plan_has_them(machine, node, slots):
    machine.at("/run/systemd/system").mkdir(parents=True)
    made = planning.node_plan(machine, planning.node_spec({"nfd_worker_rules": [RULE]}))
    assert made.labels.gained.items() >= ALL.items()
    assert f"resource {SLOTS}: unset → 2k" in [change.line() for change in made.labels.changes()]


def test_the_hand_over_takes_them_from_a_master(machine, node, worker, slots):
    lists = {
        "nfd.node.kubernetes.io/extended-resources": f"{SLOTS},bytes",
        "nfd.node.kubernetes.io/feature-annotations": "example.com/note",
    }
    annotations = {**lists, **RULE["annotations"]}
    node.admin.call(
        "PATCH", f"/api/v1/nodes/{node.name}?fieldManager=nfd-master", {"metadata": {"annotations": annotations}}
    )
    node.set_status("nfd-master", capacity={SLOTS: "2000", NATIVE: "1Gi"})
    worker.start()
    worker.wait_for_log("a stock nfd-master manages it")
    assert take_over(Root(str(machine.path)), [], False)["changed"]
    node.expect({**ALL, **{f"annotation:{name}": None for name in lists}}, timeout=0)
    slots.write_text("other")
    node.expect(dict.fromkeys(ALL))


@pytest.mark.usefixtures("nfd_api", "slots")
def test_a_node_feature_gets_only_the_labels_and_the_log_says_so(node, worker):
    worker.start("--publish", "nodefeature", "--namespace", NAMESPACE)
    worker.wait_for_log("a NodeFeature holds only labels")
    assert wait_for("the object", node.feature_labels).keys() & ALL.keys() == {"example.com/has-slots"}


def test_the_last_resource_leaves_without_what_the_node_registered_with(node, worker, slots):
    """What a kubelet sends in a new Node's status has no field manager."""
    own = {"cpu": "2", "memory": "1Gi", "pods": "110"}
    node.admin.call("DELETE", f"/api/v1/nodes/{node.name}")
    status = {"capacity": own, "allocatable": own}
    node.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": node.name, "labels": {"a": "b"}}, "status": status})
    worker.start()
    for _ in range(2):
        slots.write_text("# +no-label\nslots=2000")
        node.expect(ALL)
        slots.write_text("other")
        node.expect(dict.fromkeys(ALL))
        assert [node.admin.node(node.name)["status"].get(part) for part in status] == [own, own]
