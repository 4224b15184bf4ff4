"""Gates, hosts that are down, locks, and the ways back, through ansible-playbook on nodes that are folders."""

import json
import os
import re
import signal

import pytest

from lab.collection import SITE, Ansible
from lab.stand_ins import StandIns
from plugins.module_utils.engine import history
from plugins.module_utils.host import rollout_lock
from plugins.module_utils.host.root import Root

ROLLBACK = "kubenode.provision.rollback"
LOCK = f"/run/{rollout_lock.STORE.name}"


def swappiness(value, **more):
    return {"node_tuning_sysctls": {"vm.swappiness": value}, "nfd_worker_state": "absent", **more}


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
    assert "Batch 2 of 3: b, c. It waits for the 1 node so far to be well, and for kubenode_gate." in said.output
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
def test_rollback_takes_the_last_change_back_once_with_a_plan_and_names_what_stays(fleet):
    def job(number, **files):
        labels = {name: {"labels": {"example.com/rack": value}} for name, value in files.items()}
        secret = {"maxPods": number, "staticPodURLHeader": {"Authorization": [f"marked {number}"]}}
        return {**swappiness(number), "kubelet_config_extra_args": secret, "feature_files": labels}

    def rollback(*options):
        return nodes.ansible.run(ROLLBACK, nodes.inventory(job(99)), *options).succeeded()

    nodes = fleet("a")
    node = nodes["a"]
    drop_in = node.at("/etc/kubenode/kubelet.conf.d/90-kubenode.conf")
    nodes.site(job(50, rack="r1")).succeeded()
    first = drop_in.read_text(), (node.features_dir / "rack").read_text()
    node.write("/proc/sys/kernel/kexec_load_disabled", "0\n")
    second = job(70, rack="r2", more="r2")
    second["node_tuning_sysctls"]["kernel.kexec_load_disabled"] = 1
    nodes.site(second).succeeded()
    planned = rollback("--check").said
    assert ("vm.swappiness: 70 → 50" in planned, nodes.swappiness()) == (True, {"a": 70}), planned
    assert re.search(r"this is not rolled back: kernel.kexec_load_disabled: 0 → 1 ", planned)
    assert "marked" not in rollback("-vvv", "--diff").output
    assert (drop_in.read_text(), (node.features_dir / "rack").read_text()) == first
    assert (nodes.swappiness(), os.listdir(node.features_dir)) == ({"a": 50}, ["rack"])
    again = rollback()
    assert (again.changed, "It has no change on record to roll back." in again.said) == (0, True)


def test_unreachable_hosts_are_named_and_left_out_only_within_max_down(fleet):
    nodes = fleet("abc")
    nodes["a"].write("/unreachable", "")
    checked = nodes.site(swappiness(5), "--check")
    assert ("vm.swappiness: 60 → 5" in checked.output, checked.code != 0) == (True, True)
    assert "\nUnreachable:\n  a: " in checked.output
    ping = {"hosts": "all", "gather_facts": False, "tasks": [{"ping": None, "when": "inventory_hostname == 'a'"}]}
    stopped = nodes.ansible.run([ping, {"import_playbook": SITE}], nodes.inventory(swappiness(5)))
    assert ("set kubenode_max_down to 1" in stopped.output, nodes.swappiness()["b"]) == (True, 60), stopped
    outcome = nodes.site(swappiness(5, kubenode_max_down=1, kubenode_serial=2))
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


@pytest.mark.slow
def test_a_second_run_on_the_same_hosts_is_refused_until_the_first_has_died(fleet):
    nodes = fleet("ab")
    with nodes.ansible.start(SITE, nodes.inventory(swappiness(5, kubenode_soak=600))) as first:
        try:
            assert any("The batch soaks" in line for line in first.stdout)
            for limit in ("all", "b"):
                assert f"process {first.pid}. Run again" in nodes.site(swappiness(7), "--limit", limit).failed().said
            assert nodes.swappiness() == {"a": 5, "b": 60}
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    nodes.site(swappiness(7)).succeeded()
    assert nodes.swappiness() == {"a": 7, "b": 7}


def test_the_lock_of_a_run_on_another_machine_lapses(machine):
    root = Root(str(machine.path))
    first, second = (rollout_lock.Holder(name, name, 1, 600) for name in ("first", "second"))
    assert rollout_lock.take(root, first) is None
    rollout_lock.release(root, second)
    assert rollout_lock.take(root, second).name == "first"
    os.utime(machine.at(LOCK), (0, machine.at(LOCK).stat().st_mtime - 601))
    assert rollout_lock.take(root, second) is None
    assert rollout_lock.take(root, first).name == "second"
