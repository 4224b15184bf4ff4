"""Random producers against a simple model, on a fake clock: the real folder, grace and rate limit."""

import math
import random
import time
from itertools import count, pairwise

import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.collector import Collector
from plugins.module_utils.nfd.labels.grace import DEFAULTS
from plugins.module_utils.nfd.labels.rate_limit import RateLimit
from plugins.module_utils.nfd.worker import state
from plugins.module_utils.nfd.worker.config import config_file

BURST = 60
QUIET = "example.com/quiet"
RULE = {
    "labels": {"example.com/by-rule": "1"},
    "matchFeatures": [{"feature": "local.feature", "matchExpressions": ["has"]}],
}
SOURCES = {"featureSources": ["local"], "labelSources": ["local"]}
OPTIONS = config_file.parse({"core": SOURCES, "rules": [RULE]}, "the test").labels


def empties_then_fills(name, value, turn, gap):
    return [(0, name, ""), (gap, name, f"example.com/{name}={value}")]


def deletes_then_writes(name, value, turn, gap):
    return [(0, name, None), (gap, name, f"example.com/{name}={value}")]


def writes_then_appends(name, value, turn, gap):
    head = f"example.com/{name}-head={value}\n"
    return [(0, name, head), (gap, name, f"{head}example.com/{name}={value}")]


def writes_the_next_file_first(name, value, turn, gap):
    return [(0, f"{name}-{turn:05}", f"example.com/{name}={value}"), (gap, f"{name}-{turn - 1:05}", None)]


def only_changes(name, value, turn, gap):
    return [(0, name, f"example.com/{name}={value}")]


KINDS = [empties_then_fills, deletes_then_writes, writes_then_appends, writes_the_next_file_first, only_changes]


def producer(kind, name, period, gap, seconds, start=0.0):
    """List its writes as time, file and content. Its label is never away for longer than `gap`."""
    turns = range(int(seconds / period))
    return [(1 + start + turn * period + at, *write) for turn in turns for at, *write in kind(name, turn, turn, gap)]


@pytest.fixture
def published(machine, monkeypatch):
    """Give a function that plays writes to features.d, and returns each write to the Node as time and labels."""

    def play(writes, with_features=False):
        clock = [1000.0]
        monkeypatch.setattr(time, "monotonic", lambda: clock[0])
        root = Root(str(machine.path))
        collector = Collector(root, None, OPTIONS, lambda: None, lambda: None)
        limit = RateLimit(BURST, with_features)
        past = state.EMPTY.past(root, DEFAULTS)
        pending = sorted(writes, key=lambda write: write[0], reverse=True)
        seen, touched = [(0, None)], None
        while clock[0] < math.inf:
            report = collector.report((), past, touched)
            past = past._replace(labels=report.labels)
            out = limit.let_out(report, clock[0])
            content = (out.values(), out.features) if with_features else out.values()
            if content != seen[-1][1]:
                seen.append((clock[0] - 1000, content))
            due = max(min(report.next_release, limit.due), clock[0] + 0.001)
            clock[0], touched = min(due, 1000 + pending[-1][0] if pending else math.inf), []
            if pending and clock[0] == 1000 + pending[-1][0]:
                _, name, text = pending.pop()
                path = machine.features_dir / name
                path.unlink(missing_ok=True) if text is None else path.write_text(text)
                touched = [str(path)]
        monkeypatch.undo()
        return seen[1:]

    return play


def assert_bounded(seen):
    moments = [now for now, _ in seen[1:]]
    for first, began in enumerate(moments):
        assert all(number <= BURST + 2 * (now - began) for number, now in zip(count(1), moments[first:]))


def first_time(seen, name, value):
    return next((now for now, labels in seen if labels.get(name) == value), math.inf)


@pytest.mark.parametrize("seed", range(12))
def test_no_label_flaps_the_writes_are_bounded_and_no_value_is_late(published, seed):
    pick = random.Random(seed)
    producers = {}
    for name in (f"p{number}" for number in range(pick.randint(1, 6))):
        period = pick.choice([0.1, 0.35, 0.6, 1.1, 3])
        gap = pick.uniform(0.1, 0.9) * min(period, 1)
        producers[name] = producer(pick.choice(KINDS), name, period, gap, pick.uniform(20, 45), pick.random())
    quiet = [(0.5 + 13 * turn, "quiet", f"{QUIET}={turn}") for turn in range(4)]
    seen = published([*quiet, *(write for writes in producers.values() for write in writes)])

    assert_bounded(seen)
    for name, writes in producers.items():
        label = f"example.com/{name}"
        presence = [label in labels for _, labels in seen]
        assert presence == sorted(presence), f"{label} has flapped"
        at, _, text = [write for write in writes if f"{label}=" in (write[2] or "")][-1]
        assert first_time(seen, label, text.rpartition("=")[2]) <= at + 10
    assert [first_time(seen, QUIET, str(turn)) for turn in range(4)] == pytest.approx([at for at, _, _ in quiet])


def test_forty_files_share_one_budget_and_a_quiet_one_stays_immediate(published):
    crowd = [write for n in range(40) for write in producer(only_changes, f"p{n}", 1.1, 0, 90, n / 40)]
    seen = published([*crowd, (0.5, "quiet", f"{QUIET}=0"), (60.01, "quiet", f"{QUIET}=1")])
    assert_bounded(seen)
    assert len(seen) < 100
    assert first_time(seen, QUIET, "1") == pytest.approx(60.01)
    assert seen[-1][0] < 93
    assert set(seen[-1][1].values()) == {"80", "1"}


def test_a_change_a_second_is_never_held_back(published):
    seen = published(producer(only_changes, "a", 1, 0, 200))
    assert [now for now, _ in seen[1:]] == pytest.approx(range(1, 201))


def test_a_producer_that_slows_down_is_prompt_again(published):
    slow = [(20 + turn, "a", f"example.com/a=slow{turn}") for turn in range(10)]
    seen = published(producer(only_changes, "a", 0.05, 0, 15) + slow)
    assert [now for now, _ in seen[-10:]] == pytest.approx(range(20, 30))


def test_changes_of_features_alone_are_bounded_where_features_are_published(published):
    seen = published([(1 + turn / 20, "a", f"# +no-label\na={turn}") for turn in range(600)], with_features=True)
    assert_bounded(seen)
    assert max(later[0] - earlier[0] for earlier, later in pairwise(seen)) < 10
    assert seen[-1][1][1]["attributes"]["local.feature"]["elements"] == {"a": "599"}


def test_a_held_file_does_not_cut_short_the_grace_of_another_files_line(published):
    both = f"example.com/other=1\n{QUIET}=1"
    seen = published(
        [(1, "a", both), (1, "b", f"{QUIET}=1"), (5, "b", None), (5.9, "a", "example.com/other=1"), (6.3, "a", both)]
    )
    assert all(QUIET in labels for _, labels in seen[1:])


def test_the_end_of_one_files_grace_does_not_cut_short_that_of_a_rules_label(published):
    feature = "# +no-label\nhas=1"
    seen = published([(1, "a", feature), (2, "b", "b=1"), (5, "b", None), (5.8, "a", "other=1"), (6.3, "a", feature)])
    assert all("example.com/by-rule" in labels for _, labels in seen[1:])
