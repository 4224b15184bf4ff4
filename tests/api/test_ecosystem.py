"""The ecosystem's tools on the built collection."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lab.collection import Ansible, build_tarball
from lab.stand_ins import StandIns
from lab.support import CHECKOUT, run
from plugins.plugin_utils.cluster import manifests
from plugins.plugin_utils.inputs.argument_specs import OF_PLAYBOOKS
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

TOOLS = Path(sys.executable).parent
PUBLIC = {
    "module": ["feature_file", "kubelet_config", "kubelet_facts", "nfd_worker_archive", "node_features", "swap"],
    "filter": ["apply_scheduling"],
    "test": ["matches_rule"],
    "role": [
        "feature_files",
        "image_pulls",
        "kubelet",
        "nfd_cluster",
        "nfd_worker",
        "node_admin",
        "node_boot",
        "node_runtime",
        "node_tuning",
        "swap",
    ],
}
CHANGING_A_NODE = ("kubenode.provision.kubelet_config", "kubenode.provision.swap")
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
        if name not in CHANGING_A_NODE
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
        options = {**page["entry_points"]["main"]["options"], "kubenode_reboot": OF_PLAYBOOKS["kubenode_reboot"]}
        assert (task["ansible.builtin.import_role"]["name"], set(task["vars"]) - set(options)) == (name, set())
        given = Variables(({key: option.get("default") for key, option in options.items()} | task["vars"]).get)
        role = name.rpartition(".")[2]
        assert manifests.deployment(given, False) if role == "nfd_cluster" else Request(given, [role])
        assert given.problems == []


def test_the_examples_of_the_modules_that_change_a_node_plan_on_a_stand_in(installed, tmp_path):
    pages = documentation(installed, "module")
    assert pages["kubenode.provision.swap"]["doc"]["options"]["backend"]["choices"] == ["file", "zram", "device"]
    tasks = [task for name in CHANGING_A_NODE for task in yaml.safe_load(pages[name]["examples"])]
    nodes = StandIns(Ansible(installed, tmp_path), "a")
    nodes["a"].set_kubelet_config(failSwapOn=False)
    outcome = nodes.ansible.run(
        [{"hosts": "all", "gather_facts": False, "tasks": tasks}], nodes.inventory({}), "--check"
    )
    assert (outcome.code, outcome.changed) == (0, 2), outcome


def test_ansible_builder_makes_a_context_from_which_the_collection_installs(tmp_path):
    shutil.copy(CHECKOUT / "docs/examples/execution-environment.yml", tmp_path)
    build_tarball(tmp_path)
    run(TOOLS / "ansible-builder", "create", cwd=tmp_path)
    command = ["collection", "install", "--offline", "-r", "requirements.yml", "-p", tmp_path / "installed"]
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}
    run(TOOLS / "ansible-galaxy", *command, cwd=tmp_path / "context/_build", env=environment, stdin=subprocess.DEVNULL)
    assert (tmp_path / "installed/ansible_collections/kubenode/provision/playbooks/site.yml").exists()
