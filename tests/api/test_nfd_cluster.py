"""The playbook against a real scheduler and controllers. The test stands in for these Nodes' kubelets."""

import functools
import http.server
import json
import threading

import pytest
import yaml

from lab import nfd
from lab.collection import Ansible
from lab.control_plane import ControlPlane
from lab.support import wait_for

PODS = "/api/v1/namespaces/features/pods"
POOL = {"nodeSelector": {"pool": "infra"}, "tolerations": [{"key": "pool", "value": "infra"}]}
pytestmark = pytest.mark.slow


@pytest.fixture
def plane(tmp_path):
    plane = ControlPlane(tmp_path)
    try:
        plane.start()
        plane.start_scheduling("deployment", "replicaset", "job", "garbagecollector")
        room = {"cpu": "8", "memory": "8Gi", "pods": "99"}
        for name in ("plain-1", "plain-2", "infra"):
            node = {
                "metadata": {"name": name, "labels": {"pool": name}},
                "status": {"allocatable": room, "capacity": room},
            }
            plane.admin.call("POST", "/api/v1/nodes", node)
            taints = [{"key": "pool", "value": name, "effect": "NoSchedule"}] if name == "infra" else []
            plane.admin.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})
        yield plane
    finally:
        plane.stop()


@pytest.fixture
def crds_url(tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/crds.yaml").write_text(yaml.safe_dump_all(nfd.crds()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/crds.yaml"
        server.shutdown()


def test_every_pod_is_bound_to_the_pool_from_install_to_removal(plane, installed, tmp_path, crds_url):
    ansible, admin, bound = Ansible(installed, tmp_path), plane.admin, {}
    common = {
        "kubenode_kubeconfig": plane.admin_kubeconfig.name,
        "kubenode_scheduling": POOL,
        "nfd_worker_namespace": "features",
        "nfd_cluster_registry": "mirror.invalid:5000",
    }

    def play(*options, **variables):
        return "kubenode.provision.nfd_cluster", json.dumps({"all": {"vars": common | variables}}), *options

    def act_as_kubelets():
        for pod in admin.call("GET", PODS)["items"]:
            path, (container,) = f"{PODS}/{pod['metadata']['name']}", pod["spec"]["containers"]
            if "nodeName" in pod["spec"]:
                bound[container["name"]] = pod["spec"]["nodeName"], container["image"].partition("/")[0]
            if "deletionTimestamp" in pod["metadata"]:
                admin.call("DELETE", f"{path}?gracePeriodSeconds=0")
            elif container["name"] == "prune" and "prune" in bound:
                admin.call("PATCH", f"{path}/status", {"status": {"phase": "Succeeded"}})
        return bound

    assert "lacks the CRD nodefeatures.nfd.k8s-sigs.io" in ansible.run(*play()).output
    dry = ansible.run(
        *play(
            "--check",
            "--diff",
            nfd_cluster_crds=crds_url,
            nfd_cluster_scheduling_overrides={"nfd-gc": {"tolerations": []}},
        )
    )
    said = " ".join(dry.output.split())
    assert (dry.changed, said.count("No node could take"), "take Deployment features/nfd-gc" in said) == (1, 1, True)
    assert admin.call("GET", "/api/v1/namespaces/features") is None

    for changed, source in ((1, crds_url), (0, str(tmp_path / "www/crds.yaml"))):
        outcome = ansible.run(*play(nfd_cluster_crds=source))
        assert (outcome.code, outcome.changed, "No node could" in outcome.output) == (0, changed, False)
    wait_for("both pods to be bound", lambda: len(act_as_kubelets()) == 2, 30)

    admin.create(nfd.master_deployment("theirs"))
    assert "Deployment default/theirs runs an nfd-master already" in ansible.run(*play()).output

    with ansible.start(*play(nfd_cluster_state="absent")) as removal:
        wait_for("the removal", lambda: act_as_kubelets() and removal.poll() is not None)
        assert removal.returncode == 0, removal.stdout.read()
    assert bound == dict.fromkeys(("master", "gc", "prune"), ("infra", "mirror.invalid:5000"))
    for collection in (
        "rbac.authorization.k8s.io/v1/clusterroles",
        "rbac.authorization.k8s.io/v1/roles",
        "batch/v1/jobs",
    ):
        assert "nfd-" not in json.dumps(admin.call("GET", f"/apis/{collection}"))
    assert ansible.run(*play(nfd_cluster_state="absent")).changed == 0
