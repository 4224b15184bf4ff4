"""The README's job, on a lab node, from start to finish."""

from __future__ import annotations

import contextlib
import tempfile
import time
from pathlib import Path

import yaml

from .admin import PODS, Admin, Watch
from .cluster import inventory, running
from .collection import Ansible, install_tarball
from .node import FEATURES_DIR, Node
from .support import LabError, step, wait_for

MAIN_JOB_FILE = Path(__file__).with_name("main_job.yml")
MAIN_JOB = yaml.safe_load(MAIN_JOB_FILE.read_text())
_LABEL = "example.com/demo"


def run() -> None:
    with tempfile.TemporaryDirectory(prefix="kubenode-demo-") as scratch, running(Path(scratch), ["node1"]) as lab:
        (node,) = lab.nodes
        with step("Building and installing the collection"):
            ansible = Ansible(install_tarball(lab.folder / "collections"), lab.folder)
        print(f"\nThe inventory:\n\n{MAIN_JOB_FILE.read_text()}", flush=True)
        with step("ansible-playbook -i inventory kubenode.provision.site"):
            if ansible.run("kubenode.provision.site", inventory(lab.nodes, MAIN_JOB), echo=True).code:
                raise LabError("The playbook failed.")
        wait_for("the rack label", lambda: "example.com/rack" in lab.admin.labels(node.name))
        config = node.configz()
        print("\nThe running kubelet says:")
        print(f"    maxParallelImagePulls: {config['maxParallelImagePulls']}")
        print(f"    memorySwap.swapBehavior: {config['memorySwap']['swapBehavior']}")
        print("\nThe Node's labels:")
        for name, value in sorted(lab.admin.labels(node.name).items()):
            print(f"    {name}={value}")
        print(f"\nCreating a pod that selects {_LABEL}=ready.", flush=True)
        seconds = schedule_by_label(lab.admin, node, "demo")
        print(f"    The pod was bound to {node.name} {seconds * 1000:.0f} ms after that write began.")
        print("\nStopping the lab.", flush=True)


def schedule_by_label(admin: Admin, node: Node, pod: str) -> float:
    """Return the seconds from a label file to the binding of a Pending pod that selects its label."""
    admin.create_pod(pod, nodeSelector={_LABEL: "ready"})

    def refusal() -> str:
        conditions = admin.pod(pod)["status"].get("conditions", [])
        return "".join(c["message"] for c in conditions if c.get("reason") == "Unschedulable")

    print(f"    It is Pending: {wait_for('the scheduler to refuse the pod', refusal).partition('. ')[0]}.", flush=True)
    # The scheduler does not look at a refused pod again for a second, whatever happens.
    time.sleep(2)
    with contextlib.closing(Watch(admin, PODS, pod)) as watch, node.shell() as shell:
        print(f"    Writing {FEATURES_DIR}/{pod}", flush=True)
        began = time.monotonic()
        shell(f"echo {_LABEL}=ready > {FEATURES_DIR}/{pod}")
        next(version for version in watch if version["spec"].get("nodeName") == node.name)
        return time.monotonic() - began
