"""The playbook `maintain` with the manual's files of tasks, the real apt and the real kubeadm."""

import json

import pytest

from lab import binaries
from lab.cluster import inventory
from lab.collection import MAINTAIN, SITE
from lab.direct import Direct
from lab.kubeadm import Kubeadm
from lab.main_job import NO_POD
from lab.packages import Repository
from lab.recipes import TASKS
from lab.support import wait_for

PROVEN = "a new pod, its own network, the Service address, DNS"
SETTINGS = {"node_tuning_sysctls": {"vm.swappiness": 5}, "kubelet_max_pods": 90}
ENABLING = "systemctl add-wants multi-user.target kubelet"
# User-Mode Linux has no cpusets, which kubeadm asks for.
LENIENT_KUBEADM = '#!/bin/sh\nexec /usr/bin/kubeadm "$@" --ignore-preflight-errors=SystemVerification\n'
OTHER_PYTHON = """
- ansible.builtin.shell: mv $(realpath /usr/bin/python3) /usr/bin/python3-new && ln -sf python3-new /usr/bin/python3
"""


def with_tasks(ansible, text, **more):
    path = ansible.folder / "tasks.yml"
    path.write_text(text)
    return {"kubenode_tasks": str(path), "kubenode_serial": 1, **more}


@pytest.mark.ci
@pytest.mark.long
def test_a_node_stays_cordoned_until_it_is_as_it_was_before_the_first_tasks(ansible, lab, node):
    def maintain(text):
        host = {**node.host_variables(), "ansible_python_interpreter": "auto_silent", "kubelet_verify_timeout": 60}
        variables = with_tasks(ansible, text)
        return ansible.run(MAINTAIN, json.dumps({"all": {"hosts": {node.name: host}, "vars": variables}}))

    Direct(node).install()
    Direct(node).keep({**SETTINGS, **NO_POD})
    said = maintain("- ansible.builtin.command: sysctl user.max_net_namespaces=0").failed().said
    assert "cannot start a new pod with its own network" in said
    assert "Your tasks are not undone." in said
    assert "was undone" not in said
    assert lab.admin.is_cordoned(node.name)

    variables = {**SETTINGS, "nfd_worker_state": "absent"}
    assert "It stays cordoned" in ansible.run(SITE, inventory([node], variables)).succeeded().said
    assert lab.admin.is_cordoned(node.name)

    mending = "- ansible.builtin.command: sysctl user.max_net_namespaces=9999\n"
    said = maintain(f"{mending}- ansible.builtin.command: systemctl disable kubelet").failed().said
    assert "After the tasks, it would not come back from a reboot" in said

    containerd = node.run_of("containerd")
    said = maintain(f"{TASKS['drill']}- ansible.builtin.command: {ENABLING}{OTHER_PYTHON}").succeeded().said
    assert PROVEN in said
    assert "our settings" in said
    assert node.run_of("containerd") != containerd
    assert not lab.admin.is_cordoned(node.name)


@pytest.mark.long
@pytest.mark.lab(kubelet="1.33.4")
def test_kubeadm_upgrades_a_worker_and_its_settings_stay(ansible, direct, lab, node):
    def version():
        return lab.admin.node(node.name)["status"]["nodeInfo"]["kubeletVersion"]

    kubeadm = Kubeadm(lab, node)
    kubeadm.reset()
    kubeadm.join()
    direct.keep({**SETTINGS, **NO_POD})
    repository = Repository(node)
    for name in ("kubeadm", "kubelet"):
        repository.install(name, "1.33.0-1.1")
        repository.offer(name, f"{binaries.KUBERNETES}-1.1", {f"/usr/bin/{name}": binaries.binary(name)})
    node.write("/usr/local/bin/kubeadm", LENIENT_KUBEADM)
    node.run("chmod +x /usr/local/bin/kubeadm; apt-mark hold kubeadm kubelet")
    assert version().startswith("v1.33.")
    said = ansible.run(MAINTAIN, inventory([node], with_tasks(ansible, TASKS["upgrade"]))).succeeded().said
    assert PROVEN in said
    wait_for("the new version", lambda: version().startswith("v1.34."))
    assert node.configz()["maxPods"] == 90
    assert not lab.admin.is_cordoned(node.name)
