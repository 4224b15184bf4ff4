"""Each plan that the manual shows is that of a real run with the example above it."""

import json
import re

import pytest

from lab.cluster import inventory
from lab.collection import MAINTAIN, SITE
from lab.manual import EXAMPLES


@pytest.mark.ci
@pytest.mark.shares_a_node
@pytest.mark.parametrize("example", [each for each in EXAMPLES if each.plan], ids=lambda each: each.place)
def test_a_node_gives_the_plan_that_the_page_shows(ansible, lab, node, example):
    playbook, variables = SITE, example.content
    if isinstance(example.content, list):
        tasks = ansible.folder / "patch.yml"
        # test_resuming.py runs these tasks. This node has no repository of packages.
        tasks.write_text(json.dumps([{**task, "when": False} for task in example.content]))
        playbook, variables = MAINTAIN, {"kubenode_tasks": str(tasks)}
    hosts = inventory([node], {**variables, "kubenode_kubeconfig": lab.kubeconfig})
    output = ansible.run(playbook, hosts, "--check").succeeded().output
    in_order = "(?s:.*)".join(f"^ *{re.escape(line).replace('…', '.*')}$" for line in example.plan)
    assert re.search(in_order, output, re.MULTILINE), output
