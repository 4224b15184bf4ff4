"""Every part goes through a change, a harmful value, a power cut, a reboot and removal. lab/parts.py has the values."""

import pytest

from lab.cluster import inventory
from lab.collection import SITE
from lab.parts import CASES, REBOOTING_CASES, assert_every_effect, everything, state_of
from lab.registry import SlowRegistry, new_images
from lab.states import change_everything
from lab.support import wait_for
from lab.systems import Need
from plugins.module_utils.run.catalog import PARTS
from plugins.plugin_utils.inputs.argument_specs import OF_ROLE

pytestmark = pytest.mark.lab(after="everything")
WITH_HUGE_PAGES = pytest.param(
    "huge pages", marks=pytest.mark.lab(needs=[Need.HUGE_PAGES, Need.SEVERAL_CPUS, Need.PACKET_FILTER])
)
on_each_machine = pytest.mark.parametrize(
    "machine_has", [pytest.param("no huge pages", marks=pytest.mark.ci), WITH_HUGE_PAGES]
)
CUT_POWER_IN_THE_PROOF = """
while [ "$(systemctl show --value --property=InvocationID kubelet)" = {run} ]; do sleep 1; done
until ls /etc/kubernetes/manifests/*canary*; do sleep 0.2; done
echo b > /proc/sysrq-trigger
"""


@pytest.mark.ci
@pytest.mark.parametrize("part", PARTS)
def test_a_part_has_values_of_its_own_for_all_five_cases(part):
    case = {**CASES, **REBOOTING_CASES}[part]
    for variables in (case.change, case.harmful, case.cut_short, case.removal):
        assert variables
        assert variables.keys() <= OF_ROLE[part].keys()
    assert case.says


@on_each_machine
@pytest.mark.long
@pytest.mark.lab(after=None)
def test_a_change_takes_effect_with_one_restart_each_and_a_second_run_changes_nothing(
    ansible, play, lab, node, machine_has
):
    starts_before = [node.starts_of(unit) for unit in ("containerd", "kubelet")]
    output = change_everything(lab, ansible).output
    assert "a new pod, its own network, the Service address, DNS. Not checked: /configz." in output
    cpu = "1000m → 940m" if node.is_uml else "2000m → 1930m"
    for line in (f"allocatable cpu: {cpu}", "allocatable memory: ", "in use → 384Mi reserved"):
        assert line in output
    starts = [node.starts_of(unit) for unit in ("containerd", "kubelet")]
    assert starts == [count + 1 for count in starts_before]
    (survivor,) = lab.admin.pod("survivor")["status"]["containerStatuses"]
    assert survivor["restartCount"] == 0
    assert "running" in survivor["state"]
    assert_every_effect(lab, node)
    assert play(everything(lab)).succeeded().changed == 0


def test_eight_pulls_with_a_login_are_in_flight_and_no_more(lab, node):
    registry = SlowRegistry(lab.admin, node)
    registry.queue_pulls(new_images(9, layers=3, kind="private"))
    wait_for("the pulls to begin", lambda: registry.call("count")["now"] >= 8, 120, 1)
    registry.finish(seconds_each=1)
    assert registry.call("count").items() >= {"most": 8, "layers": 27}.items()


@pytest.mark.ci
@pytest.mark.long
@pytest.mark.shares_a_node
@pytest.mark.parametrize("part", CASES)
def test_a_harmful_value_is_refused_or_undone(play, lab, node, part):
    before = state_of(lab, node)
    outcome = play({**everything(lab), **CASES[part].harmful}).failed()
    assert CASES[part].says in outcome.said
    assert "Nothing was changed." in outcome.said or "The change was undone." in outcome.said
    assert state_of(lab, node) == before
    if "The change was undone." in outcome.said:
        CASES[part].assert_effect(lab, node)
        lab.assert_serves(node)


@on_each_machine
@pytest.mark.long
def test_after_a_power_cut_in_a_change_the_node_boots_with_all_that_it_had(ansible, play, lab, node, machine_has):
    before, boot = state_of(lab, node), node.boot_id()
    node.write("/opt/cut", CUT_POWER_IN_THE_PROOF.format(run=node.run_of("kubelet")))
    node.run("sync; systemd-run --quiet sh /opt/cut")
    outcome = ansible.run(SITE, inventory([node], everything(lab, "cut_short"))).failed()
    assert "The connection was lost" in outcome.output
    node.wait_for_boot_after(boot)
    assert node.history()[-1]["outcome"] == "undone"
    assert "command failed" not in node.run("journalctl --boot --unit=kubelet --output=cat")
    assert_every_effect(lab, node)
    # Only the note that the node has yet to be checked is left, and the next run makes that check.
    rerun = play(everything(lab)).succeeded()
    assert rerun.changed == 0
    assert "Passed the checks that an earlier run had left" in rerun.said
    for name, now in state_of(lab, node).items():
        assert now == before[name]


def test_all_of_it_holds_after_a_reboot_and_the_audit_sees_later_drift(play, audit, lab, node):
    node.reboot()
    assert_every_effect(lab, node)
    assert play(everything(lab)).succeeded().changed == 0
    node.run("sysctl vm.max_map_count=65530")
    report = audit(everything(lab))
    assert "vm.max_map_count: 65530 → " in report["findings"][0]["problem"]
    assert report["nodes"][0]["pull_limits"].items() >= {("at_once", 8), ("limited_by", "slots")}


@pytest.mark.parametrize("machine_has", ["no huge pages", WITH_HUGE_PAGES])
def test_removal_gives_the_node_back_as_it_was(play, lab, node, state_before, machine_has):
    play(everything(lab, "removal")).succeeded()
    assert state_of(lab, node) == state_before
    assert "kubenode" not in node.run("ls /etc /var/lib")
    assert lab.admin.node(node.name)["status"]["capacity"].get("hugepages-2Mi") == (None if node.is_uml else "0")
    lab.assert_serves(node)
    assert play(everything(lab, "removal")).succeeded().changed == 0
