import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab import planning
from lab.nfd import TEMPLATE_SAMPLES
from lab.root_folder import RootFolder
from plugins.module_utils.api.prefix import full_name
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels import custom, names
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.labels.report import Label
from plugins.module_utils.nfd.rules import engine
from plugins.module_utils.nfd.rules.template import Template
from plugins.module_utils.nfd.worker.config import config_file

FEATURES = {
    "flags": {"x.flags": {"elements": {"a": {}}}, "x.both": {"elements": {"a": {}}}},
    "attributes": {
        "x.values": {"elements": {"n": "10", "on": "true", "v": "5.10.2-rc1"}},
        "x.both": {"elements": {"b": "1"}},
    },
    "instances": {"x.devices": {"elements": [{"attributes": {"a": "1", "b": "1"}}, {"attributes": {"a": "2"}}]}},
}


def run(rules):
    results = engine.Engine(custom.checked(rules)).run(FEATURES).values()
    return {name: value for result in results for name, value in result.labels.items()}


def term(feature, **fields):
    return {"feature": f"x.{feature}", **fields}


@pytest.mark.parametrize(
    ("name", "op", "holds", "fails"),
    [
        ("n", "In", ["9", "10"], ["1"]),
        ("n", "NotIn", ["1"], ["10"]),
        ("n", "InRegexp", ["x", "^[[:digit:]]+\\z"], ["^0"]),
        ("n", "Gt", ["9"], ["10"]),
        ("n", "Ge", ["10"], ["11"]),
        ("n", "Lt", ["11"], ["10"]),
        ("n", "Le", ["10"], ["9"]),
        ("n", "GtLt", ["9", "11"], ["10", "11"]),
        ("n", "GeLe", ["10", "11"], ["11", "12"]),
        ("v", "Gt", ["5.9"], ["v5.10.2"]),
        ("v", "GeLe", ["5.10.2", "5.10.2"], ["5", "5.10.1"]),
    ],
)
def test_each_operator_with_a_value(name, op, holds, fails):
    def matches(value):
        expression = {"op": op, "value": value, "type": "version" if name == "v" else ""}
        return bool(
            run({"labels": {"hit": True}, "matchFeatures": [term("values", matchExpressions={name: expression})]})
        )

    assert (matches(holds), matches(fails)) == (True, False)


@pytest.mark.parametrize(
    ("given_term", "matches"),
    [
        pytest.param(term("values", matchExpressions={"on": {"op": "IsTrue"}}), True, id="IsTrue"),
        pytest.param(term("values", matchExpressions={"n": {"op": "IsFalse"}}), False, id="IsFalse is not 'not true'"),
        pytest.param(
            term("values", matchExpressions={"z": {"op": "NotIn", "value": ["1"]}}), False, id="NotIn needs the name"
        ),
        pytest.param(term("values", matchExpressions={"n": 10, "on": True, "v": None}), True, id="short values"),
        pytest.param(term("values", matchExpressions=["n=10", "on"]), True, id="the list form"),
        pytest.param(term("flags", matchExpressions={"z": {"op": "DoesNotExist"}}), True, id="DoesNotExist"),
        pytest.param(
            term("missing", matchExpressions={"z": {"op": "DoesNotExist"}}), False, id="a missing feature never matches"
        ),
        pytest.param(term("both", matchExpressions=["a", "b=1"]), True, id="flags and attributes of one name add up"),
        pytest.param(
            term("both", matchExpressions={"a": {"op": "DoesNotExist"}}), False, id="and both must lack a name"
        ),
        pytest.param(term("devices", matchExpressions=["a=1", "b=1"]), True, id="one instance meets all"),
        pytest.param(term("devices", matchExpressions=["a=2", "b=1"]), False, id="two instances do not add up"),
        pytest.param(term("devices", matchName={"op": "In", "value": ["b"]}), True, id="matchName"),
        pytest.param(term("values", matchExpressions=["n"], matchName=["z"]), False, id="with both, both must hold"),
    ],
)
def test_terms_match_as_in_nfd(given_term, matches):
    assert bool(run({"labels": {"hit": True}, "matchFeatures": [given_term]})) == matches


def test_later_rules_see_labels_and_vars_and_manifests_run_by_name():
    def manifest(name, rule):
        return {"kind": "NodeFeatureRule", "metadata": {"name": name}, "spec": {"rules": [rule]}}

    first = {
        "vars": {"count": "0"},
        "varsTemplate": "seen={{ len .x.devices }}",
        "matchFeatures": [term("devices", matchExpressions=["a"])],
    }
    second = {
        "labels": {"n": "@x.values.n", "devices": "@rule.matched.seen", "lost": "@x.values.none"},
        "matchAny": [
            {"matchFeatures": [term("missing")]},
            {"matchFeatures": [{"feature": "rule.matched", "matchExpressions": ["count=0"]}]},
        ],
    }
    assert run(json.dumps([manifest("b", second), manifest("a", first)])) == {"n": "10", "devices": "2"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ range .d.items }}i-{{ .id }}={{ len $.d.items }}\n{{ end }}", {"i-ab": "2", "i-cd": "2"}),
        ("{{ range .d.none }}a=1{{ else }}a=2{{ end }}", {"a": "2"}),
        (
            "{{ if gt (len .d.items ) 2 }}a=1{{ else if and .d.items (not .d.none) }}a=2{{ else }}a=3{{ end }}",
            {"a": "2"},
        ),
        ("a={{ (.d.items | first).id | trim | substr 0 63 }}", {"a": "ab"}),
        ('a= {{- /* }} */ -}} {{ index (last .d.items) "id" | upper | replace "C" "}}" | trunc 2 }}', {"a": "}}"}),
        ("{{ with first .d.items }}a={{ .id }}-{{ eq .id `x` `ab` }}{{ end }}", {"a": "ab-true"}),
    ],
)
def test_templates_render_as_in_go(text, expected):
    assert Template(text).render({"d": {"items": [{"id": "ab"}, {"id": "cd"}], "none": []}}) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a={{ .d.typo }}", "reads .d.typo, but what the rule matched has no typo"),
        ("a", "gave the line 'a'. Make it name=value."),
        ("a={{ `a`" + f' | replace "" "{"x" * 2000}"' * 3 + " }}", "call of replace failed"),
        ("{{ if true }}{{ $a := 1 }}{{ end }}a={{ $a }}", "which is not declared there"),
        ('a={{ printf "%d" "1" }}', "call of printf failed"),
        ("a={{ div 1 0 }}", "divides by zero"),
        ("a={{ gt 1 `0` }}", "call of gt failed"),
        ("{{ range $.d.items }}" * 4 + "a=1" + "{{ end }}" * 4, "takes over 262144 steps"),
    ],
)
def test_a_template_that_fails_says_why(text, message):
    with pytest.raises(ProvisionError, match=message):
        Template(text).render({"d": {"items": [{}] * 100}})


@pytest.mark.parametrize(("action", "text"), TEMPLATE_SAMPLES.items())
def test_template_functions_give_what_sprigs_do(action, text):
    """`make peers` has a stock master render the same samples."""
    assert Template(f"a={action}").render({}) == {"a": text}


def expression(given_expression):
    return {"matchFeatures": [term("values", matchExpressions={"n": given_expression})]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"matchOn": [{"usbId": {}}]}, "matchOn is the old format of rules"),
        ({"extendedResources": {"a": "many"}}, "is no amount"),
        ({"extendedResources": {"kubernetes.io/a": "1"}}, "a prefix that Kubernetes reserves"),
        ({"annotations": {"a": "é" * 513}}, "up to 1024 bytes"),
        ({"annotations": {"nfd.node.kubernetes.io/feature-labels": "a"}}, "a prefix that Kubernetes reserves"),
        ({"labels": {"node-role.kubernetes.io/worker": ""}}, "with node_admin_labels"),
        (
            {"labelsTemplate": "a={{ randInt 1 9 }}"},
            "labelsTemplate: The template uses 'randInt', which is not supported.",
        ),
        ({"varsTemplate": "{{ if $i, $d := .x.y }}{{ end }}"}, "varsTemplate: The template cannot declare"),
        ({"labelsTemplate": "{{ range .x.y }}"}, "has no plain {{ end }}"),
        ({"matchFeature": []}, "Did you mean matchFeatures?"),
        ({"labels": {"a": "x" * 64}}, "Shorten it to 63."),
        ({"labels": {"a": 1.10}}, "is 1.1, which is not text. Quote it"),
        ({"labels": {"a": "@kernel"}}, "Write it as in @kernel.version.major."),
        (expression({"op": "Exist"}), "x.values: n: The op is 'Exist'. Did you mean Exists?"),
        (expression({"op": "In", "value": [192]}), "YAML reads 0300 as 192"),
        (expression({"op": "Gt", "value": ["5.4"]}), "To compare versions, add type: version."),
        (expression({"op": "GtLt", "value": ["2", "1"]}), "Make the first the lower."),
        (expression({"op": "InRegexp", "value": ["(?!a)"]}), "(?! is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(fields, message):
    with pytest.raises(ProvisionError) as raised:
        custom.checked([{"name": "mine", **fields}])
    assert str(raised.value).startswith("Rule 'mine': ")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a:\n\tb: 1", "at line 2. It holds a tab"),
        ("- a:\xa01\n  b: 1", "at line 2. It holds a non-breaking space"),
        pytest.param("- a: 1".encode("utf-16").decode(errors="replace"), "Save it as UTF-8", id="UTF-16"),
    ],
)
def test_an_invisible_cause_of_bad_yaml_is_named(text, cause):
    with pytest.raises(ProvisionError, match=cause):
        custom.checked(text)


def test_aliases_that_explode_are_refused():
    levels = "".join(f"- &a{level + 1} [{f'*a{level},' * 9}]\n" for level in range(12))
    with pytest.raises(ProvisionError, match="through its aliases"):
        custom.checked(f"- &a0 [x]\n{levels}")


def test_the_sources_of_labels_override_each_other_as_in_nfd(machine):
    def rule(value, *labels):
        return [{"labels": dict.fromkeys(labels, value)}]

    machine.write(f"{custom.CUSTOM_DIR}/sub/a.yaml", json.dumps(rule("custom.d", "b", "c", "d")))
    (machine.features_dir / "file").write_text("c=file\nd=file")
    config = {"sources": {"custom": rule("config", "kernel-version.major", "b")}, "rules": rule("rules", "d")}
    found = collect(Root(str(machine.path)), config_file.parse(config, "the test").labels).values()
    winners = [found[full_name(name)] for name in ("kernel-version.major", "b", "c", "d")]
    assert winners == ["config", "custom.d", "file", "rules"]


def test_a_rule_on_an_unread_feature_keeps_only_the_labels_that_it_still_has(machine):
    machine.at("/boot/config-6.1.0-13-amd64").unlink()
    rule = {"name": "r", "labels": {"a.b/kept": "true"}, "matchFeatures": [{"feature": "kernel.config"}]}
    report = collect(Root(str(machine.path)), config_file.parse({"rules": [rule]}, "the test").labels)
    report.keep_last_good({name: Label("true", "rule:r") for name in ("a.b/kept", "a.b/edited-out")})
    assert [name for name in report.labels if name.startswith("a.b/")] == ["a.b/kept"]


def report_of(machine, rules, **service):
    return collect(Root(str(machine.path)), config_file.parse({"rules": rules, "kubenode": service}, "the test").labels)


def test_a_rule_gives_annotations_and_resources_and_its_taints_never_refuse_it(machine):
    rule = {
        "name": "all",
        "annotations": {"note": "@kernel.version.major"},
        "extendedResources": {
            "a.b/major": "@kernel.version.major",
            "bytes": "2048Mi",
            "a.b/none": "@cpu.security.sgx.epc",
        },
        "taints": [{"key": "a.b/special", "value": True, "effect": "NoSchedule"}, {"key": "bare"}, 1],
    }
    found = report_of(machine, [rule])
    facts = found.facts()
    assert [facts[key] for key in ("annotations", "extended_resources", "taints")] == [
        {full_name("note"): "@kernel.version.major"},
        {"a.b/major": "6", full_name("bytes"): "2Gi"},
        ["a.b/special=true:NoSchedule"],
    ]
    assert [warning.partition(". ")[0] for warning in found.warnings] == [
        "rule:all: Its taints are left out",
        "rule:all: The extended resource a.b/none is left out, "
        "because this node has no attribute cpu.security.sgx.epc.",
    ]
    assert "left out. To have" not in " ".join(report_of(machine, [rule], rule_taints=True).warnings)


def test_a_feature_that_no_source_has_gets_a_warning_with_a_suggestion(machine):
    rules = [{"name": "r", "matchFeatures": [{"feature": "pci.devices"}, {"feature": "memory.hugepages"}]}]
    warnings = ["rule:r: No source has the feature pci.devices. Did you mean pci.device?"]
    assert (report_of(machine, rules).warnings, planning.request({"nfd_worker_rules": rules}).warnings) == (
        warnings,
        warnings,
    )


_WORDS = st.sampled_from(
    ["a", "attr_3", "name", "10", "true", "^(", "a b", "@fake.attribute.attr_3", "@a", "", "k8s.io/a"]
)
_JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=2),
    max_leaves=3,
)
_OPERANDS = [
    ".fake.instance",
    ".fake.flag",
    ".Name",
    ".attr_4",
    ".",
    "$",
    "1",
    '"a b"',
    "(",
    ")",
    ").name",
    "|",
    "len",
    "first",
    "index",
    "gt",
    "and",
    "substr",
]
_ACTION = st.lists(st.sampled_from([*_OPERANDS, "range", "if", "with", "else", "end"]), max_size=4).map(
    lambda words: "{{ " + " ".join(words) + " }}"
)
_TEMPLATE = st.lists(
    _ACTION | st.sampled_from(["a=", "\n", "{{", "é", "{{ range .fake.instance }}{{ .name }}={{ .name }} \n{{ end }}"]),
    max_size=4,
).map("".join)


def _mostly(strategy):
    return st.sampled_from([strategy] * 19 + [_JUNK]).flatmap(lambda chosen: chosen)


_EXPRESSION = _mostly(
    st.none()
    | st.fixed_dictionaries(
        {
            "op": _mostly(st.sampled_from(["In", "NotIn", "InRegexp", "Gt", "GeLe"])),
            "value": _mostly(st.lists(_WORDS, min_size=1, max_size=2)),
        }
    )
)
_TERMS = _mostly(
    st.lists(
        st.fixed_dictionaries(
            {"feature": _mostly(st.sampled_from(["fake.instance", "fake.flag", "fake.attribute", "rule.matched"]))},
            optional={
                "matchExpressions": _mostly(st.dictionaries(_WORDS, _EXPRESSION, max_size=2)),
                "matchName": _EXPRESSION,
            },
        ),
        max_size=2,
    )
)
_RULE = st.fixed_dictionaries(
    {"matchFeatures": _TERMS, "labels": _mostly(st.dictionaries(_WORDS, _WORDS, min_size=1, max_size=1))},
    optional={
        "name": _JUNK,
        "labelsTemplate": _mostly(_TEMPLATE),
        "vars": _mostly(st.dictionaries(_WORDS, _WORDS, max_size=2)),
        "matchAny": _mostly(st.lists(st.fixed_dictionaries({"matchFeatures": _TERMS}), max_size=2)),
    },
)
_YAML = st.lists(
    st.sampled_from(
        [
            b"- ",
            b"a: ",
            b"&a ",
            b"*a",
            b"\n",
            b"!!int ",
            b"!!timestamp ",
            b"? ",
            b"[",
            b"]",
            b"<<: ",
            b"\xff\xfe",
            b"\0",
            b"---\n",
        ]
    ),
    max_size=8,
)


def test_no_rule_document_crashes_the_worker_or_gives_a_bad_label(tmp_path):
    machine = RootFolder(tmp_path)
    file = machine.write(f"{custom.CUSTOM_DIR}/rules", "")
    chosen = config_file.parse({"core": {"featureSources": ["fake"], "labelSources": ["custom"]}}, "the test").labels
    labelled = []

    @settings(max_examples=400)
    @given(
        st.lists(_mostly(_RULE), min_size=1, max_size=2).map(lambda rules: json.dumps(rules).encode())
        | _YAML.map(b"".join)
    )
    def check(content):
        file.write_bytes(content)
        report = collect(Root(str(tmp_path)), chosen)
        assert not any(names.problem(name, value) for name, value in report.values().items())
        assert json.dumps(report.warnings, ensure_ascii=False).encode()
        labelled.extend(report.labels)

    check()
    assert len(labelled) > 5, "Nearly every generated rule was refused, so the engine hardly ran."


@given(_TEMPLATE)
def test_a_template_gives_text_or_a_clear_error(text):
    with contextlib.suppress(ProvisionError):
        rendered = Template(text).render({"fake": {"instance": [{"name": "a"}], "flag": []}})
        assert all(isinstance(value, str) for value in rendered.values())
