"""`make demo`: the README's job on a lab node, told step by step."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
import textwrap
from pathlib import Path

from . import systems
from .cluster import running
from .collection import Ansible, Outcome, install_tarball
from .main_job import AWAITED_LABEL, MAIN_JOB_FILE, MainJob


def run(log_path: Path) -> None:
    """Tell the story on the screen, and write all else to the log."""
    with (
        log_path.open("a", buffering=1) as log,
        contextlib.redirect_stderr(log),
        tempfile.TemporaryDirectory(prefix="kubenode-demo-") as scratch,
    ):

        def show_task(name: str, outcome: Outcome) -> None:
            log.write(outcome.output)
            _show(re.split(r"\n\n", outcome.output.partition(f"TASK [{name}]")[2])[0].partition("\n")[2])

        _say("Booting a node with a real kubelet, and giving it this inventory:")
        _show(MAIN_JOB_FILE.read_text().removeprefix("---\n"))
        with running(Path(scratch), ["node1"], systems.with_no_compiler()) as lab:
            job = MainJob(lab, Ansible(install_tarball(lab.folder / "collections"), lab.folder))
            _say("The plan, from `ansible-playbook kubenode.provision.site --check`:")
            show_task("Show the plan", job.plan())
            _say("The run:")
            show_task("List what changed where", job.run())
            _say("A second run:")
            show_task("Show the plan", job.run_again())

            (node,) = lab.nodes
            config, labels = node.configz(), lab.admin.labels(node.name)
            _say("What the running kubelet and the API server say:")
            _show(f"maxParallelImagePulls: {config['maxParallelImagePulls']}")
            _show(f"memorySwap: {json.dumps(config['memorySwap'])}")
            _show(f"{node.name} has {len(labels)} labels, example.com/rack={labels['example.com/rack']} among them")
            _say("The audit:")
            job.audit()
            _show("No findings.")
            _say(f"A pod that selects {AWAITED_LABEL}=ready is Pending. Writing that label in features.d:")
            _show(f"The pod was bound {job.schedule_a_pod() * 1000:.0f} ms later.")


def _say(text: str) -> None:
    print(f"==> {text}", flush=True)


def _show(text: str) -> None:
    lines = [line for line in text.splitlines() if not line.startswith("ok: [")]
    assert lines, "The playbook's output lacks the task that the demo shows."
    print(textwrap.indent("\n".join(lines), "    "), flush=True)
