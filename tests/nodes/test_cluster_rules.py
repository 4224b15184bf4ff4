"""With no stock NFD in the cluster."""

import pytest

from lab import nfd
from lab.cluster import inventory
from lab.container_images import POD_IMAGE
from lab.recipes import RECIPES
from lab.support import wait_for

NAME = "example.com/slots"
RULE = {
    "name": "slots",
    "labels": {NAME: "true"},
    "annotations": {NAME: "from a rule"},
    "extendedResources": {NAME: "6"},
    "taints": [{"key": NAME, "effect": "PreferNoSchedule"}],
}


@pytest.mark.ci
def test_a_rule_in_the_cluster_gives_a_label_an_annotation_and_a_resource_that_a_pod_gets(ansible, play, lab, node):
    def given():
        found = lab.admin.node(node.name)
        places = (
            *(found["metadata"][key] for key in ("labels", "annotations")),
            *(found["status"][key] for key in ("capacity", "allocatable")),
        )
        return [place.get(NAME) for place in places]

    variables = {
        **RECIPES["Leaving stock NFD"],
        "kubenode_kubeconfig": lab.kubeconfig,
    }
    assert ansible.run("kubenode.provision.nfd_cluster", inventory([node], variables)).code == 0
    outcome = play({**variables, "node_admin_labels": {"node-role.kubernetes.io/worker": ""}})
    assert (outcome.code, "node-role.kubernetes.io/worker" in lab.admin.labels(node.name)) == (0, True), outcome
    container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never", "resources": {"limits": {NAME: "2"}}}
    lab.admin.create_pod("slotted", containers=[container])
    lab.admin.create(nfd.rule_object("vendor", RULE))
    wait_for("the pod to run", lambda: lab.admin.pod("slotted")["status"]["phase"] == "Running", interval=0.5)
    assert (given(), lab.admin.node(node.name)["spec"].get("taints")) == (["true", "from a rule", "6", "6"], None)
    lab.admin.delete_pod("slotted")

    # A kubelet that takes its node for a new one does this. Whether it does is a race within the kubelet.
    zeroed = {"status": {part: {NAME: "0"} for part in ("capacity", "allocatable")}}
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}/status?fieldManager=kubelet", zeroed)
    wait_for("the resource to be restored", lambda: given()[2:] == ["6", "6"], 120, 1)

    lab.admin.delete(nfd.rule_object("vendor"))
    wait_for("all three to go", lambda: given() == [None] * 4, 60, 0.5)
