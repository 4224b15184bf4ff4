import contextlib
import itertools
import json
import shutil
import uuid

import pytest
import yaml

from lab import planning
from lab.admin import Watch
from lab.control_plane import ControlPlane
from lab.nfd import LISTED, NAMESPACE, features_in, install_api
from lab.proxy import FaultProxy
from lab.root_folder import KUBELET
from lab.support import wait_for
from lab.worker import Worker
from plugins.module_utils.host.root import STATE_DIR, Root
from plugins.module_utils.kubelet import started
from plugins.plugin_utils import archive


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        plane.start()
        yield plane
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def zipapp(tmp_path_factory):
    path = tmp_path_factory.mktemp("zipapp") / "kubenode-nfd-worker"
    path.write_bytes(archive.worker())
    return path


class NodeObject:
    """A Node of the test's own, and the credentials that its kubelet would have."""

    def __init__(self, plane):
        self.name = f"node-{uuid.uuid4().hex[:8]}"
        self.admin = plane.admin
        self.kubeconfig = plane.write_kubeconfig(self.name, f"system:node:{self.name}", "system:nodes")

    def create(self):
        annotations = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        self.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": self.name, "annotations": annotations}})

    def delete(self):
        self.admin.call("DELETE", f"/api/v1/nodes/{self.name}")

    def labels(self):
        return self.admin.labels(self.name)

    def given_by_rules(self):
        """Return the Node's annotations and resources, as their kinds mark them."""
        node = self.admin.node(self.name)
        annotations = {f"annotation:{name}": value for name, value in node["metadata"].get("annotations", {}).items()}
        return {
            **annotations,
            **{f"resource:{name}": value for name, value in node["status"].get("capacity", {}).items()},
        }

    def set_status(self, manager, **status):
        self.admin.call("PATCH", f"/api/v1/nodes/{self.name}/status?fieldManager={manager}", {"status": status})

    def set_labels(self, labels):
        self.admin.set_labels(self.name, labels)

    def version(self):
        return self.admin.node(self.name)["metadata"]["resourceVersion"]

    def watch(self):
        return contextlib.closing(Watch(self.admin, "/api/v1/nodes", self.name))

    @contextlib.contextmanager
    def history(self, *names):
        """Give a list that afterwards holds each different set of values that these labels had."""
        seen, mark = [], uuid.uuid4().hex
        with self.watch() as watch:
            yield seen
            self.set_labels({"example.com/end": mark})
            for version in itertools.chain([watch.current], watch):
                labels = version["metadata"].get("labels", {})
                values = [labels.get(name) for name in names]
                seen += [] if seen[-1:] == [values] else [values]
                if labels.get("example.com/end") == mark:
                    break

    def act_as_master(self, labels):
        """Set labels as a stock master does: list every label, and write those that differ."""
        listed = ",".join(name.removeprefix("feature.node.kubernetes.io/") for name in labels)
        patch = {"metadata": {"labels": labels, "annotations": {LISTED: listed}}}
        self.admin.call("PATCH", f"/api/v1/nodes/{self.name}?fieldManager=nfd-master", patch)

    def feature(self, namespace=NAMESPACE):
        return self.admin.call("GET", f"{features_in(namespace)}/{self.name}")

    def feature_labels(self, namespace=NAMESPACE):
        return (self.feature(namespace) or {"spec": {"labels": {}}})["spec"]["labels"]

    def expect(self, labels, timeout=15):
        """Wait for labels to have these values, with None for absent. The 60 s rescan comes too late for this."""

        def are_there():
            found = {**self.labels(), **(self.given_by_rules() if any(":" in name for name in labels) else {})}
            return labels == {name: found.get(name) for name in labels}

        wait_for(f"the labels {labels}", are_there, timeout, 0.01)


def joined(control_plane, machine):
    """Create a Node, and give a folder its kubelet's credentials."""
    node = NodeObject(control_plane)
    node.create()
    for file in (control_plane.authority.certificate, node.kubeconfig.with_suffix(".pem")):
        machine.write(str(file), file.read_text())
    shutil.copy(node.kubeconfig, machine.at("/etc/kubernetes/kubelet.conf"))
    return node


@pytest.fixture
def node(control_plane, machine):
    return joined(control_plane, machine)


@pytest.fixture
def worker(zipapp, machine):
    worker = Worker(zipapp, machine)
    yield worker
    worker.kill()
    assert "Traceback" not in worker.log()


@pytest.fixture
def settle(machine, node):
    """Give a function that waits until the worker has dealt with all that came before.

    A test can then say what did not happen.
    """

    def wait():
        mark = uuid.uuid4().hex
        (machine.features_dir / "mark").write_text(f"example.com/mark={mark}")
        node.expect({"example.com/mark": mark})

    return wait


@pytest.fixture(scope="session")
def nfd_api(control_plane):
    install_api(control_plane.admin)


@pytest.fixture
def edit_kubeconfig(machine, node):
    """Give a function that changes the kubelet's kubeconfig: it adds to its cluster, or replaces its user."""

    def edit(user=None, **cluster):
        path = machine.at("/etc/kubernetes/kubelet.conf")
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"].update({key.replace("_", "-"): value for key, value in cluster.items()})
        config["users"][0]["user"] = user or config["users"][0]["user"]
        machine.write("/etc/kubernetes/kubelet.conf", json.dumps(config))

    return edit


@pytest.fixture
def proxy(control_plane, node, edit_kubeconfig):
    with FaultProxy(control_plane, node.kubeconfig.with_suffix(".pem")) as running:
        edit_kubeconfig(server=running.url)
        yield running


@pytest.fixture
def make_plan(machine, node):
    """Give a function that plans kubelet fields, given as YAML, for a node whose kubelet runs."""
    machine.set_kubelet_config(maxPods=50)
    machine.start_kubelet(command=[*KUBELET, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"])
    root = Root(str(machine.path))
    started.Tracker(root, root.path(STATE_DIR), remember=True).poll()

    def make(fields, state="active", **more):
        spec = planning.node_spec({"kubelet_config_extra_args": yaml.safe_load(fields), **more})
        return planning.plan(machine, spec, planning.runner(ActiveState=state))

    return make


@pytest.fixture
def other_cluster(tmp_path, node):
    """Give a second control plane, which has a Node of the same name."""
    (tmp_path / "other").mkdir()
    plane = ControlPlane(tmp_path / "other")
    try:
        plane.start()
        plane.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": node.name}})
        yield plane
    finally:
        plane.stop()
