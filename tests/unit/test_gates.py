"""Gates, hosts that are down, and the order of batches, through ansible-playbook on nodes that are folders."""

import json
import re

import pytest

from lab.collection import SITE, Ansible
from lab.stand_ins import StandIns, swappiness
from plugins.module_utils.engine import history
from plugins.module_utils.host.rollout_lock import FILE as LOCK
from plugins.module_utils.host.root import Root


@pytest.fixture
def fleet(installed, tmp_path):
    return lambda names: StandIns(Ansible(installed, tmp_path), *names)


@pytest.mark.portable
def test_a_batch_that_fails_its_gate_goes_back_and_the_next_is_never_touched(fleet, tmp_path):
    (tmp_path / "ansible.cfg").write_text("[defaults]\nshow_custom_stats = true\n")
    nodes = fleet("abcd")
    gate = nodes.gate("inventory_hostname == 'c' and kubenode_gate_phase == 'after'")
    said = nodes.site(swappiness(5, kubenode_serial=[1, 2], kubenode_soak=1, kubenode_gate=gate), "-v").failed()
    assert nodes.swappiness() == {"a": 5, "b": 60, "c": 60, "d": 60}
    assert [sorted(nodes.events(f"gate-{phase}")) for phase in ("before", "after")] == [list("abc")] * 2
    for line in ("Rolled back: b, c", "FAILED kubenode_gate after the change:", "The batch soaks for 1 s."):
        assert line in said.output.splitlines(), said
    assert "batch 2 of 3: b, c. It waits for the nodes so far to be well, and for kubenode_gate." in said.output
    assert "ansible_stats" not in "".join(line for line in said.output.splitlines() if line.startswith("fatal"))
    assert said.output.rindex("fatal: ") < said.output.index("has stopped. To go on")
    assert '"kubenode_changed": 1' in said.said
    assert '"kubenode_rolled_back": 2' in said.said
    assert (re.findall(r"(?m)^(\w) .* failed=1", said.output), "cpu-cpuid" in said.output) == (["c"], False)
    assert [name for name, node in nodes.nodes.items() if node.at(LOCK).exists()] == []
    assert [entry["outcome"] for entry in history.load(Root(str(nodes["b"].path)))] == ["kept", "kept"]


@pytest.mark.portable
def test_a_gate_that_fails_before_holds_its_whole_batch_back_and_ends_the_playbook(fleet):
    nodes = fleet("ab")
    variables = swappiness(5, kubenode_serial=2, kubenode_gate=nodes.gate("inventory_hostname == 'b'"))
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"msg": "A later play ran."}}]}
    said = nodes.ansible.run([{"import_playbook": SITE}, later], nodes.inventory(variables)).failed().output
    assert (nodes.swappiness(), "A later play ran." in said) == ({"a": 60, "b": 60}, False)
    assert "FAILED kubenode_gate before the change:\n  b: " in said


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        pytest.param({"fail": None, "run_once": True}, id="run_once"),
        pytest.param(
            {"assert": {"that": "inventory_hostname != 'b'"}, "any_errors_fatal": True}, id="any_errors_fatal"
        ),
        pytest.param({"ping": None, "delegate_to": "ceph"}, id="an unreachable delegate", marks=pytest.mark.portable),
        pytest.param({"include_tasks": "missing.yml"}, id="a file that is missing"),
        pytest.param(
            {"include_role": {"name": "{{ inventory_dir }}/role"}}, id="a handler", marks=pytest.mark.portable
        ),
    ],
)
def test_a_gate_that_fails_in_any_way_rolls_its_whole_batch_back_and_frees_the_lock(fleet, tmp_path, task):
    nodes = fleet(["a", "b", "ceph"])
    nodes["ceph"].write("/unreachable", "")
    nodes.role_that_notifies({"assert": {"that": "inventory_hostname == 'a'"}})
    tolerated = {"ping": None, "delegate_to": "ceph", "ignore_unreachable": True}
    (tmp_path / "gate.yml").write_text(json.dumps([tolerated, {**task, "when": "kubenode_gate_phase == 'after'"}]))
    variables = swappiness(5, kubenode_serial=2, kubenode_gate=str(tmp_path / "gate.yml"))
    said = nodes.site(variables, "--limit=a,b").failed().output
    assert "Rolled back: a, b" in said
    assert set(nodes.swappiness().values()) == {60}
    assert not nodes["a"].at(LOCK).exists()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        pytest.param("- debug: {msg: marked", "YAML", id="bad YAML", marks=pytest.mark.portable),
        pytest.param("- import_tasks: misspelt.yml", "misspelt.yml", id="a missing file", marks=pytest.mark.slow),
        pytest.param("debug: {msg: marked}", "it has to be a list of tasks", id="no list", marks=pytest.mark.slow),
        pytest.param("- block: [{debugg: {msg: marked}}]", "debugg", id="a misspelt module", marks=pytest.mark.slow),
    ],
)
def test_a_broken_file_that_a_gate_includes_is_refused_before_any_change(fleet, tmp_path, text, says):
    nodes = fleet("a")
    (tmp_path / "gate.yml").write_text('- include_tasks: "{{ kubenode_gate_phase }}.yml"')
    (tmp_path / "before.yml").write_text("[]")
    (tmp_path / "after.yml").write_text(text)
    said = nodes.site(swappiness(5, kubenode_gate=str(tmp_path / "gate.yml"))).failed().output
    assert re.search(rf"kubenode_gate needs {tmp_path}/after.yml, which Ansible cannot load: .*({says}|JSON)", said)
    assert "marked" not in said
    assert nodes.swappiness() == {"a": 60}
    assert not nodes["a"].at(LOCK).exists()


@pytest.mark.parametrize("playbook", [SITE, "kubenode.provision.reboot"])
def test_each_member_of_etcd_goes_alone_whatever_shows_it(fleet, playbook):
    nodes = fleet(["group", "unit", "pod", "a", "b"])
    nodes["unit"].write("/etc/systemd/system/multi-user.target.wants/etcd.service", "")
    nodes["pod"].write("/etc/kubernetes/manifests/etcd.yaml", "")
    variables = swappiness(5, kubenode_serial="100%", kubenode_plan_file="plan.json", kubenode_reboot_all=True)
    inventory = nodes.inventory(variables, etcd=["group"], kube_node=list(nodes.nodes))
    nodes.ansible.run(playbook, inventory, "--check").succeeded()
    batches = json.loads((nodes.ansible.folder / "plan.json").read_text())["batches"]
    assert batches == [["a"], ["group"], ["unit"], ["pod"], ["b"]]


def test_unreachable_hosts_are_named_and_left_out_only_within_max_down(fleet):
    nodes = fleet("abc")
    nodes["a"].write("/unreachable", "")
    checked = nodes.site(swappiness(5), "--check")
    assert ("vm.swappiness: 60 → 5" in checked.output, checked.code != 0) == (True, True)
    assert "\nUnreachable:\n  a: " in checked.output
    ping = {"hosts": "all", "gather_facts": False, "tasks": [{"ping": None, "when": "inventory_hostname == 'a'"}]}
    stopped = nodes.ansible.run([ping, {"import_playbook": SITE}], nodes.inventory(swappiness(5)))
    assert ("set kubenode_max_down to 1" in stopped.output, nodes.swappiness()["b"]) == (True, 60), stopped
    outcome = nodes.site(swappiness(5, c={"kubenode_max_down": 1}, kubenode_serial=2))
    assert (outcome.code, nodes.swappiness()) == (4, {"a": 60, "b": 5, "c": 5}), outcome
    assert "2 in 2 batches" in outcome.output


def test_a_refusal_that_hosts_share_is_shown_once(fleet):
    said = fleet("abc").site({"swap_size": "4X"}).failed().output
    assert (said.count("swap_size is '4X'"), "\n  All 3 nodes: swap_size is '4X'" in said) == (1, True), said


def test_a_host_variable_keeps_batches_apart(fleet):
    nodes = fleet("abc")
    racks = {"a": {"rack": 1}, "b": {"rack": 2}, "c": {"rack": 1}}
    more = {"kubenode_batch_by": "rack", "kubenode_serial": 5, "kubenode_plan_file": "plan.json"}
    nodes.site(swappiness(5, **racks, **more), "--check").succeeded()
    assert json.loads((nodes.ansible.folder / "plan.json").read_text())["batches"] == [["a", "c"], ["b"]]
