import json
import os
import uuid
from pathlib import Path

import pytest

from lab.cluster import Cluster, inventory
from lab.collection import AS_ROOT, Ansible
from lab.direct import Direct
from lab.image import POD_IMAGE
from lab.support import wait_for


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("KUBENODE_THOROUGH"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(scope="session")
def ephemeral():
    return Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])


@pytest.fixture(scope="session")
def lab(ephemeral):
    return Cluster(ephemeral / "lab")


@pytest.fixture(scope="session")
def node(lab):
    lab.nodes[0].wait_for_kubelet()
    return lab.nodes[0]


@pytest.fixture(scope="session")
def direct(node):
    return Direct(node)


@pytest.fixture
def ansible(ephemeral, tmp_path):
    return Ansible(ephemeral / "collections", tmp_path)


@pytest.fixture
def play(ansible, node):
    """Run `site`, or the named roles in that order."""

    def run(variables, *options, roles=()):
        playbook = [{**AS_ROOT, "roles": [f"kubenode.provision.{role}" for role in roles]}]
        return ansible.run(playbook if roles else "kubenode.provision.site", inventory([node], variables), *options)

    return run


@pytest.fixture
def wait_for_swap_labels(lab, node):
    def wait(swap, behavior):
        def found():
            labels = lab.admin.labels(node.name)
            return [labels.get(f"feature.node.kubernetes.io/memory-{name}") for name in ("swap", "swap.behavior")]

        # Less than the 60 s rescan, which must not be what makes this pass.
        wait_for(f"the swap labels to be {swap} and {behavior}", lambda: found() == [swap, behavior], timeout=40)

    return wait


@pytest.fixture
def start_pod(lab, node):
    """Start a Burstable pod, and give a function that reads its container's swap limit in bytes."""
    names = []

    def start(**spec):
        name = f"pod-{uuid.uuid4().hex[:8]}"
        names.append(name)
        lab.admin.create_pod(name, **spec)
        wait_for("the pod to run", lambda: lab.admin.pod(name)["status"]["phase"] == "Running", interval=0.5)
        container = lab.admin.pod(name)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        return lambda: json.loads(node.run(f"cat /sys/fs/cgroup/kubepods.slice/*/*/*{container}.scope/memory.swap.max"))

    yield start
    for name in names:
        lab.admin.delete_pod(name)


@pytest.fixture
def assert_serves(lab, node):
    """The scheduler places a pod that has a network of its own, and the kubelet's port gives that pod's log."""

    def check():
        name = f"ordinary-{uuid.uuid4().hex[:8]}"
        command = ["/busybox", "sh", "-c", f"echo {name}; trap exit TERM; /busybox sleep 999 & wait"]
        container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never", "command": command}
        lab.admin.create_pod(name, hostNetwork=False, containers=[container])
        wait_for("the pod to run", lambda: lab.admin.pod(name)["status"]["phase"] == "Running", interval=0.5)
        wait_for("its log", lambda: name in node.log_of(name), 30, 0.5)
        lab.admin.delete_pod(name)

    return check
