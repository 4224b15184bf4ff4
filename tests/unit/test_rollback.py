"""`rollback` takes back one run and nothing else, through ansible-playbook on nodes that are folders."""

import json
import os
import re
import shlex

import pytest

from lab.collection import ROLLBACK, SITE, THIRD_RELEASE, Ansible, install_commit
from lab.root_folder import KUBESPRAY_CONFIG
from lab.stand_ins import StandIns, run_id_in, swappiness
from plugins.module_utils.engine import history
from plugins.module_utils.host.root import Root

DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(installed, tmp_path):
    return lambda names: StandIns(Ansible(installed, tmp_path), *names)


def offered_command(outcome):
    return shlex.split(re.search(r"(?m)^  (ansible-playbook .*)", outcome.output)[1])


def runs_in_history(node):
    return [entry["run"] for entry in history.load(Root(str(node.path)))]


def test_a_run_that_stops_prints_the_command_that_takes_back_only_what_it_has_changed(fleet):
    nodes = fleet("abc")
    with_worker = {"nfd_worker_state": None, "kubenode_serial": 1}
    first = run_id_in(nodes.site(swappiness(10, **with_worker)).succeeded())
    nodes["b"].write("/lost", "")
    stopped = nodes.site(swappiness(5, **with_worker)).failed()
    assert nodes.swappiness() == {"a": 5, "b": 10, "c": 10}
    assert runs_in_history(nodes["a"]) == [first, run_id_in(stopped)]

    nodes["b"].at("/lost").unlink()
    command = offered_command(stopped)
    assert command[:4] == ["ansible-playbook", "-i", str(nodes.ansible.folder / "inventory.yml"), ROLLBACK]
    assert nodes.rollback({}, *command[4:]).succeeded().changed == 1
    assert nodes.swappiness() == {"a": 10, "b": 10, "c": 10}
    assert all(node.at("/usr/local/bin/kubenode-nfd-worker").exists() for node in nodes.nodes.values())

    again = nodes.rollback().succeeded()
    assert again.changed == 0
    assert f"add -e kubenode_rollback_run={first}" in again.output


def test_that_command_keeps_the_runs_limit_unless_the_run_began_on_more_hosts(fleet):
    def options_after(*limit):
        return offered_command(nodes.site(swappiness(5, kubenode_serial=1), *limit).failed())[4:]

    nodes = fleet("abcd")
    nodes["c"].write("/lost", "")
    nodes["d"].write("/unreachable", "")
    options = options_after("--limit=all:!d")
    assert options[:2] == ["--limit", "all:!d"]
    assert options_after("--limit=c") == options[2:]
    nodes["c"].at("/lost").unlink()
    nodes.rollback({}, *options).succeeded()
    assert set(nodes.swappiness().values()) == {60}


def test_a_node_that_a_later_run_has_changed_is_left_and_named(fleet):
    nodes = fleet("ab")
    first = run_id_in(nodes.site(swappiness(10)).succeeded())
    later = run_id_in(nodes.site(swappiness(20), "--limit=a").succeeded())
    said = nodes.rollback({"kubenode_rollback_run": first}).failed().output
    assert f"Not rolled back:\n  a: The run {later} has changed it since." in said
    assert nodes.swappiness() == {"a": 20, "b": 60}
    nodes["a"].write("/var/lib/kubenode/way-back.json", "{")
    said = nodes.rollback({"kubenode_rollback_run": later}).failed().output
    assert f"a: Its record of the run {later} is missing or damaged." in said
    said = nodes.rollback({"kubenode_rollback_run": "20200101-000000-0000"}).failed().output
    assert f"which has changed none of these hosts. Their newest runs are {first}." in said


def test_a_repair_of_drift_and_changes_that_were_undone_do_not_use_up_the_rollback(fleet):
    nodes = fleet("a")
    node = nodes["a"]
    nodes.site(swappiness(10)).succeeded()
    second = run_id_in(nodes.site(swappiness(20)).succeeded())
    node.write("/proc/sys/vm/swappiness", "33\n")
    assert nodes.site(swappiness(20)).succeeded().changed == 1
    assert "vm.swappiness: 20 → 10" in nodes.rollback({}, "--check").succeeded().output

    node.write("/faults", "systemctl start")
    said = nodes.site(swappiness(30, nfd_worker_state="present")).failed().output
    assert "The change was undone." in said
    assert "To take back" not in said
    node.write("/faults", "")
    stored = json.loads(node.at(history.FILE).read_text())
    node.at(history.FILE).write_text(json.dumps({**stored, "entries": stored["entries"][-1:] * history.MOST_ENTRIES}))
    # The newest run has left nothing, and the one before it is taken back only by its name.
    assert f"add -e kubenode_rollback_run={second}" in nodes.rollback().succeeded().output
    assert nodes.swappiness() == {"a": 20}
    nodes.rollback({"kubenode_rollback_run": second}).succeeded()
    assert nodes.swappiness() == {"a": 10}


def test_a_failed_gate_brings_back_no_value_that_kubespray_has_moved_since(fleet):
    nodes = fleet("a")
    node = nodes["a"]
    node.lay_out_as_kubespray(maxPods=110)
    nodes.site(swappiness(60, kubelet_max_pods=150, kubelet_max_parallel_image_pulls=2)).succeeded()
    node.write(KUBESPRAY_CONFIG, "kind: KubeletConfiguration\nmaxPods: 250\n")
    node.write(DROP_IN, node.at(DROP_IN).read_text().replace("maxPods: 150\n", ""))
    gate = nodes.gate("kubenode_gate_phase == 'after'")
    changed = swappiness(5, kubelet_max_pods=250, kubelet_max_parallel_image_pulls=3, kubenode_gate=gate)
    assert "Rolled back: a" in nodes.site(changed).failed().output
    assert nodes.swappiness() == {"a": 60}
    assert "maxPods" not in node.at(DROP_IN).read_text()
    assert "maxParallelImagePulls: 2" in node.at(DROP_IN).read_text()


def test_the_first_change_is_rolled_back_on_a_node_where_only_a_module_has_run(fleet):
    nodes = fleet("a")
    task = {"kubenode.provision.feature_file": {"name": "gpu", "labels": {"example.com/gpu": "1"}}}
    playbook = [{"hosts": "all", "gather_facts": False, "tasks": [task]}, {"import_playbook": SITE}]
    variables = swappiness(5, kubenode_gate=nodes.gate("kubenode_gate_phase == 'after'"))
    assert "Rolled back: a" in nodes.ansible.run(playbook, nodes.inventory(variables)).failed().output
    assert nodes.swappiness() == {"a": 60}
    assert os.listdir(nodes["a"].features_dir) == ["gpu"]


def test_it_shows_its_plan_names_what_stays_and_hides_the_earlier_secrets(fleet):
    def job(number, **files):
        labels = {name: {"labels": {"example.com/rack": value}} for name, value in files.items()}
        secret = {"maxPods": number, "staticPodURLHeader": {"Authorization": [f"marked {number}"]}}
        return {**swappiness(number), "kubelet_config_extra_args": secret, "feature_files": labels}

    nodes = fleet("a")
    node = nodes["a"]
    nodes.site(job(50, rack="r1")).succeeded()
    first = node.at(DROP_IN).read_text(), (node.features_dir / "rack").read_text()
    node.write("/proc/sys/kernel/kexec_load_disabled", "0\n")
    second = job(70, rack="r2", more="r2")
    second["node_tuning_sysctls"]["kernel.kexec_load_disabled"] = 1
    nodes.site(second).succeeded()
    planned = nodes.rollback(job(99), "--check").succeeded().said
    assert "vm.swappiness: 70 → 50" in planned
    assert "this is not rolled back: kernel.kexec_load_disabled: 0 → 1 " in planned
    assert nodes.swappiness() == {"a": 70}
    assert "marked" not in nodes.rollback(job(99), "-vvv", "--diff").succeeded().output
    assert (node.at(DROP_IN).read_text(), (node.features_dir / "rack").read_text()) == first
    assert nodes.swappiness() == {"a": 50}
    assert os.listdir(node.features_dir) == ["rack"]


def test_a_refusal_says_that_it_is_about_an_earlier_value_and_skipping_that_role_takes_the_rest_back(fleet):
    nodes = fleet("a")
    key = nodes["a"].write("/proc/sys/net/core/somaxconn", "4096\n")
    first = {"node_tuning_sysctls": {"net.core.somaxconn": 8192}, "kubelet_max_parallel_image_pulls": 2}
    nodes.site({**swappiness(10), **first}).succeeded()
    run_id = run_id_in(nodes.site(swappiness(10, kubelet_max_parallel_image_pulls=3)).succeeded())
    key.unlink()
    said = nodes.rollback().failed().said
    assert f"This is about what the node had before the run {run_id}, and not about the inventory." in said
    assert "name it in --skip-tags. That run has altered: node_tuning, kubelet." in said
    said = nodes.rollback({}, "--skip-tags=node_tuning").succeeded().said
    assert f"The tags leave out what the run {run_id} has altered in node_tuning." in said
    assert "maxParallelImagePulls: 2" in nodes["a"].at(DROP_IN).read_text()


def test_swap_of_others_that_comes_back_is_not_listed_as_staying(fleet):
    nodes = fleet("a")
    nodes["a"].set_kubelet_config(failSwapOn=False)
    nodes["a"].write("/swap.img", "")
    nodes["a"].write("/etc/fstab", "/swap.img none swap sw 0 0\n")
    assert "swap at boot" in nodes.site({"swap_others": "disable", "nfd_worker_state": "absent"}).succeeded().output
    said = nodes.rollback().succeeded().said
    assert "swap at boot, from swap.img.swap: off → on (reverted)" in said
    assert "not rolled back" not in said


def test_what_the_last_release_has_left_is_rolled_back_and_its_approved_plan_is_taken(fleet, tmp_path):
    nodes = fleet("ab")
    ours, released = nodes.ansible.collections, install_commit(tmp_path / "released", THIRD_RELEASE)
    with_worker = {"nfd_worker_state": None, "kubelet_max_parallel_image_pulls": 2}
    nodes.ansible.collections = released
    nodes.site(swappiness(10, **with_worker), "--limit=a").succeeded()
    nodes.site(swappiness(20, **with_worker)).succeeded()
    nodes.site(swappiness(30, **with_worker, kubenode_plan_file="plan.json"), "--check").succeeded()
    nodes.ansible.collections = ours
    approved = swappiness(30, **with_worker, kubenode_approved_plan="plan.json")
    assert "was approved for at most 1" in nodes.site({**approved, "kubenode_serial": 2}).failed().output
    nodes.site(approved).succeeded()
    assert nodes.swappiness() == {"a": 30, "b": 30}
    nodes.rollback().succeeded()
    nodes.rollback({"kubenode_rollback_run": "0.3.0"}).succeeded()
    assert nodes.swappiness() == {"a": 10, "b": 60}
    assert [node.at(DROP_IN).exists() for node in nodes.nodes.values()] == [True, False]
