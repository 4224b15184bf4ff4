import copy
import itertools
import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lab.binaries import client
from lab.support import LabError, run
from plugins.module_utils.api.selectors import selects
from plugins.module_utils.host.errors import ProvisionError
from plugins.plugin_utils.scheduling.placement import apply
from plugins.plugin_utils.scheduling.post_renderer import render

OBJECTS = yaml.safe_load(Path(__file__).with_name("scheduling_input.yml").read_text())
SNAPSHOTS = yaml.safe_load(Path(__file__).with_name("scheduling_snapshots.yml").read_text())
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def placements(value, name=None):
    """Find the three keys at any depth, with the name of the object that they are in."""
    found = {}
    if isinstance(value, dict):
        name = next(iter(value["metadata"].values())) if "metadata" in value else name
        keys = {key: value[key] for key in ("nodeSelector", "tolerations", "affinity") if value.get(key)}
        found = {name: keys} if keys else {}
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        found |= placements(item, name)
    return found


@pytest.mark.parametrize("case", SNAPSHOTS)
def test_snapshots_and_that_a_second_pass_changes_nothing(case):
    arguments, given_objects = (SNAPSHOTS[case]["scheduling"], SNAPSHOTS[case].get("overrides")), copy.deepcopy(OBJECTS)
    result = apply(given_objects, *arguments)
    assert placements(result) == SNAPSHOTS[case]["result"]
    assert (apply(result, *arguments), given_objects, result[0]) == (result, OBJECTS, OBJECTS[0])
    assert list(yaml.safe_load_all(render(yaml.safe_dump_all(OBJECTS), *arguments))) == result


EXPRESSION = st.fixed_dictionaries(
    {"key": st.sampled_from("abc"), "operator": st.sampled_from(["Exists", "DoesNotExist"])}
)
TERMS = st.lists(
    st.fixed_dictionaries({"matchExpressions": st.lists(EXPRESSION, min_size=1, max_size=2)}), min_size=1, max_size=3
)


@given(TERMS, TERMS)
def test_combined_affinities_select_exactly_the_nodes_that_both_do(theirs, ours):
    one, other = ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}} for terms in (theirs, ours))
    result = apply([{"kind": "Pod", "spec": one}], other)
    assert apply(result, other) == result
    for keys in itertools.chain.from_iterable(itertools.combinations("abc", count) for count in range(4)):
        node = {"metadata": {"name": "n", "labels": dict.fromkeys(keys, "")}}
        assert selects(result[0]["spec"], node) == (selects(one, node) and selects(other, node))


@pytest.mark.parametrize(
    ("objects", "block", "overrides", "message"),
    [
        (OBJECTS, {}, {"wep": {}}, "The override wep matches no workload. Did you mean web?"),
        (OBJECTS, {}, {"cache": {}}, "The override cache matches no workload."),
        (OBJECTS, {"nodeselector": {}}, {}, "Did you mean nodeSelector?"),
        (OBJECTS, {"nodeSelector": {"gpu": True}}, {}, "scheduling.nodeSelector.gpu is True, which is not text."),
        (
            OBJECTS,
            {},
            {"web": {"tolerations": {"key": "a"}}},
            "overrides.web.tolerations is {'key': 'a'}. Make it a list.",
        ),
        (OBJECTS, {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{}]}}}}, {}, "which no node matches"),
        ("kind: Pod", {}, {}, "Make it a list."),
        (["kind: Pod"], {}, {}, "use from_yaml_all first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(objects, block, overrides, message):
    with pytest.raises(ProvisionError, match=re.escape(message)):
        apply(objects, block, overrides)


def test_the_post_renderer_keeps_values_as_they_were_written():
    same = "---\n# Source: a\nkind: ConfigMap\ndata: {a: =, b: 010}\n"
    pod = "---\nkind: Pod\nspec:\n  a: [y, 'y', 1e3, '1e3', 0o14, 010, 2030-01-31]\n"
    rendered = render(same + pod, {"nodeSelector": {"n": "1e3"}}, None)
    assert rendered == same + pod + '  "nodeSelector": {"n": "1e3"}\n'


def test_the_filter_takes_what_from_yaml_all_gives(run_tasks):
    results = run_tasks("""
- debug: {msg: "{{ text | from_yaml_all | kubenode.provision.apply_scheduling(block, overrides={'a': {}}) }}"}
  vars:
    text: "{kind: Pod, metadata: {name: a}}\\n---\\n{kind: Pod, metadata: {name: b}}"
    block: {nodeSelector: {a: b}}
  register: placed
""")
    assert placements(results["placed"]["msg"]) == {"b": {"nodeSelector": {"a": "b"}}}


@pytest.mark.slow
def test_helm_runs_the_installed_post_renderer_over_a_subchart(installed, tmp_path):
    for folder, name in ((tmp_path / "app", "web"), (tmp_path / "app/charts/db", "db")):
        (folder / "templates").mkdir(parents=True)
        (folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {folder.name}, version: 1.0.0}}")
        (folder / "templates/pod.yaml").write_text(
            f"apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec: {{}}\n"
        )
    block, settings = {"nodeSelector": {"pool": "infra"}}, tmp_path / "all.yml"
    program = installed / "ansible_collections/kubenode/provision/scripts/helm/post-renderer"
    command = [
        client("helm"),
        "template",
        tmp_path / "app",
        "--post-renderer",
        program,
        "--post-renderer-args",
        settings,
    ]
    settings.write_text(json.dumps({"kubenode_scheduling": block}))
    assert placements(list(yaml.safe_load_all(run(*command)))) == {"web": block, "db": block}
    settings.write_text(json.dumps({"kubenode_scheduling": block, "kubenode_scheduling_overrides": {"dp": {}}}))
    with pytest.raises(LabError, match="The override dp matches no workload"):
        run(*command)
