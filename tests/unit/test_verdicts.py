"""The checks that a change owes outlive its run, whatever the next run is."""

import pytest

from lab.collection import SITE, Ansible
from lab.simulated_fleet import Fleet, Job, Killed, Observer
from lab.stand_ins import StandIns, run_id_in, swappiness
from plugins.module_utils.host.root import Root
from plugins.module_utils.run import run_record, verdict
from plugins.plugin_utils.rollout.state import Playbook

FIVE = Job(value="five", has_gate=True)
REMOVAL = {f"{role}_state": "absent" for role in ("kubelet", "node_tuning", "nfd_worker")}


class AtTheGate(Observer):
    """Ends the run, or fails the node, at the gate after a change."""

    def __init__(self, kills):
        self._kills = kills

    def passes(self, command, node, tasks):
        if self._kills and tasks == "kubenode_gate after":
            raise Killed
        return tasks != "kubenode_gate after"


@pytest.fixture
def interrupted(tmp_path):
    """Give a fleet whose first node has the value five, which has not been through the gate."""
    fleet = Fleet(tmp_path, "ab")
    fleet.run(Job(value="ten"))
    assert fleet.run(FIVE, AtTheGate(kills=True)).was_killed
    return fleet


def test_a_verdict_is_owed_again_once_the_change_that_replaced_it_has_gone_back(interrupted):
    interrupted.run(Job(value="seven", has_gate=True), AtTheGate(kills=False))
    assert interrupted.values() == {"a": "five", "b": "ten"}
    assert "Rolled back: a" in interrupted.run(FIVE, AtTheGate(kills=False)).summary
    assert interrupted.values() == {"a": "ten", "b": "ten"}


def test_a_limit_does_not_lead_past_a_node_that_owes_its_verdict(interrupted):
    said = interrupted.run(Job(value="five", has_gate=True, limit="b")).summary
    assert "Not checked since an earlier run:" in said
    assert interrupted.values()["b"] == "ten"


def test_a_rollback_does_not_guess_at_the_newest_run_while_a_host_is_down(interrupted):
    interrupted.nodes["a"].is_reachable = False
    said = "".join(interrupted.run(Job(Playbook.ROLLBACK, max_down=1)).summary)
    assert "The newest run cannot be told without a." in said
    assert interrupted.values() == {"a": "five", "b": "ten"}


@pytest.mark.slow
def test_an_owed_gate_comes_before_a_new_label_and_rolls_back_whatever_the_tags(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a")
    run_id = run_id_in(nodes.site(swappiness(5)).succeeded())
    verdict.save(Root(str(nodes["a"].path)), verdict.Owed(run_id, "the fingerprint of that run", was_well=False))
    label = {"feature_files": {"rack": {"labels": {"example.com/rack": "r1"}}}}
    gate = nodes.gate("kubenode_gate_phase == 'after'")
    said = nodes.site(swappiness(5, kubenode_gate=gate, **label), "--tags=feature_files").failed().output
    assert "\nRolled back: a" in said
    assert nodes.swappiness() == {"a": 60}
    assert not list(nodes["a"].features_dir.iterdir())


@pytest.mark.slow
def test_a_removal_can_go_back_until_it_has_passed_and_is_the_newest_run_if_it_stops(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a", "b")
    nodes.site(swappiness(10)).succeeded()
    gate = nodes.gate("kubenode_gate_phase == 'after' and inventory_hostname == 'b'")
    assert "\nRolled back: b" in nodes.site({**REMOVAL, "kubenode_gate": gate}).failed().output
    assert nodes.swappiness() == {"a": 60, "b": 10}
    assert not nodes["a"].at(run_record.FILE).exists()
    nodes.rollback().succeeded()
    assert nodes.swappiness() == {"a": 60, "b": 10}


@pytest.mark.slow
def test_a_condition_on_the_import_that_differs_between_hosts_fails(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a", "b")
    playbook = [{"import_playbook": SITE, "when": "inventory_hostname != 'a'"}]
    assert "Choose the hosts with kubenode_hosts" in nodes.ansible.run(playbook, nodes.inventory({})).failed().output
    nodes.ansible.run([{"import_playbook": SITE, "when": "false"}], nodes.inventory({})).succeeded()
    assert nodes.events("") == []
