"""The files in docs/examples, and rules as users write them in an inventory."""

import json
import os
import subprocess

import pytest
import yaml

from lab import planning
from lab.collection import TOOLS, Ansible
from lab.recipes import POOLS
from lab.root_folder import RootFolder
from lab.support import CHECKOUT
from lab.worker import PYTHON
from plugins.module_utils.host.root import STATE_DIR, Root
from plugins.module_utils.labelling.preview import label_changes
from plugins.module_utils.nfd.labels.report import Label
from plugins.module_utils.nfd.worker import state
from plugins.module_utils.nfd.worker.config import config_file

EXAMPLES = CHECKOUT / "docs/examples"
NFD = "feature.node.kubernetes.io"


def test_the_gpu_operator_example_keeps_its_label_where_the_defaults_would_rename_it(machine):
    machine.add_pci("0000:01:00.0", "0302", "10de")
    root, label = Root(str(machine.path)), f"{NFD}/pci-10de.present"
    state.save(root.path(STATE_DIR), state.EMPTY._replace(labels={label: Label("true", "pci.device")}))
    config = yaml.safe_load((EXAMPLES / "gpu-operator.yml").read_text())["nfd_worker_config"]
    assert label_changes(root, config_file.parse(config, "the example")).lost == {}
    gained, lost = label_changes(root, config_file.Config())
    assert (lost, gained[f"{NFD}/pci-0302_10de.present"]) == ({label: "true"}, "true")


def test_hosts_get_settings_and_groups_by_their_hardware(installed, machine, tmp_path):
    plain = RootFolder(tmp_path / "plain")
    plain.add_device("/sys/block", {"sda/queue/rotational": "1", "loop0/queue/rotational": "0"})
    machine.add_device("/sys/block", {"nvme0n1/queue/rotational": "0"})
    machine.add_pci("0000:01:00.0", "0302", "10de")
    # Only the example's first play runs here, on folders: the second would provision this machine.
    play = yaml.safe_load((EXAMPLES / "by-hardware.yml").read_text())[0]
    play |= {"become": False, "module_defaults": {"kubenode.provision.node_features": {"root": "{{ root }}"}}}
    play["tasks"].append(
        {
            "debug": {
                "msg": "{{ inventory_hostname }} {{ kubelet_max_parallel_image_pulls }} {{ group_names | join(',') }}"
            }
        }
    )
    variables = {"ansible_connection": "local", "ansible_python_interpreter": PYTHON[0]}
    hosts = {
        "all": {"vars": variables, "hosts": {"gpu": {"root": str(machine.path)}, "plain": {"root": str(plain.path)}}}
    }
    (tmp_path / "ansible.cfg").write_text("[defaults]\nfact_caching = jsonfile\nfact_caching_connection = cache\n")
    outcome = Ansible(installed, tmp_path).run([play], json.dumps(hosts))
    assert "gpu 8 cpu_intel" in outcome.output
    assert "plain 2 cpu_intel" in outcome.output

    listing = subprocess.check_output(
        [TOOLS / "ansible-inventory", "-i", "inventory.yml", "-i", EXAMPLES / "constructed.yml", "--list"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(installed)},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    groups = json.loads(listing)
    assert (groups["nvidia"]["hosts"], groups["kernel_6"]["hosts"]) == (["gpu"], ["gpu", "plain"])


@pytest.mark.portable
def test_templates_reach_the_node_from_a_file_or_with_unsafe(run_tasks, machine, tmp_path):
    rule = """
    - labelsTemplate: TAG"{{ range .kernel.version }}NAME={{ .Value }}{{ end }}"
      matchFeatures: [{feature: kernel.version, matchExpressions: [major]}]
"""
    manifest = "kind: NodeFeatureRule\nspec:\n  rules:" + rule.replace("TAG", "").replace("NAME", "from-file")
    (tmp_path / "rule.yaml").write_text(manifest)
    results = run_tasks(f"""
- kubenode.provision.node_features:
    root: {machine.path}
    rules:
    - "{{{{ lookup('file', 'rule.yaml') }}}}"{rule.replace("TAG", "!unsafe ").replace("NAME", "inline")}
  register: found
- debug: {{msg: "{{{{ found.ansible_facts.node_features is kubenode.provision.matches_rule({{'matchOn': [1]}}) }}}}"}}
  register: refused
""")
    labels = results["found"]["ansible_facts"]["node_features"]["labels"]
    assert (labels[f"{NFD}/from-file"], labels[f"{NFD}/inline"]) == ("6", "6")
    assert "the old format" in results["refused"]["msg"]


@pytest.mark.parametrize(
    ("pool", "line"),
    [
        ("web", "kubelet maxPods: unset → 200"),
        ("database", "net.core.somaxconn: 4096 → 16384"),
        ("gpu", "kubelet topologyManagerPolicy: unset → best-effort"),
    ],
)
def test_each_pool_of_the_adoption_page_gets_the_shared_settings_and_its_own(machine, pool, line):
    machine.add_device(
        "/proc/sys", {"kernel/osrelease": "6.12.0", "net/core/somaxconn": "4096", "vm/dirty_ratio": "20"}
    )
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0")
    spec = planning.node_spec(yaml.safe_load(POOLS["all"] + POOLS[pool]))
    assert {line, "kubelet imageMaximumGCAge: unset → 168h"} <= set(planning.lines(planning.plan(machine, spec)))
