"""Each planted fault, with a real worker and API server. tests/nodes/test_audit.py has those of a whole node."""

import pytest

from lab import planning
from lab.root_folder import KUBELET
from lab.worker import PYTHON
from plugins.module_utils.audit.probe import Probe
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.worker import service
from plugins.module_utils.parts import nfd_worker
from plugins.module_utils.parts.nfd_worker import ARCHIVE
from plugins.module_utils.run.machine import Machine
from plugins.module_utils.runtime import cri
from plugins.plugin_utils import archive
from plugins.plugin_utils.inputs.request import ROLES

A, COUNT = "example.com/a", "nvidia.com/gpu.count"


def set_conditions(node, **conditions):
    listed = [{"type": kind, "status": status, "message": "so it is"} for kind, status in conditions.items()]
    node.set_status("kubelet", conditions=listed)


@pytest.fixture
def audit(machine, node, worker, monkeypatch):
    """Give a function that audits the node, and returns each finding's problem by its kind.

    The node is as `site` would leave it with an empty inventory. The fake runner stands in for systemd.
    """
    machine.at("/run/systemd/system").mkdir(parents=True)
    monkeypatch.setattr(cri, "ask_version", lambda address, seconds: "")
    set_conditions(node, Ready="True")
    status = service.status(archive.REVISION, "{}\n")
    look_at = Machine(Root(str(machine.path)), planning.runner(MainPID="1", StatusText=status), PYTHON[0])
    spec = planning.node_spec({}, ROLES)
    installing = look_at.look(spec, planning.request({}, ROLES).supplies({ARCHIVE: ""}))
    for action in nfd_worker.wants(spec.parts["nfd_worker"], installing, look_at.root).own.actions:
        if action.leaves:
            action.apply()
    machine.write("/etc/systemd/system/multi-user.target.wants/kubelet.service", "")
    machine.set_kubelet_config(failSwapOn=False)
    machine.start_kubelet(command=[*KUBELET, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"])
    machine.write(
        "/proc/1/environ", service.mark_of(look_at.root.read("/etc/systemd/system/kubenode-nfd-worker.service"))
    )
    (machine.features_dir / "a").write_text(f"{A}=1")
    worker.start()
    worker.wait_for_metrics(in_sync=1)

    def look(expected=None, **inventory):
        findings = Probe(look_at, planning.node_spec(inventory, ROLES), expected).look()["findings"]
        assert all(finding["fix"] for finding in findings)
        return {finding["kind"]: finding["problem"] for finding in findings}

    return look


def set_gpus(machine, node, settle, labelled, allocatable):
    machine.add_pci("0000:01:00.0", "0302", "10de")
    (machine.features_dir / "gfd").write_text(f"{COUNT}={labelled}")
    node.admin.call(
        "PATCH", f"/api/v1/nodes/{node.name}/status", {"status": {"allocatable": {"nvidia.com/gpu": allocatable}}}
    )
    node.expect({"feature.node.kubernetes.io/pci-0302_10de.present": "true"})
    settle()


def test_a_clean_node_has_no_finding_and_one_that_differs_from_the_inventory_has(audit, node):
    before = node.version()
    assert audit() == {}
    assert "restarted, because maxPods changed" in audit(kubelet_config_extra_args={"maxPods": 9})["drift"]
    assert "label file b: absent → b=1" in audit(feature_files={"b": {"labels": {"b": 1}}})["drift"]
    assert "Did you mean maxPods?" in audit(kubelet_config_extra_args={"maxPod": 9})["unchecked"]
    assert node.version() == before


@pytest.mark.parametrize(
    ("conditions", "kind", "words"),
    [
        ({"Ready": "Unknown"}, "not_ready", "not Ready. It says: so it is."),
        ({"Ready": "True", "NetworkUnavailable": "True"}, "not_ready", "no network for pods"),
        ({"Ready": "True", "MemoryPressure": "True", "DiskPressure": "False"}, "pressure", "has MemoryPressure"),
        ({"Ready": "True", "PIDPressure": "True"}, "pressure", "has PIDPressure"),
    ],
)
def test_the_nodes_conditions(audit, node, conditions, kind, words):
    set_conditions(node, **conditions)
    assert {name: words in problem for name, problem in audit().items()} == {kind: True}


def test_a_part_that_cannot_be_checked_hides_no_other_finding(audit, machine):
    machine.write("/run/reboot-required", "")
    found = audit(kubelet_config_extra_args={"maxPod": 9}, feature_files={"b": {"labels": {"b": 1}}})
    assert sorted(found) == ["drift", "pending_reboot", "unchecked"]


def test_a_label_that_someone_else_holds_on_the_node_is_refused(audit, node):
    node.set_labels({"example.com/b": "theirs"})
    said = audit(feature_files={"b": {"labels": {"example.com/b": "ours"}}})["unchecked"]
    assert "example.com/b=ours of the label file b would not reach the Node, because admin has set it" in said


def test_files_that_the_running_kubelet_has_not_read(audit, machine):
    machine.set_kubelet_config(failSwapOn=False, maxPods=9)
    assert audit() == {"restart": "The kubelet's files changed after it started (maxPods)."}


def test_labels_on_disk_that_are_not_on_the_node(audit, machine, worker):
    worker.kill()
    (machine.features_dir / "a").write_text(f"{A}=2")
    found = audit()
    assert (sorted(found), f"{A} is 1, not 2" in found["labels"]) == (["labels", "worker"], True)


@pytest.mark.parametrize(
    ("expected", "labelled", "allocatable", "kinds"),
    [(8, 8, "8", []), (None, 8, "8", []), (8, 7, "7", ["gpus"]), (8, 8, "7", ["gpus"]), (None, 7, "8", ["gpus"])],
)
def test_gpus_expected_labelled_and_allocatable(audit, machine, node, settle, expected, labelled, allocatable, kinds):
    set_gpus(machine, node, settle, labelled, allocatable)
    assert list(audit(expected)) == kinds


def test_a_gpu_node_whose_gfd_file_has_gone(audit, machine, node, settle):
    set_gpus(machine, node, settle, 8, "8")
    (machine.features_dir / "gfd").unlink()
    settle()
    assert sorted(audit(8)) == ["gfd", "held"]
    node.act_as_master({"example.com/theirs": "1"})
    assert sorted(audit(8)) == ["held"]


def test_swap_that_no_pod_may_use(audit, machine, node):
    machine.set_swap("/dev/sda2")
    node.expect({"feature.node.kubernetes.io/memory-swap": "true"})
    assert audit() == {"swap": "The node has 512M of swap that no pod may use."}


@pytest.mark.parametrize(
    ("line", "words"), [("bad name", "line 1: The label name"), ("example.com/b=ours", "admin has set it")]
)
def test_rejected_labels(audit, machine, node, settle, line, words):
    node.set_labels({"example.com/b": "theirs"})
    (machine.features_dir / "b").write_text(line)
    settle()
    settle()
    found = audit()
    assert (list(found), words in found["rejected"]) == (["rejected"], True)
