"""A rollout that is killed, resumed and rolled back, beside a workload that has to stay up."""

import pytest
import yaml

from lab import workload
from lab.admin import PODS
from lab.cluster import inventory
from lab.collection import ROLLBACK, SITE, kill_controller
from lab.main_job import NO_POD
from lab.stand_ins import run_id_in
from lab.support import wait_for

CHANGE = {
    **NO_POD,
    "nfd_worker_state": "absent",
    "kubenode_drain": "always",
    "kubenode_serial": 1,
    "kubelet_max_parallel_image_pulls": 4,
}


@pytest.mark.long
@pytest.mark.lab(nodes=3, ansible="2.22")
def test_a_deployment_keeps_answering_while_a_rollout_is_killed_resumed_and_rolled_back(ansible, lab):
    def pulls():
        return [node.configz().get("maxParallelImagePulls") for node in lab.nodes]

    def pods():
        return {pod["metadata"]["name"] for pod in lab.admin.call("GET", PODS)["items"]}

    control_plane, worker, _ = lab.nodes
    groups = {"kube_control_plane": lab.nodes[:1], "kube_node": lab.nodes[1:]}
    listed = {name: {"hosts": {node.name: None for node in nodes}} for name, nodes in groups.items()}
    hosts = inventory(lab.nodes, CHANGE) + yaml.safe_dump(listed)
    with workload.serving(lab) as outcomes:
        before, first_pods = pulls(), pods()
        with ansible.start(SITE, hosts) as killed:
            begun = next(line for line in killed.stdout if "batch 2 of 3" in line)
            wait_for("the control plane's drain", lambda: lab.admin.is_cordoned(control_plane.name), interval=0.2)
            kill_controller(killed)
        assert worker.configz()["maxParallelImagePulls"] == 4

        resumed = ansible.run(SITE, hosts).succeeded()
        assert run_id_in(resumed) in begun
        assert pulls() == [4, 4, 4]
        ansible.run(ROLLBACK, hosts).succeeded()
    assert pulls() == before
    assert not [node for node in lab.nodes if lab.admin.is_cordoned(node.name)]
    assert not pods() & first_pods
    assert len(outcomes) > 50
    assert all(outcomes)
