"""Bad input, failed and interrupted changes, and each order of roles, on the oldest system that the lab has."""

import contextlib
import os
import re

import pytest
import yaml

from lab.admin import Watch
from lab.cluster import inventory
from lab.collection import AS_ROOT, kill_controller
from lab.main_job import MAIN_JOB, NO_POD, STOPS_THE_KUBELET
from lab.node import FEATURES_DIR
from lab.parts import state_of
from lab.support import wait_for
from lab.systems import Need
from plugins.module_utils.kubelet.config import EVICTION_DEFAULTS

pytestmark = pytest.mark.lab(system="debian12", ansible="2.16")
after_the_main_job = pytest.mark.lab(after="the main job")
DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"
WORKER = "kubenode-nfd-worker"
NFD = "feature.node.kubernetes.io"
BEHAVIOR = f"{NFD}/memory-swap.behavior"
ABSENT = {"kubelet_state": "absent", "swap_state": "absent"}


def kubelet_pid(node):
    return int(node.run("systemctl show --value --property=MainPID kubelet"))


def assert_healthy(lab, node):
    node.wait_for_kubelet()
    assert lab.admin.is_schedulable(node.name)


@pytest.fixture
def pristine(node):
    return node.files(), node.configz(), kubelet_pid(node)


def test_check_mode_shows_the_change_and_makes_none(play, node, pristine):
    outcome = play(MAIN_JOB, "--check", "--diff")
    assert (outcome.code, outcome.changed) == (0, 1)
    for line in ("+maxParallelImagePulls: 5", "+What=/var/lib/kubenode/swapfile.512M", "+example.com/rack=r12"):
        assert line in outcome.output.splitlines()
    assert (node.files(), kubelet_pid(node)) == (pristine[0], pristine[2])


@pytest.mark.shares_a_node
@pytest.mark.ci_sample(1)
@pytest.mark.parametrize(
    ("bad", "words"),
    [
        pytest.param(
            {"kubelet_swap_behavior": "UnlimitedSwap"}, ["'UnlimitedSwap'", "Use LimitedSwap"], id="behaviour"
        ),
        pytest.param(
            {"kubelet_max_parallel_image_pulls": 0},
            ["pulls is 0", "Set it to 1"],
            id="pulls",
        ),
        pytest.param(
            {"feature_files": {"a": {"labels": {"b": "x" * 64}}}},
            ["x" * 64, "Shorten it to 63"],
            id="label",
        ),
    ],
)
def test_a_bad_value_on_one_host_stops_every_host_before_any_change(ansible, node, pristine, bad, words):
    hosts = {"good": node.host_variables(), "faulty": {**node.host_variables(), **bad}}
    outcome = ansible.run("kubenode.provision.site", yaml.safe_dump({"all": {"hosts": hosts, "vars": MAIN_JOB}}))
    assert outcome.code == 2
    for expected in ("faulty: ", *words, "Nothing was changed."):
        assert expected in outcome.output
    assert (node.files(), kubelet_pid(node)) == (pristine[0], pristine[2])


def test_the_role_swap_may_come_before_the_role_kubelet_unless_the_kubelet_is_to_refuse_swap(play, lab, node):
    outcome = play({**MAIN_JOB, "kubelet_fail_swap_on": True}, roles=["kubelet", "swap"]).failed()
    assert "while failSwapOn is true, so the kubelet would not start" in outcome.output
    assert node.run("swapon --show") == ""
    play({**NO_POD, "kubelet_state": "absent"}, roles=["kubelet"]).succeeded()
    play({**MAIN_JOB, **NO_POD}, roles=["swap", "kubelet"]).succeeded()
    assert lab.swap_limit_of_a_new_pod(node) > 0


def test_a_first_change_that_stops_the_kubelet_is_undone_swap_included(play, lab, node, pristine):
    outcome = play({**MAIN_JOB, "kubelet_config_extra_args": STOPS_THE_KUBELET, **NO_POD})
    assert outcome.code == 2
    assert "no-such-option" in outcome.output
    assert "The change was undone" in outcome.output
    assert_healthy(lab, node)
    assert (node.files(), node.configz()) == pristine[:2]


def test_a_setting_that_the_kubelet_has_already_needs_no_restart(play, node):
    pid = kubelet_pid(node)
    outcome = play({"kubelet_max_parallel_image_pulls": 1, "kubelet_fail_swap_on": True}, roles=["kubelet"])
    assert (outcome.code, outcome.changed, kubelet_pid(node)) == (0, 1, pid)
    assert yaml.safe_load(node.run(f"cat {DROP_IN}"))["maxParallelImagePulls"] == 1


@after_the_main_job
def test_the_kubelet_may_not_stop_tolerating_swap_that_is_on(play, node):
    before = node.files(), kubelet_pid(node)
    outcome = play({**MAIN_JOB, "kubelet_fail_swap_on": True}, roles=["kubelet", "swap"]).failed()
    assert "while failSwapOn is true, so the kubelet would not start" in outcome.output
    assert (node.files(), kubelet_pid(node)) == before


@after_the_main_job
def test_a_kubelet_that_is_absent_before_the_swap_is_tolerates_it_until_it_has_gone(play, lab, node):
    play({**ABSENT, **NO_POD}, roles=["kubelet"]).succeeded()
    assert node.configz()["failSwapOn"] is False
    play({**ABSENT, **NO_POD}, roles=["swap"]).succeeded()
    assert node.run("swapon --show") == ""
    assert node.configz()["failSwapOn"] is True
    assert_healthy(lab, node)


@after_the_main_job
def test_a_failed_change_moves_no_label_and_shows_no_secret(play, lab, node):
    extra = {**STOPS_THE_KUBELET, "staticPodURLHeader": {"Authorization": ["hunter2"]}}
    before = node.run(f"cat {DROP_IN}")
    with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name)) as watch:
        variables = {**MAIN_JOB, **NO_POD, "kubelet_swap_behavior": "NoSwap", "kubelet_config_extra_args": extra}
        outcome = play(variables, "--diff", "-vvv", roles=["kubelet"])
        assert outcome.code == 2
        assert "no-such-option" in outcome.output
        lab.admin.set_labels(node.name, {"example.com/end-of-test": "true"})
        for version in watch:
            assert version["metadata"]["labels"][BEHAVIOR] == "LimitedSwap"
            if "example.com/end-of-test" in version["metadata"]["labels"]:
                break
    assert "hunter2" not in outcome.output + str(node.history())
    assert {
        "what": "kubelet topologyManagerPolicy",
        "before": "unset",
        "after": "best-effort",
        "why": "",
    } in node.history()[-1]["changes"]
    assert "hunter2" not in node.run(
        "journalctl --output=cat _COMM=python3 + _SYSTEMD_UNIT=kubenode-nfd-worker.service"
    )
    assert node.run(f"cat {DROP_IN}") == before
    assert_healthy(lab, node)


@after_the_main_job
def test_a_change_is_still_undone_when_the_controller_dies(ansible, lab, node):
    before = node.run(f"cat {DROP_IN}")
    playbook = [{**AS_ROOT, "roles": ["kubenode.provision.kubelet"]}]
    variables = {
        **MAIN_JOB,
        **NO_POD,
        "kubelet_config_extra_args": STOPS_THE_KUBELET,
        "ansible_ssh_args": "-oControlMaster=no",
    }
    began = node.run("date +%s").strip()
    with ansible.start(playbook, inventory([node], variables)) as controller:
        wait_for("the change to begin", lambda: node.run(f"cat {DROP_IN}") != before, interval=1)
        # On the node, the end of the connection is all that shows of the controller's death.
        node.drop_ansibles_connection()
        kill_controller(controller)
    node.run("flock /run/kubenode.lock true")
    assert node.run(f"cat {DROP_IN}") == before
    assert "no-such-option" in node.run(
        f"journalctl --unit=kubelet --since=@{began} --output=cat | grep 'command failed' | tail -1"
    )
    assert_healthy(lab, node)


def test_a_partial_eviction_hard_keeps_the_other_thresholds_as_we_expect(play, node):
    extra = {"evictionHard": {"memory.available": "50Mi"}}
    outcome = play({**MAIN_JOB, "kubelet_config_extra_args": extra}, roles=["kubelet"])
    assert (outcome.code, "would lack" in outcome.output) == (0, False)
    assert node.configz()["evictionHard"] == {**EVICTION_DEFAULTS, **extra["evictionHard"]}


@after_the_main_job
def test_the_behaviour_label_follows_the_running_kubelet_not_its_files(lab, node):
    node.run(f"sed -i s/LimitedSwap/NoSwap/ {os.path.dirname(DROP_IN)}/* && systemctl restart kubenode-nfd-worker")
    assert f'"{BEHAVIOR}": "LimitedSwap"' in node.run("kubenode-nfd-worker labels")
    lab.wait_for_labels(node, {BEHAVIOR: "LimitedSwap"})
    node.run("systemctl restart kubelet")
    lab.wait_for_labels(node, {BEHAVIOR: "NoSwap"})


@pytest.mark.lab(system="debian13", needs=[Need.PCI])
@after_the_main_job
def test_check_mode_shows_the_labels_that_new_config_and_rules_would_move(ansible, play, lab, node):
    rule = {"labelsTemplate": "{{ range .system.osrelease }}example.com/system={{ .Value }}{{ end }}"}
    rule["matchFeatures"] = [{"feature": "system.osrelease", "matchExpressions": ["ID"]}]
    (ansible.folder / "rule.yaml").write_text(yaml.safe_dump({"kind": "NodeFeatureRule", "spec": {"rules": [rule]}}))
    variables = {
        "nfd_worker_config": {"sources": {"pci": {"deviceLabelFields": ["vendor"]}}},
        "nfd_worker_rules": "{{ lookup('file', 'rule.yaml') }}",
    }
    lost, gained = f"{NFD}/pci-0380_1234.present=true", {f"{NFD}/pci-1234.present=true", "example.com/system=debian"}

    def published():
        return {f"{name}={value}" for name, value in lab.admin.labels(node.name).items()}

    before = published()
    shown = play(variables, "--check", "--diff", roles=["nfd_worker"]).output.partition("labels on the Node")[2]
    assert set(re.findall(r"^[-+][a-z].*", shown, re.MULTILINE)) == {f"-{lost}", *(f"+{label}" for label in gained)}
    assert published() == before
    pid = node.run(f"systemctl show --property=MainPID {WORKER}")
    assert play(variables, roles=["nfd_worker"]).code == 0
    wait_for("the labels to move", lambda: published() == before - {lost} | gained, 10)
    assert node.run(f"systemctl show --property=MainPID {WORKER}") == pid, "A new config needs only a reload."
    assert "put !unsafe before it" in play({**MAIN_JOB, "nfd_worker_rules": [rule]}).output


def test_a_rule_file_that_cannot_be_honoured_stops_the_play(play, node):
    path = f"{os.path.dirname(FEATURES_DIR)}/custom.d/mine.yaml"
    node.write(path, "- {name: special, matchOn: []}")
    outcome = play({}, roles=["nfd_worker"])
    assert (outcome.code, f"{path}: Rule 'special': " in outcome.output) == (2, True)


@after_the_main_job
def test_a_resize_with_no_swap_behaviour_survives_a_reboot_that_moves_only_the_label_for_one_boot(play, lab, node):
    variables = {
        **NO_POD,
        "kubelet_max_parallel_image_pulls": "unlimited",
        "kubelet_swap_behavior": "NoSwap",
        "swap_size": "256M",
        "feature_files": {"boot": {"labels": {"example.com/boot": True}, "expires": "reboot"}},
        "feature_files_wait": True,
    }
    assert play(variables).code == 0
    assert lab.swap_limit_of_a_new_pod(node) == 0
    with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name)) as watch:
        before, boot = watch.current["metadata"]["labels"], watch.current["status"]["nodeInfo"]["bootID"]
        after = {name: value for name, value in before.items() if name != "example.com/boot"}
        assert (before["example.com/boot"], after[f"{NFD}/memory-swap"], after[BEHAVIOR]) == ("true", "true", "NoSwap")
        node.reboot()
        for version in watch:
            assert version["metadata"]["labels"] in (before, after)
            if version["status"]["nodeInfo"]["bootID"] != boot:
                break
        assert version["metadata"]["labels"] == after, "The label must be gone before the kubelet first reports."
    config = node.configz()
    assert config["maxParallelImagePulls"] == 2**31 - 1
    assert config["serializeImagePulls"] is False
    assert config["memorySwap"].get("swapBehavior", "NoSwap") == "NoSwap"
    swap_files = node.run("swapon --show=NAME --noheadings; ls /var/lib/kubenode/swapfile*").split()
    assert swap_files == 2 * ["/var/lib/kubenode/swapfile.256M"]
    wait_for("the node", lambda: lab.admin.is_schedulable(node.name))
    assert lab.swap_limit_of_a_new_pod(node) == 0
    assert lab.admin.labels(node.name) == after
    outcome = play(variables, roles=["kubelet", "swap", "nfd_worker"])
    assert (outcome.code, outcome.changed) == (0, 0)


@after_the_main_job
def test_swap_that_came_on_after_the_kubelet_started_gets_it_restarted(play, lab, node):
    variables = {**NO_POD, "kubelet_fail_swap_on": False, "kubelet_swap_behavior": "LimitedSwap", "swap_size": "512M"}
    node.run("swapoff --all")
    outcome = play(variables, "--diff", roles=["kubelet", "swap"])
    assert outcome.code == 0
    assert "+restarted, because swap changed" in outcome.output
    assert lab.swap_limit_of_a_new_pod(node) > 0


@after_the_main_job
def test_absent_returns_the_node_to_what_it_was(play, lab, node, state_before):
    variables = {**ABSENT, **NO_POD, "nfd_worker_state": "absent", "feature_files_purge": True}
    play(variables).succeeded()
    assert state_of(lab, node) == state_before
    assert node.run(f"ls -A {FEATURES_DIR}; ls -d /var/lib/kubenode 2>/dev/null; true") == ""
    outcome = play(variables, roles=["kubelet", "swap", "nfd_worker", "feature_files"])
    assert (outcome.code, outcome.changed) == (0, 0)
