"""The first play of `site`, which chooses the nodes and connects to none."""

import json

import pytest
import yaml

from lab.collection import Ansible
from lab.support import CHECKOUT

KUBESPRAY = {
    "kube_control_plane": {"hosts": {"a": None}},
    "kube_node": {"hosts": {"b": None}},
    "etcd": {"hosts": {"c": None}},
}
PLAIN = {"all": {"hosts": dict.fromkeys("abc")}}


@pytest.mark.parametrize(
    ("inventory", "options", "chosen"),
    [
        pytest.param(PLAIN, [], "a,b,c", id="all hosts"),
        pytest.param(KUBESPRAY, [], "a,b", id="Kubespray's node groups"),
        pytest.param(KUBESPRAY, ["--limit", "b,c"], "b", id="within a limit"),
        pytest.param(KUBESPRAY, ["-e", "kubenode_hosts=all:!kube_node"], "a,c", id="a pattern on the command line"),
        pytest.param(
            {"all": {**PLAIN["all"], "vars": {"kubenode_hosts": ["b", "c"]}}}, [], "b,c", id="a list in the inventory"
        ),
    ],
)
def test_site_chooses_its_nodes(installed, tmp_path, inventory, options, chosen):
    first = yaml.safe_load((CHECKOUT / "playbooks/plays/choose.yml").read_text())[0]
    first["tasks"].append({"debug": {"msg": "chosen {{ groups.kubenode_nodes | sort | join(',') }}."}})
    outcome = Ansible(installed, tmp_path).run([first], json.dumps(inventory), *options)
    assert (outcome.code, f"chosen {chosen}." in outcome.output) == (0, True), outcome
