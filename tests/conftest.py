import json
import os

import pytest
from hypothesis import settings

from lab.collection import Ansible, install_commit, install_tarball
from lab.root_folder import RootFolder
from lab.worker import PYTHON

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

LOCALHOST = f"""
all:
  hosts:
    here: {{ansible_connection: local, ansible_python_interpreter: "{PYTHON[0]}", ansible_pipelining: true}}
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Give a node that is a folder. Its disk is half full, however full that of this machine is."""
    real = os.statvfs

    def half_full(path):
        disk = real(path)
        blocks = 100 * 2**30 // disk.f_frsize
        return os.statvfs_result((*disk[:2], blocks, blocks // 2, blocks // 2, 10**6, 500_000, 500_000, *disk[8:]))

    monkeypatch.setattr(os, "statvfs", half_full)
    return RootFolder(tmp_path / "root")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """Give a folder that all the processes of this test run share."""
    return tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent


@pytest.fixture(scope="session", autouse=True)
def _compile_once(shared_folder):
    Ansible.compile_cache = shared_folder / "compiled-for-ansible"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Install the collection. With KUBENODE_TEST_COMMIT it is that commit's, to show that a test fails there."""
    folder, commit = tmp_path_factory.mktemp("collections"), os.environ.get("KUBENODE_TEST_COMMIT")
    return install_commit(folder, commit) if commit else install_tarball(folder)


@pytest.fixture
def run_tasks(installed, tmp_path):
    """Run modules on this machine, on the test's own folders, and return each task's result by its name.

    The tasks are YAML text, because what YAML makes of a user's values is part of what is tested.
    """

    def run(tasks, *options):
        (tmp_path / "tasks.yml").write_text(tasks)
        names = [line.partition("register:")[2].strip() for line in tasks.splitlines() if "register:" in line]
        results = "{{ {" + ", ".join(f"'{name}': {name}" for name in names) + "} | to_json }}"
        play = {
            "hosts": "all",
            "gather_facts": False,
            "ignore_errors": True,
            "tasks": [{"import_tasks": "tasks.yml"}, {"copy": {"content": results, "dest": "results.json"}}],
        }
        outcome = Ansible(installed, tmp_path).run([play], LOCALHOST, *options)
        assert outcome.code == 0
        return json.loads((tmp_path / "results.json").read_text())

    return run
