"""A collector that lives on does only the work that has changed."""

import json
import math
import shutil
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from lab.root_folder import RootFolder
from plugins.module_utils.host.root import Root
from plugins.module_utils.host.times import format_time
from plugins.module_utils.nfd.labels import custom
from plugins.module_utils.nfd.labels.collector import Collector, collect
from plugins.module_utils.nfd.rules import engine, time_limit
from plugins.module_utils.nfd.worker.config import config_file

SLOW = {"op": "InRegexp", "value": ["^([A-Za-z0-9]+-?)+$"]}
LONG_NAME = "PowerEdge0123456789012345678901234567890123456789.x"


def reading(feature, expressions, **more):
    return {"matchFeatures": [{"feature": feature, "matchExpressions": expressions}], **more}


def options(rules):
    return config_file.parse({"core": {"featureSources": ["local"]}, "rules": rules}, "the test").labels


def collector_of(machine, rules):
    return Collector(Root(str(machine.path)), None, options(rules), lambda: None, lambda: None)


CHAIN = [
    reading("local.feature", ["a=1"], vars={"has-a": "1"}),
    reading("rule.matched", ["has-a"], labels={"from-var": "@local.label.b"}),
    reading("local.label", {"b": {"op": "Gt", "value": ["0"]}}, labels={"b": "by-rule"}, extendedResources={"n": 1}),
    reading("rule.matched", {"b": {"op": "DoesNotExist"}}, annotations={"no-b": "x"}),
    {
        "labelsTemplate": "{{ range .local.feature }}all-{{ .Name }}={{ .Value }}\n{{ end }}",
        "matchFeatures": [{"feature": "local.feature", "matchName": {"op": "Exists"}}],
    },
]
LINES = st.lists(
    st.sampled_from(["a=1", "a=2", "b=1", "b=x", "c", "bad name", "# +no-label", "# +no-feature"]), max_size=3
)


def test_after_any_edits_it_reports_what_a_new_one_does(tmp_path):
    machine = RootFolder(tmp_path)

    @settings(max_examples=60)
    @given(st.lists(st.tuples(st.sampled_from("xyz"), st.none() | LINES), max_size=8))
    def check(edits):
        shutil.rmtree(machine.features_dir)
        machine.features_dir.mkdir()
        collector = collector_of(machine, CHAIN)
        collector.report()
        for name, lines in edits:
            path = machine.features_dir / name
            path.unlink(missing_ok=True)
            if lines is not None:
                path.write_text("\n".join(lines))
            lasting, new = collector.report(touched=[str(path)]), collect(Root(str(tmp_path)), options(CHAIN))
            assert (lasting.labels, lasting.features, lasting.warnings) == (new.labels, new.features, new.warnings)

    check()


def test_only_the_rules_that_read_a_change_run_again(machine, monkeypatch):
    collector = collector_of(
        machine, [reading("local.feature", [f"n{number}"], name=f"r{number}") for number in range(9)]
    )
    collector.report()
    ran = []
    monkeypatch.setattr(engine, "matches_of", lambda rule, _: ran.append(rule.name))
    (machine.features_dir / "a").write_text("n4")
    collector.report()
    assert ran == ["r4"]


def test_a_pattern_that_never_ends_fails_alone_and_is_not_tried_again_on_that_value(machine, monkeypatch):
    slow = {"name": "slow", "labels": {"slow": "1"}}
    slow["matchFeatures"] = [
        {"feature": "local.feature", "matchName": {"op": "Exists"}, "matchExpressions": {"name": SLOW}}
    ]
    collector = collector_of(machine, [slow, {"labels": {"other": "1"}}])
    (machine.features_dir / "a").write_text(f"name={LONG_NAME}")
    report = collector.report(rule_seconds=60)
    assert [name.rpartition("/")[2] for name in report.values()] == ["name", "other"]
    (warning,) = report.warnings
    assert f"rule:slow: The pattern '{SLOW['value'][0]}' takes too long on '{LONG_NAME}'" in warning
    monkeypatch.setattr("plugins.module_utils.nfd.rules.patterns.limited", None)
    (machine.features_dir / "b").write_text("more")
    assert collector.report().warnings == [warning]


def test_rules_that_do_not_fit_in_one_report_keep_their_labels_and_run_in_the_next(machine):
    collector = collector_of(machine, [{"name": "r", "labels": {"a.b/c": "1"}}])
    first = collector.report(rule_seconds=0)
    assert (("rule:r", "a.b/c") in first.undecided, first.next_release <= time.monotonic()) == (True, True)
    assert collector.report().values() == {"a.b/c": "1"}


def test_an_escape_past_unicode_costs_only_its_file(machine):
    machine.write(f"{custom.CUSTOM_DIR}/bad", '- name: "\\UFFFFFFFF"')
    machine.write(f"{custom.CUSTOM_DIR}/good", json.dumps([{"labels": {"a.b/c": "1"}}]))
    report = collector_of(machine, []).report()
    assert (report.values(), "custom.d/bad: The text is not valid YAML" in report.warnings[0]) == ({"a.b/c": "1"}, True)


def test_a_label_that_expired_in_a_jump_of_the_clock_comes_back_with_the_right_date(machine, monkeypatch):
    now = time.time()
    (machine.features_dir / "a").write_text(f"# +expiry-time={format_time(now + 3600)}\na.b/c")
    collector = collector_of(machine, [])
    seen = []
    for date in (now, now + 86400, now):
        monkeypatch.setattr(time, "time", lambda date=date: date)
        report = collector.report(touched=[])
        seen.append((list(report.labels), report.last_expiry > now))
    assert seen == [(["a.b/c"], False), ([], True), (["a.b/c"], False)]


def test_slow_rules_share_a_limit_and_do_not_hold_up_a_label_file(machine, monkeypatch):
    clock, limits = [1000.0], []

    def stall(call, seconds):
        limits.append(seconds)
        clock[0] += seconds
        raise time_limit.TooSlowError

    monkeypatch.setattr(time_limit, "limited", stall)
    for name in ("monotonic", "thread_time"):
        monkeypatch.setattr(time, name, lambda: clock[0])
    collector = collector_of(machine, [reading("local.feature", ["a"], name=f"r{number}") for number in range(100)])
    while collector.report().next_release < math.inf:
        pass
    assert (len(limits), round(sum(limits))) == (100 + len(custom.BUILT_IN), 6)
    limits.clear()
    for value in range(50):
        clock[0] += 0.2
        (machine.features_dir / "a").write_text(f"a={value}")
        before = clock[0]
        assert str(value) in collector.report().values().values()
        assert clock[0] - before < 0.06
    assert 0 < sum(limits) < 1.3
