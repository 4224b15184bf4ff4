"""Two runs from one inventory do not overlap, through ansible-playbook on nodes that are folders."""

import json
import os
import shlex

import pytest

from lab.collection import SITE, Ansible, kill_controller
from lab.simulated_fleet import Fleet, Job, Observer
from lab.stand_ins import StandIns, run_id_in, swappiness
from plugins.module_utils.host import rollout_lock
from plugins.module_utils.host.rollout_lock import Holder, Unfinished
from plugins.module_utils.host.root import Root

FIRST, SECOND = (Holder(name, name, 1, 3600) for name in ("first", "second"))


@pytest.fixture
def fleet(installed, tmp_path):
    return lambda names: StandIns(Ansible(installed, tmp_path), *names)


def age(path, seconds):
    os.utime(path, (0, path.stat().st_mtime - seconds))


@pytest.mark.slow
@pytest.mark.parametrize("groups", [{"kube_control_plane": ["a", "b"]}, {}], ids=["control planes", "no such group"])
def test_a_second_run_is_refused_whatever_its_limit_and_finishes_the_first_once_that_has_died(fleet, groups):
    nodes = fleet("ab")
    gated = swappiness(5, kubenode_gate=nodes.gate())
    with nodes.ansible.start(SITE, nodes.inventory({**gated, "kubenode_soak": 600}, **groups), "--limit=a") as first:
        try:
            begun = next(line for line in first.stdout if line.startswith("Run "))
            assert any("The batch soaks" in line for line in first.stdout)
            # A gate or a soak of over ten minutes must not let the second run in.
            for node in nodes.nodes.values():
                if node.at(rollout_lock.FILE).exists():
                    age(node.at(rollout_lock.FILE), 3000)
            said = nodes.site(swappiness(7), "--limit=b", **groups).failed().output
            assert f"process {first.pid}. Run again" in said
            assert f"-m file -a 'path={rollout_lock.FILE} state=absent'" in said
            assert nodes.swappiness() == {"a": 5, "b": 60}
        finally:
            kill_controller(first)
    resumed = nodes.site({**gated, "kubenode_soak": 1}, "--limit=a", **groups).succeeded()
    assert "The batch soaks for 1 s." in resumed.output
    assert "Passed the checks that an earlier run had left: a" in resumed.output
    assert nodes.events("gate-after") == ["a"]
    assert run_id_in(resumed) in begun
    assert not [node for node in nodes.nodes.values() if node.at(rollout_lock.FILE).exists()]


@pytest.mark.slow
def test_a_run_whose_lock_is_freed_during_its_gate_changes_nothing_more(fleet, tmp_path):
    nodes = fleet("a")
    task = {"local_action": f"command rm {shlex.quote(str(nodes['a'].at(rollout_lock.FILE)))}"}
    python = {"ansible_python_interpreter": "{{ ansible_playbook_python }}"}
    (tmp_path / "free.yml").write_text(json.dumps([{**task, "vars": python}]))
    said = nodes.site(swappiness(5, kubenode_gate=str(tmp_path / "free.yml"))).failed().output
    assert "This run has lost its lock on a" in said
    assert nodes.swappiness() == {"a": 60}


def test_a_run_that_reaches_no_control_plane_has_the_lock_on_its_own_first_host(tmp_path):
    class Watching(Observer):
        def on_change(self, command, node, value, takes_back):
            assert fleet.nodes["b"].root.exists(rollout_lock.FILE)

    fleet = Fleet(tmp_path, "ab", "X")
    fleet.nodes["X"].is_reachable = False
    assert fleet.run(Job(value="new", limit="b"), Watching()).has_succeeded
    assert fleet.values()["b"] == "new"


def test_a_run_plans_again_if_another_has_ended_while_it_planned(tmp_path):
    class Overtaking(Observer):
        calls = 0

        def on_call(self, command):
            self.calls += 1
            if self.calls == 4:
                fleet.run(Job(value="of the other run"))

    fleet = Fleet(tmp_path, "abc")
    assert fleet.run(Job(value="first"), Overtaking()).has_succeeded
    assert set(fleet.values().values()) == {"first"}


def test_the_lock_outlasts_a_boot_and_that_of_a_run_on_another_machine_lapses_after_an_hour(machine):
    root = Root(str(machine.path))
    assert rollout_lock.take(root, FIRST).other is None
    rollout_lock.release(root, SECOND, None)
    for file in filter(lambda path: path.is_file(), machine.at("/run").iterdir()):
        file.unlink()
    age(machine.at(rollout_lock.FILE), 3590)
    assert rollout_lock.take(root, SECOND).other.name == "first"
    age(machine.at(rollout_lock.FILE), 11)
    assert rollout_lock.take(root, SECOND).other is None
    assert not rollout_lock.renew(root, FIRST, Unfinished("1", {}, {}))
