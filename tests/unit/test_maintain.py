"""The playbook `maintain` on stand-in nodes: its order, its stops, and how the next run goes on."""

import json

import pytest

from lab.collection import MAINTAIN, Ansible
from lab.stand_ins import StandIns, run_id_in, swappiness

ON_CONTROLLER = {"delegate_to": "localhost", "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"}}


class Fleet(StandIns):
    def task(self, command, **more):
        return {"shell": command.replace("HOST", "{{ inventory_hostname }}"), **ON_CONTROLLER, **more}

    def logging(self, word, **more):
        return self.task(f"echo HOST step:{word} >> {self.log}", **more)

    def file(self, name, *tasks):
        path = self.ansible.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(tasks))
        return str(path)

    def maintain(self, tasks, *options, **variables):
        self.log.write_text("")
        given = {"kubenode_tasks": tasks and self.file("tasks.yml", *tasks), "kubenode_serial": 1, **variables}
        return self.ansible.run(MAINTAIN, self.inventory(given), *options)

    def steps(self):
        lines = self.log.read_text().splitlines()
        return [line.replace("step:", "") for line in lines if "step:" in line]


@pytest.fixture
def fleet(installed, tmp_path):
    return Fleet(Ansible(installed, tmp_path), "a", "b", "c")


@pytest.mark.portable
def test_hooks_tasks_a_roles_handlers_and_the_reboot_come_in_their_order(fleet):
    fleet.file("roles/mine/tasks/main.yml", fleet.logging("task", notify="mine"))
    fleet.file("roles/mine/handlers/main.yml", fleet.logging("handler", name="mine"))
    asking = fleet.task(f"touch {fleet['b'].at('/run/reboot-required')}", when="inventory_hostname == 'b'")
    hooks = {f"kubelet_{when}_restart": fleet.file(f"{when}.yml", fleet.logging(when)) for when in ("before", "after")}
    role = {"include_role": {"name": str(fleet.ansible.folder / "roles/mine")}}
    outcome = fleet.maintain([role, asking], **hooks, c={"kubenode_tasks_when": False}).succeeded()
    assert fleet.steps() == [f"{host} {step}" for host in "ab" for step in ("before", "task", "handler", "after")]
    log = fleet.log.read_text()
    assert fleet.events("systemctl reboot") == ["b"]
    assert log.index("b step:handler") < log.index("systemctl reboot") < log.index("b step:after")
    assert "c" not in fleet.events("module")
    plan = "first runs kubelet_before_restart tasks in tasks.yml: due → run machine: running → rebooted if it then"
    assert f"{plan} needs that then runs kubelet_after_restart" in outcome.said
    assert "machine: running → rebooted, because a package asks for it" in outcome.said
    assert "Not in the plan" not in outcome.said


@pytest.mark.portable
def test_a_run_stops_at_a_failed_task_and_the_next_begins_there(fleet):
    tasks = [fleet.logging("task"), fleet.task(f"test ! -e {fleet.ansible.folder}/HOST-is-broken")]
    broken = fleet.ansible.folder / "b-is-broken"
    broken.touch()
    stopped = fleet.maintain(tasks).failed()
    assert fleet.steps() == ["a task", "b task"]
    assert "FAILED or lost in kubenode_tasks: b" in stopped.said
    assert "Your tasks are not undone." in stopped.said
    broken.unlink()

    resumed = fleet.maintain(tasks).succeeded()
    assert fleet.steps() == ["b task", "c task"]
    assert f"The unfinished run {run_id_in(stopped)} has done these tasks on a, which this one skips." in resumed.said
    fleet.maintain(tasks, kubenode_reboot_all=True).succeeded()
    assert (fleet.steps(), fleet.events("systemctl reboot")) == (["a task", "b task", "c task"], ["a", "b", "c"])


@pytest.mark.slow
def test_with_other_tasks_no_node_is_skipped_and_the_one_that_failed_goes_first(fleet):
    failing = fleet.task("test HOST != c", run_once=True)
    fleet.maintain([failing], "--limit=b,c").failed()
    assert "has done these tasks on b," in fleet.maintain([failing], "--limit=b,c", "--check").succeeded().said
    fleet.maintain([fleet.logging("task")]).succeeded()
    assert fleet.steps() == ["c task", "a task", "b task"]


@pytest.mark.slow
def test_a_changed_role_or_variable_is_other_tasks_and_a_handler_outlasts_a_failure(fleet):
    def skips(**variables):
        return "which this one skips" in fleet.maintain(tasks, "--limit=a,b", "--check", **variables).succeeded().said

    steps = [fleet.logging("{{ version }}", notify="mine"), fleet.task("test HOST != b")]
    fleet.file("roles/mine/tasks/main.yml", *steps)
    fleet.file("roles/mine/handlers/main.yml", fleet.logging("handler", name="mine"))
    tasks = [{"import_role": {"name": "roles/mine"}}]
    fleet.maintain(tasks, "--limit=a,b", version=1).failed()
    assert fleet.steps() == ["a 1", "a handler", "b 1", "b handler"]
    fleet.site(swappiness(5), "--limit=a,b").succeeded()
    assert (skips(version=1, unrelated=1), skips(version=2)) == (True, False)
    fleet.file("roles/mine/tasks/main.yml", steps[0])
    assert not skips(version=1)


@pytest.mark.slow
def test_a_failed_gate_undoes_nothing_and_is_owed_by_the_next_run(fleet):
    tasks = [fleet.logging("task")]
    outcome = fleet.maintain(tasks, "--limit=a,b", kubenode_gate=fleet.gate("kubenode_gate_phase == 'after'")).failed()
    assert ("Your tasks are not undone." in outcome.said, "olled back" in outcome.said) == (True, False)
    fleet.maintain(tasks, "--limit=a,b", kubenode_gate=fleet.gate()).succeeded()
    assert (fleet.steps(), fleet.events("gate-after")) == (["b task"], ["a", "b"])


@pytest.mark.slow
def test_a_node_fails_if_the_tasks_take_a_setting_of_ours_away(fleet):
    fleet.site(swappiness(5), "--limit=a").succeeded()
    said = fleet.maintain([fleet.task(f"echo 60 > {fleet['a'].at('/proc/sys/vm/swappiness')}")]).failed().said
    assert "our settings are not in effect. To restore them takes this: vm.swappiness: 60 → 5" in said
    assert "was undone" not in said
    assert "Not changed, because the rollout stopped: b, c" in said


def test_check_mode_runs_the_tasks_in_check_mode_and_changes_no_node(fleet):
    tasks = [fleet.logging("real"), fleet.logging("{{ ansible_check_mode }}", check_mode=False)]
    said = fleet.maintain(tasks, "--check", b={"kubenode_tasks_when": "{{ 1 > 2 }}"}).succeeded().said
    assert sorted(fleet.steps()) == ["a True", "c True"]
    assert "2 of 3 nodes to change: 2 in 2 batches." in said
    assert not fleet["a"].at("/var/lib/kubenode").exists()


@pytest.mark.parametrize(
    ("tasks", "variables", "says"),
    [
        (None, {}, "kubenode_tasks is not set"),
        ([{"no_such_module": {}}], {}, "no_such_module"),
        ([{"block": [{"debug": {}, "tags": ["never", "wipe"]}]}], {}, "has the tag never"),
        ([{"meta": "end_host"}], {}, "Use kubenode_tasks_when"),
        ([{"include_role": {"name": "missing"}}], {}, "needs the role missing"),
        ([{"debug": {}}], {"kubenode_tasks_when": "maybe"}, "kubenode_tasks_when"),
    ],
)
def test_bad_input_is_refused_before_any_change(fleet, tasks, variables, says):
    said = fleet.maintain(tasks, "--limit=a", **variables).failed().said
    assert (says in said, "Nothing was changed." in said) == (True, True), said


def test_with_no_batch_sizes_three_nodes_go_one_at_a_time(fleet):
    assert "3 in 3 batches" in fleet.maintain([fleet.logging("task")], "--check", kubenode_serial=None).succeeded().said
