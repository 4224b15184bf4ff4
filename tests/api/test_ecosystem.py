"""The ecosystem's tools on the built collection."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lab.collection import build_tarball
from lab.support import CHECKOUT, run
from plugins.plugin_utils import nfd_cluster
from plugins.plugin_utils.role_requests import whole_node
from plugins.plugin_utils.variables import Variables

TOOLS = Path(sys.executable).parent
PUBLIC = {
    "module": ["feature_file", "kubelet_facts", "nfd_worker_archive", "node_features"],
    "filter": ["apply_scheduling"],
    "test": ["matches_rule"],
    "role": ["feature_files", "kubelet", "nfd_cluster", "nfd_worker", "swap"],
}
pytestmark = pytest.mark.slow


def documentation(installed, kind):
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(installed)}
    names = [f"kubenode.provision.{name}" for name in PUBLIC[kind]]
    return json.loads(
        run(TOOLS / "ansible-doc", "--json", "-t", kind, *names, env=environment, stdin=subprocess.DEVNULL)
    )


def test_every_public_plugin_and_role_is_in_that_list():
    places = {"module": "plugins/modules", "filter": "plugins/filter", "test": "plugins/test", "role": "roles"}
    assert {
        kind: sorted(path.stem for path in (CHECKOUT / place).glob("[a-z]*")) for kind, place in places.items()
    } == PUBLIC


def test_the_examples_of_ansible_doc_run(installed, run_tasks, machine, node, worker, tmp_path):
    tasks = [
        {**task, "register": f"{name.rpartition('.')[2]}_{number}"}
        for kind in ("module", "filter", "test")
        for name, page in documentation(installed, kind).items()
        for number, task in enumerate(yaml.safe_load(page["examples"]))
    ]
    elsewhere = {
        "feature_file": {"directory": str(machine.features_dir), "kubeconfig": str(node.kubeconfig)},
        "node_features": {"root": str(machine.path)},
        "kubelet_facts": {"root": str(machine.path)},
        "nfd_worker_archive": {"dest": str(tmp_path / "worker")},
    }
    for task in tasks:
        for name in (name for name in elsewhere if f"kubenode.provision.{name}" in task):
            task[f"kubenode.provision.{name}"] = (task[f"kubenode.provision.{name}"] or {}) | elsewhere[name]
    worker.start()
    results = run_tasks(yaml.safe_dump(tasks))
    assert len(results) == len(tasks) >= 6
    assert {
        name: result for name, result in results.items() if result.get("failed") or "NOT DEFINED" in str(result)
    } == {}


def test_the_roles_examples_pass_the_checks_of_their_variables(installed):
    for name, page in documentation(installed, "role").items():
        (task,) = yaml.safe_load(page["entry_points"]["main"]["examples"])
        options = page["entry_points"]["main"]["options"]
        assert (task["ansible.builtin.import_role"]["name"], set(task["vars"]) - set(options)) == (name, set())
        given = Variables(({key: option.get("default") for key, option in options.items()} | task["vars"]).get)
        assert (nfd_cluster.request if name.endswith("nfd_cluster") else whole_node)(given)


def test_ansible_builder_makes_a_context_from_which_the_collection_installs(tmp_path):
    shutil.copy(CHECKOUT / "docs/examples/execution-environment.yml", tmp_path)
    build_tarball(tmp_path)
    run(TOOLS / "ansible-builder", "create", cwd=tmp_path)
    command = ["collection", "install", "--offline", "-r", "requirements.yml", "-p", tmp_path / "installed"]
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}
    run(TOOLS / "ansible-galaxy", *command, cwd=tmp_path / "context/_build", env=environment, stdin=subprocess.DEVNULL)
    assert (tmp_path / "installed/ansible_collections/kubenode/provision/playbooks/site.yml").exists()
