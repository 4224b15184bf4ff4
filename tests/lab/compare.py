"""Compare our features and labels with those of a stock nfd-worker, on this machine and on a lab node.

The stock worker runs once and writes its NodeFeature to the lab's API server. Ours come from the
`node_features` module. Neither changes this machine.
"""

from __future__ import annotations

import fnmatch
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from . import nfd
from .cluster import Cluster, inventory, running
from .collection import Ansible, install_tarball
from .node import CUSTOM_DIR, FEATURES_DIR, Node
from .support import CHECKOUT, LabError, run, step

TABLE = CHECKOUT / "docs/stock-nfd.md"
SAMPLES = Path(__file__).with_name("compare_samples.yml")


def main(stock: Path) -> bool:
    """Print every difference, and return whether the docs' table explains them all."""
    if not os.access(stock, os.X_OK):
        raise LabError(f"{stock} is not a program. Give the path of a stock nfd-worker.")
    samples = yaml.safe_load(SAMPLES.read_text())
    with tempfile.TemporaryDirectory(prefix="kubenode-compare-") as scratch, running(Path(scratch), ["node1"]) as lab:
        ansible = Ansible(install_tarball(lab.folder / "collections"), lab.folder)
        nfd.install_api(lab.admin)
        (node,) = lab.nodes
        with step("Copying the stock worker and sample files to the node"):
            node.copy(stock, "/usr/local/bin/nfd-worker")
            node.write("/root/admin.pem", (lab.folder / "admin.pem").read_text())
            node.run(
                "sed 's|/var/lib/kubelet/pki/[a-z.-]*|/root/admin.pem|' /etc/kubernetes/kubelet.conf > /root/admin.conf"
            )
            node.run("fallocate -l 16M /swap && chmod 600 /swap && mkswap /swap && swapon /swap")
            for folder, files in ((FEATURES_DIR, samples["features.d"]), (CUSTOM_DIR, samples["custom.d"])):
                for name, text in files.items():
                    node.write(f"{folder}/{name}", text)
        verdicts = []
        for target in (None, node):
            for title, config in (("default config", {}), ("sample config", samples["config"])):
                theirs, ours = _stock(lab, stock, target, config), _ours(ansible, target, config)
                verdicts.append(report(f"{target.name if target else 'this machine'}, {title}", theirs, ours))
        return all(verdicts)


def report(title: str, theirs: dict[str, Any], ours: dict[str, Any]) -> bool:
    stock, own = flatten(theirs), flatten(ours)
    listed = re.findall(r"`([^`]+)`", " ".join(re.findall(r"^\| ([^|]+)", TABLE.read_text(), re.MULTILINE)))
    differing = sorted(key for key in {*stock, *own} if stock.get(key) != own.get(key))
    unexplained = [
        key for key in differing if not any(fnmatch.fnmatchcase(key.partition(" ")[2], name) for name in listed)
    ]
    counts = {kind: sum(key.startswith(kind) for key in stock) for kind in ("label", "feature")}
    print(f"{title}: stock has {counts['label']} labels and {counts['feature']} feature values; ", end="")
    print(f"{len(differing)} differ, {len(unexplained)} of them not listed in {TABLE.name}")
    for key in differing:
        print(f"    {'!' if key in unexplained else ' '} {key}: stock {stock.get(key)!r}, ours {own.get(key)!r}")
    return not unexplained


def flatten(spec: dict[str, Any]) -> dict[str, str]:
    """Give each label and each value of a feature a key of its own."""
    flat = {
        f"label {name.removeprefix('feature.node.kubernetes.io/')}": value for name, value in spec["labels"].items()
    }
    for kind, features in spec["features"].items():
        for feature, entry in features.items():
            elements = entry.get("elements") or {}
            if kind == "instances":
                elements = {
                    f"{number}.{name}": value
                    for number, instance in enumerate(elements)
                    for name, value in instance["attributes"].items()
                }
            flat[f"set {feature}:{kind}"] = "present"
            flat.update({f"feature {feature}.{name}": str(value) for name, value in elements.items()})
    return flat


def _stock(lab: Cluster, binary: Path, node: Node | None, config: object) -> Any:
    environment = {"NODE_NAME": node.name if node else "here", "KUBERNETES_NAMESPACE": nfd.NAMESPACE}
    flags = ["-oneshot", "-no-owner-refs", "-config=/dev/stdin"]
    if node:
        variables = " ".join(f"{name}={value}" for name, value in environment.items())
        node.run(f"{variables} nfd-worker -kubeconfig=/root/admin.conf {' '.join(flags)}", json.dumps(config))
    else:
        kubeconfig = f"-kubeconfig={lab.folder / 'admin.kubeconfig'}"
        run(binary, kubeconfig, *flags, input=json.dumps(config), env={**os.environ, **environment})
    return lab.admin.call("GET", f"{nfd.features_in(nfd.NAMESPACE)}/{environment['NODE_NAME']}")["spec"]


def _ours(ansible: Ansible, node: Node | None, config: object) -> Any:
    (ansible.folder / "config.json").write_text(json.dumps(config))
    tasks = [
        {"kubenode.provision.node_features": {"config": "{{ lookup('file', 'config.json') | from_json }}"}},
        {
            "copy": {"content": "{{ ansible_facts.node_features | to_json }}", "dest": "facts.json"},
            "delegate_to": "localhost",
            "become": False,
        },
    ]
    here = json.dumps(
        {"all": {"hosts": {"here": {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}}}}
    )
    outcome = ansible.run(
        [{"hosts": "all", "gather_facts": False, "become": bool(node), "tasks": tasks}],
        inventory([node]) if node else here,
    )
    if outcome.code:
        raise LabError(repr(outcome))
    return json.loads((ansible.folder / "facts.json").read_text())
