"""The README's job, on a lab node, from start to finish."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
import textwrap
import time
from pathlib import Path

import yaml

from .admin import PODS, Admin, Watch
from .cluster import Cluster, inventory, running
from .collection import Ansible, install_tarball
from .node import FEATURES_DIR, Node
from .support import wait_for

MAIN_JOB_FILE = Path(__file__).with_name("main_job.yml")
MAIN_JOB = yaml.safe_load(MAIN_JOB_FILE.read_text())
STOPS_THE_KUBELET = {"topologyManagerPolicy": "best-effort", "topologyManagerPolicyOptions": {"no-such-option": "true"}}
"""Fields that pass every check before a change."""
NO_POD = {"kubelet_verify_pod": False}
"""For tests of other things, since the test pods double the time of a restart under emulation."""
_LABEL = "example.com/demo"


def run(log_path: Path) -> None:
    """The story goes to the screen, and all else to the log."""
    with (
        log_path.open("a", buffering=1) as log,
        contextlib.redirect_stderr(log),
        tempfile.TemporaryDirectory(prefix="kubenode-demo-") as scratch,
    ):
        _say("Booting a node with a real kubelet, and giving it this inventory:")
        _show(MAIN_JOB_FILE.read_text().removeprefix("---\n"))
        with running(Path(scratch), ["node1"]) as lab:
            ansible = Ansible(install_tarball(lab.folder / "collections"), lab.folder)
            for title, options in (
                ("The plan, from `ansible-playbook kubenode.provision.site --check`:", ["--check"]),
                ("The run:", []),
                ("A second run:", []),
            ):
                _say(title)
                outcome = ansible.run("kubenode.provision.site", inventory(lab.nodes, MAIN_JOB), *options)
                log.write(outcome.output)
                if outcome.code:
                    print(outcome.output)
                    raise SystemExit("The playbook failed.")
                _show("\n".join(json.loads(re.findall(r'(?ms)"msg": (\[$.*?^    \])', outcome.output)[-1])))
            _show_the_effect(lab)


def schedule_by_label(admin: Admin, node: Node, pod: str) -> float:
    """Return the seconds from a label file to the binding of a Pending pod that selects its label."""
    admin.create_pod(pod, nodeSelector={_LABEL: "ready"})

    def is_refused() -> bool:
        return any(each.get("reason") == "Unschedulable" for each in admin.pod(pod)["status"].get("conditions", []))

    wait_for("the scheduler to refuse the pod", is_refused)
    # The scheduler does not look at a refused pod again for a second, whatever happens.
    time.sleep(2)
    with contextlib.closing(Watch(admin, PODS, pod)) as watch, node.shell() as shell:
        began = time.monotonic()
        shell(f"echo {_LABEL}=ready > {FEATURES_DIR}/{pod}")
        next(version for version in watch if version["spec"].get("nodeName") == node.name)
        return time.monotonic() - began


def _show_the_effect(lab: Cluster) -> None:
    (node,) = lab.nodes
    config = node.configz()
    rack = wait_for("the rack label", lambda: lab.admin.labels(node.name).get("example.com/rack"))
    _say("What the running kubelet and the API server say:")
    _show(f"maxParallelImagePulls: {config['maxParallelImagePulls']}, memorySwap: {json.dumps(config['memorySwap'])}")
    _show(f"{node.name} has {len(lab.admin.labels(node.name))} labels, example.com/rack={rack} among them")
    _say(f"A pod that selects {_LABEL}=ready is Pending. Writing that label in features.d:")
    _show(f"The pod was bound {schedule_by_label(lab.admin, node, 'demo') * 1000:.0f} ms later.")


def _say(text: str) -> None:
    print(f"==> {text}", flush=True)


def _show(text: str) -> None:
    print(textwrap.indent(text.rstrip(), "    "), flush=True)
