import json
import time

from lab.nfd import NAMESPACE
from lab.support import wait_for

A, DERIVED = "nvidia.com/gpu.count", "example.com/by-master"
MODE = ["--publish", "nodefeature", "--namespace", NAMESPACE]


def test_a_master_labels_the_node_runs_its_rules_and_takes_all_back_on_prune(master, machine, node, worker):
    rule = {"name": "gpu", "labels": {DERIVED: "true"}}
    rule["matchFeatures"] = [{"feature": "local.label", "matchExpressions": {A: {"op": "Exists"}}}]
    manifest = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "gpu"}}
    node.admin.create({**manifest, "spec": {"rules": [rule]}})
    (machine.features_dir / "gfd").write_text(f"{A}=8")
    worker.start(*MODE)
    node.expect({A: "8", DERIVED: "true"}, timeout=30)
    assert node.labels() == {**json.loads(worker.command("labels").stdout), DERIVED: "true"}
    with node.history(A, DERIVED) as seen:
        (machine.features_dir / "gfd").unlink()
        time.sleep(4)
        (machine.features_dir / "gfd").write_text(f"{A}=7")
        node.expect({A: "7"})
    assert seen == [["8", "true"], ["7", "true"]]
    worker.stop()
    assert worker.command("prune").returncode == 0
    wait_for("the labels to go", lambda: list(node.labels()) == ["example.com/end"], 15)
    node.admin.delete(manifest)


def test_switching_modes_leaves_no_gap_and_nothing_behind(master, machine, node, worker):
    (machine.features_dir / "gfd").write_text(f"{A}=8")
    worker.start()
    node.expect({A: "8"})
    with node.history(A, "feature.node.kubernetes.io/kernel-version.major") as seen:
        for flags, count in ((MODE, "7"), ([], "6")):
            worker.stop()
            worker.start(*flags)
            time.sleep(5)
            (machine.features_dir / "gfd").write_text(f"{A}={count}")
            node.expect({A: count})
    assert seen == [["8", "6"], ["7", "6"], ["6", "6"]]
    worker.stop()
    worker.command("prune")
    assert (list(node.labels()), node.feature()) == (["example.com/end"], None)
