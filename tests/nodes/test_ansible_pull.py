"""A node that provisions itself with ansible-pull."""

import shutil
import sysconfig
import tarfile
from pathlib import Path

import pytest

from lab.main_job import MAIN_JOB_FILE
from lab.support import CHECKOUT, run

LIBRARIES = ("ansible", "ansible_core-*", "jinja2*", "markupsafe*", "packaging", "resolvelib", "yaml", "pyyaml-*")


@pytest.mark.ci
@pytest.mark.long
def test_a_node_provisions_itself_and_a_second_pull_changes_nothing(installed, lab, node, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(installed / "ansible_collections", source / "collections/ansible_collections")
    shutil.copy(CHECKOUT / "docs/examples/local.yml", source)
    (source / "group_vars").mkdir()
    shutil.copy(MAIN_JOB_FILE, source / "group_vars/all.yml")
    (source / "hosts").write_text("lab ansible_python_interpreter=/usr/bin/python3\nanother-node\n")
    for command in (
        ["init", "--initial-branch=main"],
        ["add", "."],
        ["-c", "user.name=lab", "-c", "user.email=lab@lab.invalid", "commit", "-mlab"],
    ):
        run("git", "-C", source, *command)
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(source / ".git", "source.git")
        for path in (path for pattern in LIBRARIES for path in Path(sysconfig.get_path("purelib")).glob(pattern)):
            archive.add(path, f"python/{path.name}")
    node.copy(tmp_path / "all.tar", "/opt/all.tar")
    node.run("tar -C /opt --no-same-owner -xf /opt/all.tar")
    for name, module in {"ansible": "adhoc", "ansible-playbook": "playbook", "ansible-pull": "pull"}.items():
        node.write(f"/usr/local/bin/{name}", f"#!/usr/bin/python3\nfrom ansible.cli.{module} import main\nmain()\n")
    for name in ("kubenode-pull.service", "kubenode-pull.timer"):
        node.write(f"/etc/systemd/system/{name}", (CHECKOUT / "docs/examples" / name).read_text())
    node.write("/etc/kubenode-pull.env", "REPOSITORY=file:///opt/source.git\nPYTHONPATH=/opt/python\n")
    assert node.run("chmod +x /usr/local/bin/*; systemd-analyze verify kubenode-pull.timer 2>&1") == ""

    def pull():
        return node.run("systemctl start kubenode-pull; journalctl --unit=kubenode-pull --output=cat")

    assert "Changed: lab" in pull()
    assert (node.configz()["maxParallelImagePulls"], lab.admin.labels(node.name)["example.com/rack"]) == (5, "r12")
    assert "Nothing to change." in pull()
