"""The rollout's decisions, with a loop in place of Ansible. test_site.py runs the same through the playbook."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.labelling.changes import LabelChanges
from plugins.module_utils.proof.standing import Standing
from plugins.module_utils.run.answer import Answer
from plugins.module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from plugins.plugin_utils.rollout import batches, choice, markdown, screen, tags
from plugins.plugin_utils.rollout.ledger import Ledger
from plugins.plugin_utils.rollout.review import review
from plugins.plugin_utils.rollout.rollout import Kind, Outcome, Rollout, State, Trouble
from plugins.plugin_utils.rollout.schedule import HostPlan, most_disruption, schedule

PULLS = Change("kubelet maxParallelImagePulls", "1", "5")
BOTH_HOOKS = [BEFORE_HOOK, AFTER_HOOK]
NFD = "feature.node.kubernetes.io"


def planned(disruption=Disruption.RESTART, serial=("1", "2"), hooks=(), **more):
    return HostPlan(Answer(**{"changed": True, "changes": [PULLS], "disruption": disruption, **more}), hooks, serial)


FLEET = {
    "a": planned(),
    "quiet": planned(Disruption.NONE),
    "cp1": planned(is_control_plane=True),
    "b": planned(Disruption.LABELS),
    "same": HostPlan(Answer(is_control_plane=True)),
    "cp2": planned(Disruption.TUNING, is_control_plane=True),
    "c": planned(Disruption.DRAIN),
    "quiet-cp": planned(Disruption.NONE, is_control_plane=True),
    "d": planned(),
}


def note_troubles(rollout, batch, troubles, kind):
    for host in batch:
        if troubles.get(host) is kind and not rollout.is_halted(despite=kind):
            rollout.note_trouble(host, Trouble(kind, "No."))


def summary(rollout):
    return screen.summary(rollout, rollout)


@pytest.fixture
def roll(tmp_path):
    def run(plans, troubles=(), **outcomes):
        """Return the rollout, and the batches that it began. A host whose outcome is None says nothing."""
        rollout, begun = Rollout(Ledger(tmp_path / "ledger")), []
        rollout.begin(list(plans))
        for host, plan in plans.items():
            rollout.note_plan(host, plan)
        rollout.start(schedule(rollout.plans()))
        for batch in rollout.batches:
            begun.append(batch)
            note_troubles(rollout, batch, dict(troubles), Kind.GATE_BEFORE)
            for host in batch if not rollout.is_halted() else ():
                outcome = outcomes.get(host, Outcome(State.DONE, plans[host].answer))
                if outcome:
                    rollout.note_outcome(host, outcome)
            note_troubles(rollout, batch, dict(troubles), Kind.GATE_AFTER)
            if rollout.stops_after_batch_of(batch[0]):
                break
        return rollout, begun

    return run


def test_one_worker_goes_first_then_each_control_plane_then_batches_then_what_disturbs_nothing(roll):
    rollout, begun = roll(FLEET)
    assert begun == [["a"], ["cp1"], ["cp2"], ["b", "c"], ["d"], ["quiet", "quiet-cp"]]
    assert (rollout.casualties(), summary(rollout)) == (
        [],
        (["Changed: a, cp1, cp2, b, c, d, quiet, quiet-cp"], []),
    )


def test_a_control_plane_that_fails_stops_everything_else(roll):
    rollout, begun = roll(FLEET, cp1=Outcome(State.FAILED, error="It died.\nThe change was undone."))
    assert (begun, rollout.reporter()) == ([["a"], ["cp1"]], "a")
    assert summary(rollout)[0] == [
        "Changed: a",
        "FAILED: cp1",
        "  It died.",
        "  The change was undone.",
        "Not changed, because the rollout stopped: cp2, b, c, d, quiet, quiet-cp",
    ]


@pytest.mark.parametrize(
    ("outcome", "said"),
    [
        pytest.param(None, "FAILED before its change began: b", id="before it could say anything"),
        pytest.param(Outcome(State.BEFORE_HOOK), f"FAILED or lost in {BEFORE_HOOK}, and not changed: b", id="draining"),
        pytest.param(
            Outcome(State.AFTER_HOOK, planned().answer), f"FAILED or lost in {AFTER_HOOK}: b", id="at the end"
        ),
    ],
)
def test_a_host_that_is_lost_mid_batch_stops_the_rollout_once_the_others_are_done(roll, outcome, said):
    rollout, begun = roll({**FLEET, "b": planned(hooks=BOTH_HOOKS)}, b=outcome)
    lines = summary(rollout)[0]
    assert (begun[-1], rollout.casualties(), lines[0].endswith(", c")) == (["b", "c"], ["b"], True)
    assert (lines[1], "may still be cordoned" in lines[2]) == (said, True)
    assert lines[3:] == ["Not changed, because the rollout stopped: d, quiet, quiet-cp"]


def test_a_failure_in_the_last_batch_still_fails_the_run(roll):
    rollout, begun = roll(FLEET, quiet=Outcome(State.FAILED, error="No."))
    assert (len(begun), rollout.casualties()) == (6, ["quiet"])
    assert summary(rollout)[0] == ["Changed: a, cp1, cp2, b, c, d, quiet-cp", "FAILED: quiet", "  No."]


def test_with_every_host_failed_or_nothing_to_do_no_host_sums_up(roll):
    assert roll({"a": planned()}, a=None)[0].reporter() is None
    assert roll({"a": HostPlan(Answer())})[0].reporter() is None


def test_the_summary_adds_what_the_plan_did_not_have(roll):
    answer = Answer(True, [PULLS, Change("swap", "none", "1G")], proven=["Checked: all."], warnings=["Old.", "New."])
    rollout = roll({"a": planned(warnings=["Old."])}, a=Outcome(State.DONE, answer))[0]
    assert summary(rollout) == (
        ["Changed: a", "  Not in the plan: swap: none → 1G", "  Checked: all."],
        ["a: New."],
    )


@pytest.mark.parametrize(
    ("serial", "sizes"),
    [
        pytest.param([1, 5, "10%"], [1, 5, 2, 2, 2, 2, 2, 2, 2, 1], id="the default"),
        pytest.param("20", [20, 1], id="text from -e"),
        pytest.param("[1, '50%']", [1, 10, 10], id="a list as text"),
        pytest.param("1%", [1] * 21, id="a share is at least one"),
        pytest.param([2, 0], [2, 19], id="0 is all the rest"),
        pytest.param([], [21], id="no size is all"),
    ],
)
def test_batches_have_the_sizes_that_ansible_would_give_them(serial, sizes):
    made = batches.split([[str(number) for number in range(21)]], batches.parse_serial(serial))
    assert [len(batch) for batch in made] == sizes
    assert batches.split([[host for batch in made for host in batch]], list(map(str, batches.as_serial(made)))) == made


PLANS = st.builds(
    lambda level, is_control_plane, serial, zone: planned(level, serial, is_control_plane=is_control_plane)._replace(
        zone=zone
    ),
    st.sampled_from(Disruption),
    st.booleans(),
    st.sampled_from([("1", "2"), ("3",), ("50%",), ()]),
    st.sampled_from(["", "east", "west"]),
)
FLEETS = st.lists(PLANS, max_size=20).map(lambda plans: {f"n{number}": plan for number, plan in enumerate(plans)})


@given(FLEETS, st.integers(0, 3))
def test_no_batch_spans_zones_or_pools_and_no_control_plane_has_company(plans, down):
    made = schedule(plans, down)
    assert sorted(host for batch in made.all_batches() for host in batch) == sorted(plans)
    assert not any(plans[host].goes_in_batches for host in made.at_once)
    batches_of_plans = [[plans[host] for host in batch] for batch in made.careful_batches()]
    for batch in batches_of_plans:
        assert len({(plan.zone, plan.serial) for plan in batch}) == 1
        assert len(batch) == 1 or not any(plan.answer.is_control_plane for plan in batch)
        assert batch[0].serial != ("3",) or len(batch) <= max(1, 3 - down)
    roles = [batch[0].answer.is_control_plane for batch in batches_of_plans]
    assert len(set(roles)) < 2 or (roles[:2], len(batches_of_plans[0])) == ([False, True], 1)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(FLEETS.filter(bool), st.data(), st.sampled_from([Kind.GATE_BEFORE, Kind.GATE_AFTER]))
def test_no_node_is_changed_after_a_failed_gate_and_only_its_batch_goes_back(roll, plans, data, kind):
    failing = data.draw(st.sampled_from(sorted(plans)))
    rollout, begun = roll(plans, {failing: kind})
    changed = {host for host in plans if rollout.outcome_of(host).answer}
    earlier = {host for batch in begun[:-1] for host in batch}
    going_back = begun[-1] if kind is Kind.GATE_AFTER else []
    assert (failing in begun[-1], changed - earlier, rollout.going_back()) == (True, set(going_back), going_back)
    assert rollout.casualties() == []


def test_with_no_lease_a_host_checks_the_first_and_the_last_of_a_long_row_of_earlier_ones(roll):
    hosts = [f"n{number}" for number in range(31)]
    rollout, _ = roll({host: planned(serial=["1"], standing=Standing(has_joined=True)) for host in hosts})
    assert rollout.share_of_earlier_hosts("n20") == hosts[:20]
    assert rollout.share_of_earlier_hosts("n30") == hosts[:10] + hosts[20:30]
    rollout.ledger.write("lease", {"identity": "me"})
    assert rollout.share_of_earlier_hosts("n30") == hosts[:30]


def test_a_bad_serial_is_refused():
    with pytest.raises(ProvisionError, match="kubenode_serial is 'half'"):
        batches.parse_serial("half")


@pytest.mark.parametrize(
    ("answer", "hooks"),
    [
        pytest.param(Answer(disruption=Disruption.TUNING), [], id="none while pods keep running"),
        pytest.param(Answer(disruption=Disruption.RESTART), BOTH_HOOKS, id="both for a restart"),
        pytest.param(Answer(disruption=Disruption.DRAIN), BOTH_HOOKS, id="both for what needs a drain"),
        pytest.param(Answer(owes_hook=True), [AFTER_HOOK], id="the second if an earlier run left it"),
    ],
)
def test_hooks_follow_the_disruption(answer, hooks):
    assert (answer.hooks_to_run(BOTH_HOOKS), answer.hooks_to_run([])) == (hooks, [])


def test_a_node_may_not_be_disrupted_beyond_the_care_that_it_was_planned_with():
    levels = (Disruption.NONE, Disruption.LABELS, Disruption.RESTART)
    assert [most_disruption(planned(level), True).name for level in levels] == ["NONE", "TUNING", "DRAIN"]
    assert [most_disruption(planned(level), False).name for level in levels] == ["NONE", "DRAIN", "DRAIN"]


def test_each_change_is_shown_once_under_the_hosts_that_get_it():
    def with_rack(rack, **more):
        flags = {f"{NFD}/cpu-cpuid.{flag}": "true" for flag in ("AVX", "FMA3")}
        return planned(labels=LabelChanges({"example.com/rack": rack, **flags}, {f"{NFD}/old": "1"}), **more)

    plans = {"a": with_rack("r1"), "b": with_rack("r1"), "c": with_rack("r2", hooks=BOTH_HOOKS, is_control_plane=True)}
    assert screen.plan(review(plans, schedule(plans))) == [
        "3 of 3 nodes to change: 1 worker, then 1 control plane one at a time, then 1 in 1 batch.",
        "All 3 nodes:",
        "  kubelet maxParallelImagePulls: 1 → 5",
        "  labels lost: old=1",
        "  labels gained: cpu-cpuid.{AVX, FMA3}=true",
        "a, b:",
        "  labels gained: example.com/rack=r1",
        "c:",
        "  labels gained: example.com/rack=r2",
        "  runs kubelet_before_restart and kubelet_after_restart",
    ]


def test_a_users_text_stays_text_in_markdown():
    plans = {
        "*a*": planned(changes=[Change("kubelet providerID", "_x_", "a|b <img> [c](d) `e`")], warnings=["\n# F_g"])
    }
    text = markdown.plan(review(plans, schedule(plans)))
    assert r"| kubelet providerID | \_x\_ → a\|b \<img\> \[c\](d) \`e\` |  |" in text.splitlines()
    assert r"- \*a\*: \# F_g" in text.splitlines()


@pytest.mark.parametrize(
    ("inherited", "run", "skip", "chosen"),
    [
        pytest.param([], ["all"], [], "ab", id="no tags"),
        pytest.param([], ["b"], [], "b", id="one role"),
        pytest.param([], ["all"], ["b"], "a", id="all but one"),
        pytest.param([], ["other"], [], "", id="another playbook's tag"),
        pytest.param([], ["untagged"], [], "", id="untagged"),
        pytest.param([], ["tagged"], [], "ab", id="tagged"),
        pytest.param(["nodes"], ["nodes"], ["a"], "b", id="the tag of the import"),
        pytest.param(["always"], ["other"], [], "ab", id="always on the import"),
        pytest.param(["never", "nodes"], ["all"], [], "", id="never on the import"),
    ],
)
def test_tags_choose_roles_as_they_choose_tasks(inherited, run, skip, chosen):
    assert "".join(tags.chosen_roles("ab", inherited, run, skip)) == chosen


def test_nodes_keep_the_inventorys_order_and_each_hosts_own_pattern_counts():
    groups = {"kube_node": ["c", "a", "opted-out"], "etcd": ["b"]}
    patterns = {"a": None, "b": None, "opted-out": ["x", ["y"]], "c": None}
    assert choice.nodes(patterns, groups, lambda pattern: pattern.split(",")) == ["a", "c"]


def test_a_host_connects_to_itself_only_for_a_reason_and_with_a_lease_to_no_earlier_worker(roll):
    rollout, _ = roll({host: planned(serial=["2"], standing=Standing(has_joined=True)) for host in "abcd"})
    for host in "abcd":
        rollout.ledger.write("locked", True, host)
    assert [rollout.to_visit(host) for host in "abcd"] == [["a"], ["b"], ["c", "a"], ["b"]]
    os.utime(rollout.ledger.path("locked", "d"), (0, 0))
    assert rollout.to_visit("d") == ["d", "b"]
    rollout.ledger.write("lease", {"identity": "me"})
    assert [rollout.to_visit(host) for host in "cd"] == [["c"], ["d"]]
