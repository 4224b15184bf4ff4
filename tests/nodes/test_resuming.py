"""A rollout that is killed, resumed and rolled back, beside a workload that has to stay up."""

import contextlib
import threading

import pytest
import yaml

from lab.admin import PODS
from lab.cluster import inventory
from lab.collection import ROLLBACK, SITE, kill_controller
from lab.container_images import POD_IMAGE
from lab.main_job import NO_POD
from lab.stand_ins import run_id_in
from lab.support import run, wait_for

WEB = {"app": "web"}
ADDRESS = "10.96.0.80"
CHANGE = {
    **NO_POD,
    "nfd_worker_state": "absent",
    "kubenode_drain": "always",
    "kubenode_serial": 1,
    "kubelet_max_parallel_image_pulls": 4,
}


def workload():
    # It serves on for a moment after it is told to end, as a pod has to until kube-proxy has heard of that.
    script = "trap '/busybox sleep 10; exit' TERM; /busybox httpd -f -p 80 -h / & wait"
    container = {
        "name": "main",
        "image": POD_IMAGE,
        "command": ["/busybox", "sh", "-c", script],
        "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 2, "timeoutSeconds": 10},
    }
    pod = {"metadata": {"labels": WEB}, "spec": {"containers": [container], "automountServiceAccountToken": False}}
    specs = {
        ("apps/v1", "Deployment"): {"replicas": 2, "selector": {"matchLabels": WEB}, "template": pod},
        ("policy/v1", "PodDisruptionBudget"): {"minAvailable": 1, "selector": {"matchLabels": WEB}},
        ("v1", "Service"): {"clusterIP": ADDRESS, "selector": WEB, "ports": [{"port": 80}]},
    }
    metadata = {"name": "web", "namespace": "default"}
    return [{"apiVersion": key[0], "kind": key[1], "metadata": metadata, "spec": spec} for key, spec in specs.items()]


def on_gateway(lab, command):
    return run(
        "nsenter", f"--target={lab.gateway_pid}", "--user", "--net", "--preserve-credentials", "sh", "-c", command
    )


def answers(lab):
    """Return whether the Service answers a client on the lab's gateway."""
    ask = f"printf 'HEAD /busybox HTTP/1.0\\r\\n\\r\\n' | socat -t 10 - TCP:{ADDRESS}:80,connect-timeout=10 | head -n 1"
    return "200 OK" in on_gateway(lab, ask)


@contextlib.contextmanager
def asking(lab):
    """Give a list that gets the outcome of a request to the Service twice a second."""
    outcomes, is_over = [], threading.Event()

    def ask():
        while not is_over.wait(0.5):
            outcomes.append(answers(lab))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield outcomes
    finally:
        is_over.set()
        thread.join()


@pytest.mark.ci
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
    lab.admin.create(*workload())
    on_gateway(lab, f"ip route add {ADDRESS} dev br0")
    wait_for("the Service to answer", lambda: answers(lab), 120, 1)
    before, first_pods = pulls(), pods()
    with asking(lab) as outcomes:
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
