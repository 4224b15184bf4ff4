"""The rollout's order, its checks and its words. test_rollout_machine.py has it under random failures."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.simulated_fleet import Fleet, Job, Observer
from lab.support import CHECKOUT
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ChangeError, NothingKeptError, ProvisionError
from plugins.module_utils.labelling.changes import LabelChanges
from plugins.module_utils.proof.node_status import NodeStatus
from plugins.module_utils.run.answer import Answer
from plugins.module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from plugins.plugin_utils.inputs import pacing
from plugins.plugin_utils.inputs.variables import Variables
from plugins.plugin_utils.rollout import batches, choice, policy, tags
from plugins.plugin_utils.rollout.host_plan import HostPlan, Safeguards
from plugins.plugin_utils.rollout.report import markdown, screen, summary
from plugins.plugin_utils.rollout.report.review import review
from plugins.plugin_utils.rollout.schedule import schedule
from plugins.plugin_utils.rollout.state import Agenda, Host, Phase, Run

PULLS = Change("kubelet maxParallelImagePulls", "1", "5")
BOTH_HOOKS = [BEFORE_HOOK, AFTER_HOOK]
NFD = "feature.node.kubernetes.io"


def planned(disruption=Disruption.RESTART, serial=("1", "2"), hooks=(), zone="", **more):
    answer = Answer(**{"changed": True, "changes": [PULLS], "disruption": disruption, **more})
    return HostPlan(answer, hooks, Safeguards(serial, zone))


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


class Failing(Observer):
    def __init__(self, host, where, error=NothingKeptError):
        self._fault = (host, where)
        self._error = error

    def on_change(self, command, node, value, takes_back):
        if self._fault == (node.name, "change"):
            raise self._error("It died.\nThe change was undone.")

    def passes(self, command, node, tasks):
        return self._fault != (node.name, tasks)


def test_one_worker_goes_first_then_each_control_plane_then_batches_then_what_disturbs_nothing():
    assert schedule(FLEET).all_batches() == [["a"], ["cp1"], ["cp2"], ["b", "c"], ["d"], ["quiet", "quiet-cp"]]


@pytest.mark.parametrize(
    ("plan", "given", "sizes"),
    [
        pytest.param(planned(Disruption.RESTART), {}, [1, 5], id="a restart leaves pods running"),
        pytest.param(planned(Disruption.REBOOT), {}, [1] * 6, id="a reboot"),
        pytest.param(planned(Disruption.DRAIN), {}, [1] * 6, id="a drain"),
        pytest.param(planned(hooks=BOTH_HOOKS), {}, [1] * 6, id="a hook"),
        pytest.param(planned(Disruption.REBOOT), {"kubenode_serial": [1, 5, "10%"]}, [1, 5], id="the user's sizes win"),
    ],
)
def test_by_default_a_small_cluster_has_one_node_out_of_service_at_a_time(plan, given, sizes):
    variables = Variables(given.get, names=given)
    safeguards = pacing.read(variables, lambda name, path: "").safeguards
    paced = pacing.slowed_for_drains(plan._replace(safeguards=safeguards), variables)
    assert [len(batch) for batch in schedule(dict.fromkeys("abcdef", paced)).all_batches()] == sizes


def test_the_first_worker_is_a_well_one_and_a_control_plane_that_is_down_goes_before_the_others():
    well, down = NodeStatus(has_joined=True), NodeStatus(True, "Its Node is not Ready.")
    plans = {
        "down": planned(status=down),
        "well": planned(status=well),
        "cp": planned(is_control_plane=True, status=well),
        "cp-down": planned(is_control_plane=True, status=down),
    }
    assert schedule(plans).all_batches() == [["well"], ["cp-down"], ["cp"], ["down"]]


def test_a_control_plane_that_fails_stops_everything_else(tmp_path):
    command = Fleet(tmp_path, "abc", "XY").run(Job(value="new"), Failing("X", "change"))
    run_id = command.run.id.get()
    assert command.summary == [
        "Changed: a",
        "FAILED: X",
        "  It died.",
        "  The change was undone.",
        "Not changed, because the rollout stopped: Y, b, c",
        f"The run {run_id} has stopped. To go on, mend what is named above, and run again.",
        "To take back what it has changed:",
        f"  rollback {run_id}",
    ]


@pytest.mark.parametrize(("error", "is_offered"), [(NothingKeptError, False), (ChangeError, True)])
def test_a_failure_on_the_first_node_offers_a_rollback_only_if_something_may_be_kept(tmp_path, error, is_offered):
    command = Fleet(tmp_path, "abc", "").run(Job(value="new"), Failing("a", "change", error))
    assert ("To take back what it has changed:" in command.summary) is is_offered


def test_a_limited_run_that_fails_again_offers_the_rollback_of_the_hosts_that_it_leaves_out(tmp_path):
    fleet = Fleet(tmp_path, "abc", "")
    fleet.run(Job(value="new"), Failing("b", "change"))
    command = fleet.run(Job(value="new", limit="b"), Failing("b", "change"))
    assert "To take back what it has changed:" in command.summary


@pytest.mark.parametrize(
    ("where", "said"),
    [
        pytest.param(BEFORE_HOOK, f"FAILED or lost in {BEFORE_HOOK}, and not changed: b", id="draining"),
        pytest.param("change", "FAILED: b", id="in its change"),
        pytest.param(AFTER_HOOK, f"FAILED or lost in {AFTER_HOOK}: b", id="at the end"),
    ],
)
def test_a_host_that_fails_mid_batch_stops_the_rollout_once_the_others_are_done(tmp_path, where, said):
    fleet = Fleet(tmp_path, "abcd")
    lines = fleet.run(Job(value="new", has_hooks=True), Failing("b", where)).summary
    assert [fleet.values()[host] for host in "acd"] == ["new", "new", "first"]
    assert "may still be cordoned" in "".join(lines[lines.index(said) :])
    assert "Not changed, because the rollout stopped: d" in lines


def test_a_failure_in_the_last_batch_still_fails_the_run(tmp_path):
    command = Fleet(tmp_path, "ab").run(Job(value="new"), Failing("b", "change"))
    assert policy.has_stopped(command.run)
    assert command.summary[:2] == ["Changed: a", "FAILED: b"]


def test_with_nothing_to_do_no_host_sums_up(tmp_path):
    assert policy.reporter(Fleet(tmp_path, "ab").run(Job(value="first")).run) is None


def test_the_summary_adds_what_the_plan_did_not_have(tmp_path):
    answer = Answer(True, [PULLS, Change("swap", "none", "1G")], proven=["Checked: all."], warnings=["Old.", "New."])
    run = Run(tmp_path)
    run.agenda.set(Agenda(batches=[["a"]]))
    run.hosts["a"] = Host(planned(warnings=["Old."]), Phase.DONE, answer)
    assert summary.lines(run, "")[:3] == ["Changed: a", "  Not in the plan: swap: none → 1G", "  Checked: all."]
    assert summary.warnings(run) == ["a: New."]


@pytest.mark.parametrize(("has_lease", "checked"), [(False, ["a", "e"]), (True, ["a", "b", "c", "d", "e"])])
def test_a_batch_checks_the_first_worker_and_the_batch_before_or_with_a_lease_all(tmp_path, has_lease, checked):
    run = Fleet(tmp_path, "abcdef").run(Job(value="new", serial=("1",), has_lease=has_lease)).run
    assert policy.to_recheck(run, "f") == checked
    assert [visit.host for visit in policy.visits(run, "f")] == (["f"] if has_lease else checked)


def test_the_architecture_page_has_a_row_for_each_phase():
    rows = re.findall(r"(?m)^\| `([A-Z_]+)` \|", (CHECKOUT / "docs/architecture.md").read_text())
    assert sorted(rows) == sorted(phase.name for phase in Phase)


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
    lambda level, is_control_plane, serial, zone: planned(level, serial, (), zone, is_control_plane=is_control_plane),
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
        assert len({(plan.safeguards.zone, plan.safeguards.serial) for plan in batch}) == 1
        assert len(batch) == 1 or not any(plan.answer.is_control_plane for plan in batch)
        assert batch[0].safeguards.serial != ("3",) or len(batch) <= max(1, 3 - down)
    roles = [batch[0].answer.is_control_plane for batch in batches_of_plans]
    assert len(set(roles)) < 2 or (roles[:2], len(batches_of_plans[0])) == ([False, True], 1)


@pytest.mark.parametrize(
    ("groups", "hosts"),
    [
        pytest.param({"kube_control_plane": ["b", "c"], "etcd": ["a"]}, ["b", "c"], id="the control planes"),
        pytest.param({"etcd": ["a", "c"]}, ["a", "c"], id="or else etcd"),
        pytest.param({"kube_node": ["b", "c"]}, ["b"], id="or else the first node"),
        pytest.param({}, ["c"], id="which with no group is the first that is chosen"),
    ],
)
def test_the_lock_is_in_the_same_place_whatever_hosts_a_run_has_chosen(groups, hosts):
    groups = {"all": ["a", "b", "c"], **groups}
    assert choice.Choice(groups, lambda pattern: [pattern]).lock_hosts(groups, lambda host: "c") == hosts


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
    assert [planned(level).max_disruption(True).name for level in levels] == ["NONE", "TUNING", "DRAIN"]
    assert [planned(level).max_disruption(False).name for level in levels] == ["NONE", "DRAIN", "DRAIN"]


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
        "  first runs kubelet_before_restart",
        "  labels gained: example.com/rack=r2",
        "  then runs kubelet_after_restart",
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
    assert choice.Choice(groups, lambda pattern: pattern.split(",")).nodes(patterns) == ["a", "c"]
