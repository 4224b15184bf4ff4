import copy
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from hypothesis import given
from hypothesis import strategies as st

from lab.binaries import client
from lab.support import CHECKOUT, LabError, run
from plugins.filter.apply_scheduling import apply_scheduling
from plugins.module_utils.api.selectors import selects
from plugins.module_utils.host.errors import ProvisionError
from plugins.plugin_utils.scheduling import helm_yaml, placement
from plugins.plugin_utils.scheduling.post_renderer import render

OBJECTS = yaml.safe_load(Path(__file__).with_name("scheduling_input.yml").read_text())
SNAPSHOTS = yaml.safe_load(Path(__file__).with_name("scheduling_snapshots.yml").read_text())
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ARM = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": "arm", "operator": "Exists"}]}]}}
APART = {REQUIRED: [{"topologyKey": "zone"}]}
EVERY_KEY = {
    "nodeSelector": {"pool": "infra"},
    "tolerations": [{"key": "pool", "operator": "Exists"}],
    "affinity": {"nodeAffinity": ARM, "podAntiAffinity": APART},
}


def apply(*arguments):
    return placement.apply(*arguments).objects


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
    assert list(yaml.safe_load_all(render(yaml.safe_dump_all(OBJECTS), *arguments)[0])) == result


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
        (OBJECTS, {}, {"wep": {}}, "The override wep matches no workload. Use one of: alertmanager,"),
        (OBJECTS[:1], {}, {"web": {}}, "The override web matches no workload."),
        (OBJECTS, {}, {"cache": {"path": "spec"}}, "Name the override Kind/cache."),
        (OBJECTS, {}, {"Cache/cache": {"path": "spec..a"}}, "Join the keys with dots"),
        (
            OBJECTS,
            {},
            {"Cache/cache": {"path": "spec.groups.*"}},
            "Cache/cache: The override's path spec.groups.* leads",
        ),
        ([{"kind": "Pod", "metadata": ["a"]}], {}, {}, "Manifest 1, a Pod: metadata is a list. Make it a mapping."),
        *(
            ([{"kind": "Pod", "metadata": {"name": "a"}, "spec": spec}], EVERY_KEY, {}, f"Pod/a: {message}")
            for spec, message in [
                ("text", "spec is 'text'. Make it a mapping."),
                ({"nodeSelector": ["a"]}, "spec.nodeSelector is a list. Make it a mapping."),
                ({"tolerations": {"key": "a"}}, "spec.tolerations is a mapping. Make it a list."),
                ({"affinity": [1]}, "spec.affinity is a list."),
                ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": ["a"]}}}}, "A term of spec.affinity"),
            ]
        ),
        (OBJECTS, {"nodeselector": {}}, {}, "Did you mean nodeSelector?"),
        (OBJECTS, {"nodeSelector": {"gpu": True}}, {}, "scheduling.nodeSelector.gpu is True, which is not text."),
        (
            OBJECTS,
            {},
            {"web": {"tolerations": {"key": "a"}}},
            "overrides.web.tolerations is a mapping. Make it a list.",
        ),
        (OBJECTS, {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{}]}}}}, {}, "which no node matches"),
        ("kind: Pod", {}, {}, "Make it a list."),
        (["kind: Pod"], {}, {}, "Give a list of mappings, or one text."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(objects, block, overrides, message):
    with pytest.raises(ProvisionError, match=re.escape(message)):
        apply(objects, block, overrides)


JUNK = st.recursive(
    st.sampled_from([None, True, 1, "DaemonSet", "object"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from([*EVERY_KEY, "spec", "template", "containers", "placement", "nodeAffinity", REQUIRED]),
            inner,
        )
    ),
    max_leaves=8,
)


@given(st.sampled_from(["v1 Pod", "apps/v1 Job", "ceph.rook.io/v1 CephCluster", "a.b/v1 Own"]), JUNK)
def test_a_manifest_of_any_shape_is_placed_for_good_or_named_in_an_error(what, spec):
    version, kind = what.split()
    try:
        outcome = apply([{"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}], EVERY_KEY)
    except ProvisionError as error:
        outcome = str(error)
    assert outcome.startswith(f"{kind}/a: ") if isinstance(outcome, str) else apply(outcome, EVERY_KEY) == outcome


@pytest.mark.parametrize(
    ("affinity", "left"),
    [
        pytest.param({"nodeAffinity": None}, {"podAntiAffinity": APART}, id="null opts out of one kind"),
        pytest.param({"podAffinity": APART}, {"podAffinity": APART}, id="a value replaces all kinds"),
        pytest.param({}, None, id="empty opts out of all kinds"),
    ],
)
def test_the_affinity_of_an_override(affinity, left):
    (pod,) = apply([{"kind": "Pod", "metadata": {"name": "a"}}], EVERY_KEY, {"a": {"affinity": affinity}})
    assert pod["spec"].get("affinity") == left


@pytest.mark.slow
def test_text_is_read_as_helm_reads_it(tmp_path):
    words = "= y N on Off yEs ~ 1e3 1.5 .5 1. 010 089 0o14 0x1F 0b11 1_000 +1 -0 12:30 2030-01-31 8e9999 1.2.3 'y' _1"
    text = "".join(f"key{number}: {word}\n" for number, word in enumerate(words.split())) + "80: a\nyes: b\n"
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: words, version: 1.0.0}")
    (tmp_path / "values.yaml").write_text(text)
    (tmp_path / "templates/all.yaml").write_text("{{ toJson .Values }}")
    assert helm_yaml.load(text) == [json.loads(run(client("helm"), "template", tmp_path).split()[-1])]


def test_text_that_is_no_yaml_is_refused_by_its_line_and_not_quoted():
    with pytest.raises(ProvisionError, match=r"^The manifests are not valid YAML at line 4: mapping values [a-z ]+\.$"):
        helm_yaml.load("a: b\n---\nkind: Secret\ndata: hush: hush\n")


@pytest.mark.portable
def test_the_filter_takes_text(run_tasks):
    results = run_tasks("""
- debug: {msg: "{{ text | kubenode.provision.apply_scheduling({'nodeSelector': {'a': 'b'}}) }}"}
  vars:
    text: !unsafe "kind: Pod\\nspec:\\n  a: =\\n  b: '{{ $labels }}'\\n---\\n"
  register: placed
""")
    assert results["placed"]["msg"] == [
        {"kind": "Pod", "spec": {"a": "=", "b": "{{ $labels }}", "nodeSelector": {"a": "b"}}}
    ]


def test_the_post_renderer_keeps_values_as_they_were_written():
    same = "---\n# Source: a\nkind: ConfigMap\ndata: {a: =, b: 010}\n"
    pod = "---\nkind: Pod\nspec:\n  a: [y, 'y', 1e3, '1e3', 0o14, 010, 2030-01-31]\n"
    rendered, _ = render(same + pod, {"nodeSelector": {"n": "1e3"}}, None)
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
    (tmp_path / "app/templates/own.yaml").write_text("{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}}")
    assert "# WARNING: Cache/a: It may lead to pods" in run(*command)
    settings.write_text(json.dumps({"kubenode_scheduling": block, "kubenode_scheduling_overrides": {"dp": {}}}))
    with pytest.raises(LabError, match="The override dp matches no workload"):
        run(*command)


def laughs(first, join):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {join(', '.join([f'*a{n}'] * 9))}" for n in range(12))]
    )


@pytest.mark.parametrize(
    ("text", "says"),
    [
        pytest.param(laughs("[x]", "[{}]".format), "With their aliases filled in", id="aliases"),
        pytest.param(laughs("{x: 1}", "{{<<: [{}]}}".format), "With their aliases filled in", id="merges"),
        pytest.param("a: &a [*a]", "hold themselves", id="a circle"),
        pytest.param("a: " + "[" * 150 + "]" * 150, "nest over 100 deep", id="deep"),
        pytest.param("a: " + "[" * 100000 + "]" * 100000, "nest over 100 deep", id="deeper than Python's stack"),
    ],
)
def test_manifests_that_would_use_up_the_memory_or_the_stack_are_refused(tmp_path, text, says):
    (tmp_path / "all.yml").write_text("kubenode_scheduling: {nodeSelector: {a: b}}")
    program = [sys.executable, "-m", "plugins.plugin_utils.scheduling.post_renderer", tmp_path / "all.yml"]
    capped = ["prlimit", f"--data={100 << 20}", "--cpu=10", *program]
    ended = subprocess.run(capped, input=text, text=True, capture_output=True, check=False, cwd=CHECKOUT)
    assert (ended.returncode, says in ended.stderr) == (1, True), ended.stderr
    with pytest.raises(AnsibleFilterError, match=says):
        apply_scheduling(text, {"nodeSelector": {"a": "b"}})


def test_the_filter_also_refuses_such_manifests_once_they_are_parsed():
    with pytest.raises(AnsibleFilterError, match="over 1000000 values"):
        apply_scheduling([yaml.safe_load(laughs("[x]", "[{}]".format))], {"nodeSelector": {"a": "b"}})
