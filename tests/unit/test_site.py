"""Whole playbooks, through ansible-playbook, on nodes that are folders."""

import contextlib
import glob
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from lab.collection import SITE, Ansible
from lab.example_part import VARIABLES, with_example_part
from lab.main_job import MAIN_JOB
from lab.stand_ins import StandIns
from lab.support import wait_for
from plugins.module_utils.engine import history
from plugins.module_utils.host import lock
from plugins.module_utils.host.root import Root
from plugins.plugin_utils.inputs.request import ROLES

DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
PROGRAM = "/usr/local/bin/kubenode-nfd-worker"
RACK = {"feature_files": {"rack": {"labels": {"example.com/rack": "r12"}}}}
PULLS = {"kubelet_max_parallel_image_pulls": 5}
NO_WORKER = {"nfd_worker_state": "absent"}
# A file of each role that needs neither containerd nor a cluster.
PLACES = {
    "kubelet": DROP_IN,
    "swap": "/etc/sysctl.d/zz-kubenode-swap.conf",
    "node_tuning": "/etc/sysctl.d/zz-kubenode-tuning.conf",
    "nfd_worker": PROGRAM,
    "feature_files": "/etc/kubernetes/node-feature-discovery/features.d/rack",
}
# Each of these runs a playbook several times.
slow = pytest.mark.slow


@pytest.fixture
def fleet(installed, tmp_path):
    return lambda *names: StandIns(Ansible(installed, tmp_path), *names)


def recap(outcome, column):
    rows = re.findall(rf"(?m)^(\S+) +: ok=.* {column}=(\d+)", outcome.output)
    return {host: int(count) for host, count in rows if count != "0"}


def installed_parts(node):
    return {role for role, path in PLACES.items() if node.at(path).exists()}


def hooks(nodes, fails_on=""):
    """Write both hooks, and return the variables that name them.

    Each hook logs its name. Every node gets a GPU, since there a new unit drop-in calls for the hooks.
    """
    variables = {}
    for name in ("before", "after"):
        line = f"echo {{{{ inventory_hostname }}}} {name}-hook >> {nodes.log}"
        task = {
            "shell": line,
            "delegate_to": "localhost",
            "failed_when": f"'{name}-' ~ inventory_hostname == '{fails_on}'",
        }
        path = nodes.ansible.folder / f"{name}.yml"
        path.write_text(json.dumps([{**task, "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"}}]))
        variables[f"kubelet_{name}_restart"] = str(path)
    for node in nodes.nodes.values():
        node.write("/dev/nvidiactl", "")
    return variables


KUBESPRAY = {
    "kube_control_plane": {"hosts": {"a": None}},
    "kube_node": {"hosts": {"b": None}},
    "etcd": {"hosts": {"c": None}},
}
PLAIN = {"all": {"hosts": dict.fromkeys("abc")}}


@pytest.mark.parametrize(
    ("inventory", "options", "chosen"),
    [
        pytest.param(PLAIN, [], "abc", id="all hosts"),
        pytest.param(KUBESPRAY, [], "ab", id="Kubespray's node groups"),
        pytest.param(KUBESPRAY, ["--limit", "b,c"], "b", id="within a limit"),
        pytest.param(KUBESPRAY, ["-e", "kubenode_hosts=all:!kube_node"], "ac", id="a pattern on the command line"),
        pytest.param(
            {"all": {**PLAIN["all"], "vars": {"kubenode_hosts": ["b", "c"]}}}, [], "bc", id="a list in the inventory"
        ),
    ],
)
def test_site_chooses_its_nodes(installed, tmp_path, inventory, options, chosen):
    """With a tag that is not ours, it connects to none of them."""
    outcome = Ansible(installed, tmp_path).run(SITE, json.dumps(inventory), "--tags", "feature_file", *options)
    assert (outcome.code, "".join(recap(outcome, "skipped"))) == (0, chosen), outcome
    assert "site has no tag feature_file. Did you mean feature_files?" in outcome.said


@pytest.mark.parametrize("playbook", [SITE, "kubenode.provision.audit"])
def test_a_pattern_that_matches_no_host_fails(installed, tmp_path, playbook):
    said = Ansible(installed, tmp_path).run(playbook, json.dumps(KUBESPRAY), "-e", "kubenode_hosts=kube_nodes").failed()
    assert "kubenode_hosts is 'kube_nodes' for a, which matches no host" in said.output


def test_check_mode_shows_a_short_plan_with_values_and_labels_and_changes_nothing(fleet):
    nodes = fleet("a")
    variables = {**MAIN_JOB, "swap_size": "8M", "swap_sise": "1G", "kubenode_plan_file": "review/plan.md"}
    variables["swap_encrypt"] = False
    variables["kubelet_config_extra_args"] = {
        "maxPods": "{{ n }}",
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    }
    outcome = nodes.site(variables, "--check", "-e", "n=200")
    assert (outcome.code, outcome.changed, nodes.events("")) == (0, 1, ["a"]), outcome
    assert len(outcome.output.splitlines()) <= 60
    written = (nodes.ansible.folder / "review/plan.md").read_text()
    for words in ("1 → 5", "unset → 200", "none → 8M", "memory-swap.behavior=LimitedSwap", "Did you mean swap_size?"):
        assert words in outcome.said
        assert words in written
    assert "- `example.com/rack=r12`" in written
    assert installed_parts(nodes["a"]) == set()


@pytest.mark.portable
def test_a_run_changes_a_node_a_second_is_one_module_run_and_removal_leaves_nothing(fleet):
    nodes = fleet("a")
    before = sorted(nodes["a"].at("/etc").rglob("*"))
    # An empty key must not pass the check and fail later.
    variables = {**PULLS, **RACK, "nfd_worker_config": None, "nfd_worker_rules": None}
    variables["kubelet_config_extra_args"] = {"staticPodURLHeader": {"Authorization": ["hunter2"]}}
    outcome = nodes.site(variables, "--diff", "-vvv")
    assert (outcome.code, outcome.changed, nodes.events("module")) == (0, 1, ["a", "a"]), outcome
    assert yaml.safe_load(nodes["a"].at(DROP_IN).read_text())["staticPodURLHeader"] == {"Authorization": ["hunter2"]}
    (entry,) = history.load(Root(str(nodes["a"].path)))
    assert {"what": "kubelet maxParallelImagePulls", "before": "1", "after": "5", "why": ""} in entry["changes"]
    assert "hunter2" not in outcome.output + str(entry)

    outcome = nodes.site(variables)
    assert (outcome.changed, "Nothing to change." in outcome.output, len(nodes.events("module"))) == (0, True, 3)
    assert (
        nodes.site({"kubelet_state": "absent", "feature_files": None, "feature_files_purge": True, **NO_WORKER}).code
        == 0
    )
    left = [path for path in nodes["a"].at("/etc").rglob("*") if path not in before and "systemd" not in path.parts]
    assert (left, installed_parts(nodes["a"]), nodes["a"].at("/var/lib/kubenode").exists()) == ([], set(), False)


@pytest.mark.portable
def test_a_bad_value_on_one_host_stops_all_before_any_change(fleet):
    nodes = fleet("a", "b")
    outcome = nodes.site({**RACK, "b": {"swap_size": "4X", "kubelet_state": "gone", "swap_sise": 1}})
    assert (outcome.code, recap(outcome, "failed"), installed_parts(nodes["a"])) == (2, {"b": 1}, set())
    for words in ("b: kubelet_state is 'gone'", "swap_size is '4X'", "Did you mean swap_size?", "Nothing was changed."):
        assert words in outcome.said


@slow
@pytest.mark.parametrize("role", PLACES)
def test_a_tag_changes_its_role_alone_and_skipping_it_all_the_others(fleet, role):
    nodes = fleet("only", "skipped")
    for node in nodes.nodes.values():
        node.write("/proc/sys/vm/swappiness", "60")
        node.write("/proc/sys/net/core/somaxconn", "4096")
    variables = {**PULLS, **RACK, "swap_swappiness": 10, "node_tuning_sysctls": {"net.core.somaxconn": 8192}}
    assert nodes.site(variables, "--limit", "only", "--tags", role).code == 0
    assert nodes.site(variables, "--limit", "skipped", "--skip-tags", role).code == 0
    assert installed_parts(nodes["only"]) == {role}
    assert installed_parts(nodes["skipped"]) == set(PLACES) - {role}


@slow
def test_the_tags_are_listed_and_a_tag_on_the_import_still_runs_everything(fleet):
    nodes = fleet("a")
    assert f"TASK TAGS: [{', '.join(sorted(['always', *ROLES]))}]" in nodes.site({}, "--list-tags").output
    playbook = [{"import_playbook": SITE, "tags": ["nodes"]}]
    assert nodes.ansible.run(playbook, nodes.inventory({**PULLS, **RACK, **NO_WORKER}), "--tags", "nodes").code == 0
    assert installed_parts(nodes["a"]) == {"kubelet", "feature_files"}


@slow
@pytest.mark.parametrize(("pattern", "pruned"), [("two", ["b"]), ("two:&one", [])], ids=["another group", "no host"])
def test_the_choice_of_hosts_does_not_leak_from_one_import_to_the_next(fleet, pattern, pruned):
    nodes = fleet("a", "b")
    playbook = [
        {"import_playbook": SITE, "vars": {"kubenode_hosts": "two"}},
        {"import_playbook": SITE, "vars": {"kubenode_hosts": "one"}},
        {"import_playbook": "kubenode.provision.prune", "vars": {"kubenode_hosts": pattern}},
    ]
    assert nodes.ansible.run(playbook, nodes.inventory({}, one=["a"], two=["b"])).code == (0 if pruned else 2)
    wants = "/etc/systemd/system/multi-user.target.wants/kubenode-nfd-worker.service"
    assert [name for name in "ab" if not nodes[name].at(wants).is_symlink()] == pruned


@slow
@pytest.mark.parametrize("fault", ["faults", "lost"])
def test_only_the_host_that_failed_is_counted_and_nothing_runs_after_its_batch(fleet, fault):
    nodes = fleet("a", "b", "c", "d", "cp1", "cp2")
    nodes["cp2"].write("/etc/kubernetes/manifests/etcd.yaml", "")
    nodes["b"].write(f"/{fault}", "systemctl start")
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"msg": "A later play ran."}}]}
    inventory = nodes.inventory({"kubenode_serial": [1, 2]}, kube_control_plane=["cp1"], kube_node=[*"abcd", "cp2"])
    outcome = nodes.ansible.run([{"import_playbook": SITE}, later], inventory)
    assert (outcome.code, recap(outcome, "failed"), recap(outcome, "rescued")) == (2, {"b": 1}, {}), outcome
    assert [name for name in nodes.events("systemctl start --no-block") if name != "b"] == ["a", "cp1", "cp2", "c"]
    for words in ("Changed: a, cp1, cp2, c", "FAILED: b", "because the rollout stopped: d"):
        assert words in outcome.output
    assert ("A later play ran." in outcome.output, installed_parts(nodes["b"])) == (False, set())


@slow
def test_a_lone_node_that_fails_ends_the_playbook_too(fleet):
    nodes = fleet("a")
    nodes["a"].write("/faults", "systemctl start")
    later = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {"msg": "A later play ran."}}]}
    outcome = nodes.ansible.run([{"import_playbook": SITE}, later], nodes.inventory({}))
    assert (outcome.code, recap(outcome, "failed"), "A later play ran." in outcome.output) == (2, {"a": 1}, False)


@slow
def test_a_config_that_drops_labels_is_announced_first_and_goes_in_batches(fleet):
    nodes = fleet("a", "b")
    assert nodes.site({}).code == 0
    published = {
        "feature.node.kubernetes.io/kernel-version.major": {"value": "6", "origin": "kernel.version", "own": True}
    }
    for node in nodes.nodes.values():
        node.write("/var/lib/kubenode/worker.json", json.dumps({"node_uid": "1", "labels": published, "left_out": {}}))
    outcome = nodes.site({"nfd_worker_config": {"core": {"labelSources": ["cpu"]}}})
    before, *batches = outcome.said.split("PLAY [Change a batch")
    assert "All 2 nodes: The Node loses labels that pods or operators may select: feature.node" in before
    assert [re.findall(r"changed: \[(\w+)\]", batch) for batch in batches[:2]] == [["a"], ["b"]]


@slow
def test_a_controller_with_another_pyyaml_leaves_the_worker_alone(fleet, tmp_path, monkeypatch):
    nodes = fleet("a")
    assert nodes.site({}).changed == 1
    other = shutil.copytree(Path(yaml.__file__).parent, tmp_path / "other/yaml")
    (other / "error.py").write_text((other / "error.py").read_text() + "# Another release.\n")
    monkeypatch.setenv("PYTHONPATH", str(other.parent))
    outcome = nodes.site({})
    assert (outcome.code, outcome.changed) == (0, 0), outcome
    program = nodes["a"].at(PROGRAM)
    program.write_bytes(program.read_bytes().replace(b"class YAMLError", b"class YAMLErrox"))
    assert "worker: damaged → revision" in nodes.site({}).output
    assert b"# Another release." in program.read_bytes()


@slow
@pytest.mark.parametrize("role", [None, "kubelet", "swap"], ids=["site", "the role kubelet", "the role swap"])
def test_hooks_run_for_a_reload_near_gpus_and_a_rerun_finishes_them(fleet, role):
    nodes = fleet("a")
    common = {**hooks(nodes), **NO_WORKER}
    playbook = [{"hosts": "all", "gather_facts": False, "roles": [f"kubenode.provision.{role}"]}] if role else SITE

    def run(variables, *options):
        code = nodes.ansible.run(playbook, nodes.inventory({**common, **variables}), *options).code
        steps = re.findall(r"\w+-hook|daemon-reload", nodes.log.read_text())
        nodes.log.write_text("")
        return code, steps

    change = {**PULLS, "swap_protect_system": True}
    nodes["a"].write("/faults", "systemd-run\ndaemon-reload")
    assert run(change)[1][:2] == ["before-hook", "daemon-reload"]
    # The reload failed in the undo too. This stands in for the recovery unit.
    for unit in nodes["a"].at("/etc/systemd/system").glob("kubenode-undo-*"):
        unit.unlink()
    nodes["a"].write("/faults", "")
    nodes["a"].start_kubelet()
    assert run({}, "--check") == (0, [])
    assert [run({}), run({})] == [(0, ["after-hook"]), (0, [])]
    nodes["a"].stop_kubelet()
    code, steps = run(change, *([] if role else ["--tags", "kubelet"]))
    assert (code, steps) == (0, ["before-hook", "daemon-reload", "after-hook"])


@slow
def test_a_hook_in_site_sees_the_defaults_of_the_role_kubelet(fleet):
    nodes = fleet("a")
    variables = {**hooks(nodes), **NO_WORKER, **PULLS}
    Path(variables["kubelet_before_restart"]).write_text("- debug: {msg: 'Waiting {{ kubelet_verify_timeout }} s.'}")
    assert "Waiting 120 s." in nodes.site(variables).output


@slow
def test_a_drain_that_fails_on_one_node_lets_the_rest_of_its_batch_finish(fleet):
    nodes = fleet("a", "b", "c")
    outcome = nodes.site({**hooks(nodes, fails_on="before-a"), **NO_WORKER, **PULLS, "kubenode_serial": 2})
    assert (outcome.code, recap(outcome, "failed"), nodes.events("after-hook")) == (2, {"a": 1}, ["b"]), outcome
    assert "FAILED or lost in kubelet_before_restart, and not changed: a" in outcome.output
    assert [name for name in "abc" if installed_parts(nodes[name])] == ["b"]


@slow
@pytest.mark.parametrize(
    ("hook", "changed"), [("kubelet_before_restart", []), ("kubelet_after_restart", ["a"])], ids=["before", "after"]
)
def test_a_handler_that_fails_fails_its_hook(fleet, hook, changed):
    nodes = fleet("a", "b")
    variables = {**hooks(nodes), **NO_WORKER, **PULLS}
    role = nodes.role_that_notifies({"fail": None})
    Path(variables[hook]).write_text(json.dumps([{"include_role": {"name": role}}]))
    outcome = nodes.site(variables).failed()
    assert re.search(rf"(?m)^FAILED .*{hook}.*: a$", outcome.output), outcome
    assert [name for name in "ab" if installed_parts(nodes[name])] == changed


@slow
def test_a_node_that_is_lost_in_a_hook_stops_the_rollout(fleet):
    nodes = fleet("a", "b", "c")
    variables = {**hooks(nodes), **NO_WORKER, **PULLS, "kubenode_serial": 2, "kubelet_after_restart": None}
    Path(variables["kubelet_before_restart"]).write_text("- {ping: , when: inventory_hostname == 'a'}")
    nodes["a"].write("/lost", "")
    outcome = nodes.site(variables)
    assert recap(outcome.failed(), "failed") == {"a": 1}
    assert "FAILED or lost in kubelet_before_restart, and not changed: a" in outcome.output
    assert [name for name in "abc" if installed_parts(nodes[name])] == ["b"]


@pytest.mark.portable
def test_the_roles_hand_every_kind_of_value_to_their_modules(fleet):
    nodes = fleet("a")
    nodes["a"].write("/proc/sys/vm/swappiness", "60")
    (nodes.ansible.folder / "vars.yml").write_text("""
kubelet_max_parallel_image_pulls: 5
kubelet_fail_swap_on: false
kubelet_swap_behavior:
kubelet_config_extra_args: {maxPods: "{{ n }}", providerID: !unsafe "{{ 7 * 7 }}"}
swap_swappiness: 0
feature_files: {rack: {labels: {day: 2030-01-31}}}
nfd_worker_config:
swap_sise: 1G
""")
    playbook = [{"hosts": "all", "gather_facts": False, "roles": [f"kubenode.provision.{role}" for role in ROLES]}]
    outcome = nodes.ansible.run(playbook, nodes.inventory({}), "-e", "@vars.yml", "-e", "n=200")
    assert (outcome.code, outcome.changed, installed_parts(nodes["a"])) == (
        0,
        4,
        set(PLACES) - {"node_tuning"},
    ), outcome
    assert "Did you mean swap_size?" in outcome.said.partition("Tune the node")[0]
    assert nodes["a"].at(DROP_IN).read_text().splitlines()[3:] == [
        "failSwapOn: false",
        "maxParallelImagePulls: 5",
        "maxPods: 200",
        'providerID: "{{ 7 * 7 }}"',
        "serializeImagePulls: false",
    ]
    assert "day=2030-01-31" in (nodes["a"].features_dir / "rack").read_text()


@slow
def test_a_change_that_nodes_share_is_shown_once(fleet):
    nodes = fleet(*(f"node-{number}" for number in range(4)))
    own = {name: {"rack": f"r{number % 2}"} for number, name in enumerate(nodes.nodes)}
    outcome = nodes.site({**PULLS, **own, "feature_files": {"rack": {"labels": {"example.com/rack": "{{ rack }}"}}}})
    assert (outcome.code, outcome.changed, outcome.output.count("maxParallelImagePulls: 1 → 5")) == (0, 4, 1)
    assert outcome.output.count("label file rack: absent → example.com/rack=r1") == 1


@slow
def test_the_part_that_the_architecture_page_adds_is_vetted_proven_and_undone_without_asking(installed, tmp_path):
    nodes = StandIns(Ansible(with_example_part(installed, tmp_path / "collections"), tmp_path), "a")
    threads = nodes["a"].write("/proc/sys/kernel/threads-max", "11000\n")
    drop_in = nodes["a"].at("/etc/kubenode/kubelet.conf.d/80-kubenode-pod_limits.conf")
    boot_file = nodes["a"].at("/etc/sysctl.d/zz-kubenode-pod_limits.conf")

    def has():
        return threads.read_text(), drop_in.exists(), boot_file.exists()

    rival = {"kubelet_config_extra_args": {"podPidsLimit": 9}}
    output = nodes.site({**VARIABLES, **rival, "pod_limits_node_processes": 20}).failed().output
    assert "kernel.threads-max is 20, which would starve" in output
    assert "give the kubelet's podPidsLimit different values" in output

    nodes["a"].write("/faults", "systemctl start")
    assert "The change was undone." in nodes.site(VARIABLES).failed().output
    assert has() == ("11000\n", False, False)

    outcome = nodes.site({**VARIABLES, "pod_limits_proceses": 1}, "--tags", "pod_limits").succeeded()
    assert has() == ("100000\n", True, True)
    for words in (
        "kubelet podPidsLimit: unset → 4096",
        "Checked: a new connection",
        "Did you mean pod_limits_processes?",
    ):
        assert words in outcome.said

    playbook = [{"hosts": "all", "gather_facts": False, "roles": ["kubenode.provision.pod_limits"]}]
    assert nodes.ansible.run(playbook, nodes.inventory({})).succeeded().changed == 1
    assert has() == ("11000\n", False, False)


def test_an_undo_restarts_a_service_even_if_systemd_cannot_be_asked_about_it(fleet):
    nodes = fleet("a")
    nodes.site({}).succeeded()
    nodes["a"].write("/proc/7/environ", "")
    nodes["a"].write("/faults", "NeedDaemonReload")
    nodes.log.write_text("")
    assert "a planted fault" in nodes.site({}).failed().output
    assert nodes.events("systemctl start --no-block") == ["a"]


def test_a_plan_waits_for_a_change_that_is_under_way_and_does_not_take_it_for_cut_short(fleet):
    nodes = fleet("a")
    unit = nodes["a"].write("/etc/systemd/system/kubenode-undo-1.service", "")
    with ThreadPoolExecutor() as pool, lock.changing(Root(str(nodes["a"].path))):
        run = pool.submit(nodes.site, NO_WORKER, "--check")
        wait_for("the plan to come to the lock", lambda: run.done() or is_open_twice(nodes["a"].at(lock.LOCK)))
        unit.unlink()
    assert "Nothing to change." in run.result().succeeded().output


def is_open_twice(path):
    count = 0
    for descriptor in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            count += Path(descriptor).readlink() == path
    return count > 1


def test_an_error_that_nobody_foresaw_says_what_and_where(fleet):
    nodes = fleet("a")
    nodes["a"].write("/proc/meminfo", "MemTotal:\n")
    output = nodes.site({"kubelet_reservation": "auto"}, "--check").failed().output
    assert re.search(r"a: An unexpected error occurred: IndexError: .* at proc.py:\d+.*\nNothing was changed", output)


@slow
def test_a_role_in_a_hook_does_not_disturb_the_rollout_around_it(fleet):
    nodes = fleet("a")
    variables = {**hooks(nodes), **NO_WORKER, **PULLS}
    role = {"include_role": {"name": "kubenode.provision.feature_files"}, "vars": RACK}
    Path(variables["kubelet_before_restart"]).write_text(json.dumps([role]))
    assert "Changed: a" in nodes.site(variables).succeeded().output
    assert installed_parts(nodes["a"]) == {"kubelet", "feature_files"}
    assert nodes.events("after-hook") == ["a"]


@pytest.mark.portable
def test_the_parameters_of_a_role_reach_its_change_between_the_hooks(fleet):
    nodes = fleet("a")
    role = {"role": "kubenode.provision.swap", "swap_protect_system": True, "tags": ["mine"]}
    playbook = [{"hosts": "all", "gather_facts": False, "roles": [role]}]
    outcome = nodes.ansible.run(playbook, nodes.inventory(hooks(nodes)), "--tags", "mine").succeeded()
    assert re.findall(r"\w+-hook|daemon-reload", nodes.log.read_text()) == [
        "before-hook",
        "daemon-reload",
        "after-hook",
    ]
    assert "system.slice: unset → MemorySwapMax=0" in outcome.output


def test_clones_of_one_image_are_two_machines(fleet):
    nodes = fleet("a", "b")
    for node in nodes.nodes.values():
        node.write("/etc/machine-id", "of the image")
    nodes.site({**RACK, **NO_WORKER}, "--check").succeeded()


@pytest.mark.parametrize(("first", "second"), ["ab", "ba"])
def test_two_names_for_one_machine_are_refused_whichever_answers_first(fleet, first, second):
    nodes = fleet("a", "b")
    machine = nodes["a"]
    slowly = machine.write("/slow-ssh", f"#!/bin/sh\nsleep 3\nexec {machine.path}/ssh\n")
    slowly.chmod(0o755)
    ways = {first: {"ansible_ssh_executable": str(machine.at("/ssh"))}, second: {"ansible_ssh_executable": str(slowly)}}
    assert "It is the same machine as" in nodes.site({**RACK, **NO_WORKER, **ways}).failed().output
    assert installed_parts(machine) == set()


@pytest.mark.portable
def test_whatever_ansibles_settings_the_plan_is_shown_and_the_rollout_completes(fleet, tmp_path):
    settings = "strategy = free\ndisplay_ok_hosts = false\ndisplay_skipped_hosts = false\nany_errors_fatal = true"
    (tmp_path / "ansible.cfg").write_text(f"[defaults]\n{settings}\n")
    nodes = fleet("a", "b", "c")
    given = {"node_tuning_sysctls": {"vm.swappiness": 5}, "kubenode_serial": 1, "swap_sise": "1G", **NO_WORKER}
    for node in nodes.nodes.values():
        node.write("/proc/sys/vm/swappiness", "60\n")
    planned = nodes.site(given, "--check").succeeded().output
    assert ("vm.swappiness: 60 → 5" in planned, "swap_sise" in planned) == (True, True), planned
    nodes.site(given).succeeded()
    assert [installed_parts(node) for node in nodes.nodes.values()] == [{"node_tuning"}] * 3


def test_a_run_with_none_of_our_variables_reverts_nothing(fleet):
    nodes = fleet("a", "b")
    nodes.site({"a": {"kubelet_max_pods": 90, "node_tuning_sysctls__pool": {"vm.swappiness": 5}}}).succeeded()
    said = nodes.site({"kubenode_serial": 2, "kubelet_verify_pod": False}).failed().said
    assert "would revert settings on a: " in said
    assert "kubelet maxPods: 90 → unset (reverted)" in said
    assert "vm.swappiness: 5 → 60 (reverted)" in said
    assert "node_tuning_state" in said.partition("set kubelet_state: absent, or the same for ")[2]
    assert nodes["a"].at(DROP_IN).exists()
    assert "maxPods: 90 → unset (reverted)" in nodes.site({"kubelet_state": "absent"}).succeeded().said
    assert not nodes["a"].at(DROP_IN).exists()
