import json
import time

import yaml

from lab.nfd import NAMESPACE, TEMPLATE_SAMPLES, rule_access, rule_object, start_master
from lab.support import CHECKOUT, wait_for
from plugins.module_utils.api import node_feature
from plugins.module_utils.api.prefix import full_name
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.labels.options import LabelOptions
from plugins.module_utils.nfd.worker.publish.take_over import take_over

A, DERIVED = "nvidia.com/gpu.count", "example.com/by-master"
MODE = ["--publish", "nodefeature", "--namespace", NAMESPACE]


def test_a_master_labels_the_node_runs_its_rules_and_takes_all_back_on_prune(master, machine, node, worker):
    rule = {"name": "gpu", "labels": {DERIVED: "true"}}
    rule["matchFeatures"] = [{"feature": "local.label", "matchExpressions": {A: {"op": "Exists"}}}]
    manifest = rule_object("gpu", rule)
    node.admin.create(manifest)
    (machine.features_dir / "gfd").write_text(f"{A}=8")
    worker.start(*MODE)
    node.expect({A: "8", DERIVED: "true"}, timeout=30)
    assert node.labels() == {**json.loads(worker.command("labels").stdout), DERIVED: "true", "example.com/end": ""}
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


def test_the_hand_over_survives_the_uninstall_hook_and_the_way_back(
    master, stock, control_plane, machine, node, worker
):
    (machine.features_dir / "gfd").write_text(f"{A}=8")
    theirs = node_feature.build(node.name, "", json.loads(worker.command("labels").stdout), {})
    theirs["metadata"] = {
        "name": node.name,
        "namespace": NAMESPACE,
        "labels": {node_feature.NODE_NAME_LABEL: node.name},
    }
    node.admin.create(theirs)
    node.expect({A: "8"})
    names = set(node.labels()) - {"example.com/end"}
    with node.history(*names) as seen:
        worker.start()
        worker.wait_for_log("a stock nfd-master manages it")
        master.kill()
        assert take_over(Root(str(machine.path)), [], False)["changed"]
        node.admin.delete(theirs)
        assert start_master(stock / "nfd-master", control_plane, "-prune").child.wait(30) == 0

        node.admin.create(theirs)
        again = start_master(stock / "nfd-master", control_plane)
        worker.wait_for_log("a stock nfd-master manages it", 2)
        worker.stop()
        worker.command("prune")
        again.kill()
    assert len(seen) == 1


def test_the_programs_work_with_the_roles_of_nfd_cluster(stock, control_plane, nfd_api, machine, node, worker):
    def start(name, account, *flags):
        token = node.admin.call("POST", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token", {})
        config = json.loads(control_plane.admin_kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token["status"]["token"]}
        path = machine.write(f"/{account}", json.dumps(config))
        return start_master(stock / name, control_plane, f"-kubeconfig={path}", *flags)

    manifests = yaml.safe_load((CHECKOUT / "roles/nfd_cluster/files/master.yml").read_text())["items"]
    node.admin.create(*(each for each in manifests if each["kind"].startswith(("ServiceAccount", "ClusterRole"))))
    (machine.features_dir / "gfd").write_text(f"{A}=8\nexample.com/denied")
    master = start("nfd-master", "kubenode-nfd-master", '-options={"denyLabelNs": ["example.com"]}')
    collector = start("nfd-gc", "kubenode-nfd-gc")
    worker.start(*MODE)
    node.expect({A: "8", "example.com/denied": None})
    worker.kill()
    master.kill()
    assert start("nfd-master", "kubenode-nfd-master", "-prune").child.wait(30) == 0
    assert list(node.labels()) == ["example.com/end"]
    node.delete()
    wait_for("the collector", lambda: node.feature() is None, 15)
    collector.kill()


def test_the_same_rules_give_the_same_node_and_the_hand_over_loses_nothing(
    master, stock, control_plane, machine, node, worker
):
    rules = [
        {
            "name": "all kinds",
            "labels": {DERIVED: "@kernel.version.major", "kubernetes.io/bad": "x"},
            "annotations": {"example.com/note": "any text", "bare": "@kernel.version.major", "kubernetes.io/bad": "x"},
            "extendedResources": {
                "example.com/major": "@kernel.version.major",
                "bare": "2048Mi",
                "kubernetes.io/bad": "1",
                "example.com/word": "x",
            },
            "taints": [{"key": "example.com/special", "effect": "NoSchedule"}],
        },
        *(
            {
                "name": f"t{number}",
                "labelsTemplate": f"t{number}={text}",
                "matchFeatures": [{"feature": "kernel.version"}],
            }
            for number, text in enumerate(TEMPLATE_SAMPLES)
        ),
    ]
    objects = [*rule_access(), rule_object("vendor", *rules)]
    node.admin.create(*objects)
    node.set_status("kubelet", capacity={"cpu": "2"}, allocatable={"cpu": "2"})

    def everything():
        found = {**node.labels(), **node.given_by_rules(), "taints": node.admin.node(node.name)["spec"]["taints"]}
        return {name: value for name, value in found.items() if "nfd.node.kubernetes.io/" not in name}

    bare = everything()
    worker.configure(cluster_rules=True)
    master.kill()
    worker.start()
    node.expect({DERIVED: "6", "resource:example.com/major": "6"})
    ours = everything()
    assert [ours[full_name(f"t{number}")] for number in range(len(TEMPLATE_SAMPLES))] == list(TEMPLATE_SAMPLES.values())
    worker.stop()
    worker.command("prune")
    assert everything() == bare

    facts = collect(Root(str(machine.path)), LabelOptions()).facts()
    theirs = node_feature.build(node.name, "", facts["labels"], facts["features"])
    theirs["metadata"] = {
        "name": node.name,
        "namespace": NAMESPACE,
        "labels": {node_feature.NODE_NAME_LABEL: node.name},
    }
    node.admin.create(theirs)
    again = start_master(stock / "nfd-master", control_plane)
    node.expect({DERIVED: "6"}, timeout=30)
    assert everything() == ours

    node.set_status("kubelet", allocatable=node.admin.node(node.name)["status"]["capacity"])
    with node.watch() as watch:
        worker.start()
        worker.wait_for_log("a stock nfd-master manages it")
        again.kill()
        assert take_over(Root(str(machine.path)), [], False)["changed"]
        node.admin.delete(theirs)
        assert start_master(stock / "nfd-master", control_plane, "-prune").child.wait(30) == 0
        assert everything() == ours
        node.set_labels({"example.com/end": "now"})
        for version in watch:
            assert version["status"]["capacity"] == version["status"]["allocatable"]
            assert (len(version["status"]["capacity"]), "example.com/note" in version["metadata"]["annotations"]) == (
                3,
                True,
            )
            if version["metadata"]["labels"]["example.com/end"]:
                break
    node.admin.delete(*objects)
    node.expect({DERIVED: None, "resource:example.com/major": None, "annotation:example.com/note": None})
