"""Whatever is set, the node afterwards takes an ordinary pod and serves its log, and does so after a reboot too."""

from pathlib import Path

import pytest
import yaml

from lab import systems

MISTAKES = yaml.safe_load(Path(__file__).with_name("mistakes.yml").read_text())
VALID = yaml.safe_load(Path(__file__).with_name("valid.yml").read_text())
CONTAINERD = 2 if systems.chosen().containerd_from else 1
ABSENT = {"kubelet_state": "absent"}
PREPARED = "/etc/sysctl.d/50-kubelet.conf /etc/systemd/system/kubelet.service.d/20-cgroups.conf /run/systemd/resolve"


def case(row, name):
    return pytest.param(row, id=name, marks=[] if row.get("sample") else [pytest.mark.thorough])


def mistakes(outcome):
    rows = [row for row in MISTAKES[outcome] if row.get("needs_containerd", CONTAINERD) == CONTAINERD]
    return [case(row, "+".join(row["set"])) for row in rows]


def wanted(row, **more):
    return {"kubelet_config_extra_args": row["set"], **more}


def kubelets_run(node):
    return node.run("systemctl show --property=InvocationID kubelet")


@pytest.fixture(scope="module")
def pristine(node):
    return node.files()


@pytest.mark.parametrize("row", mistakes("refused"))
def test_a_mistake_is_refused_before_any_change(direct, node, row):
    node.run(row.get("prepare", "true"))
    before = kubelets_run(node)
    assert row["says"] in direct.change(wanted(row)).get("error", "")
    assert (kubelets_run(node), node.run("ls /etc /var/lib | grep kubenode; true")) == (before, "")


def test_check_mode_refuses_too_and_shows_no_secret(play):
    extra = {"imageGCHighThresholdPercent": 65, "staticPodURLHeader": {"Authorization": ["hunter2"]}}
    outcome = play({"kubelet_config_extra_args": extra}, "--check", "-vvv")
    assert (outcome.code, "hunter2" in outcome.output) == (2, False), outcome
    assert "node1: The kubelet would not start with this config. It says: invalid configuration" in outcome.output


@pytest.mark.parametrize("row", [case(row, name) for name, row in VALID.items()])
def test_a_valid_config_is_not_refused(direct, node, row):
    node.run(row.get("prepare", "true"))
    result = direct.change(wanted(row, kubenode_drain="needed"), "check")
    node.run(f"rm -rf {PREPARED}; rmdir /etc/systemd/system/kubelet.service.d 2>/dev/null; true")
    assert (result.get("error"), result.get("restarts")) == (None, True)
    assert not [warning for warning in result["warnings"] if "cannot vet" in warning]


@pytest.mark.parametrize("row", mistakes("warned of, with no restart"))
def test_a_setting_that_does_nothing_gets_a_warning_and_no_restart(direct, row):
    result = direct.change(wanted(row, kubenode_drain="always"), "check")
    assert row["says"] in " ".join(result["warnings"])
    assert (result["restarts"], "drained" in str(result)) == (False, False)


@pytest.mark.parametrize("row", mistakes("undone"))
def test_a_mistake_that_shows_only_after_the_restart_is_undone(direct, node, pristine, assert_serves, row):
    error = direct.change(wanted(row)).get("error", "")
    assert (row["says"] in error, error.endswith("The change was undone.")) == (True, True), error
    assert node.files() == pristine
    assert_serves()


@pytest.mark.parametrize("row", mistakes("kept"))
def test_a_harmless_mistake_gets_a_warning_and_the_node_serves(direct, node, assert_serves, row):
    result = direct.change(wanted(row))
    assert row["says"] in " ".join(result["warnings"])
    assert_serves()
    node.reboot()
    assert_serves()


@pytest.mark.thorough
def test_a_hardened_node_serves_after_a_reboot_and_so_does_one_with_no_setting_of_ours(direct, node, assert_serves):
    assert "error" not in direct.change(wanted(VALID["hardened"]))
    node.reboot()
    assert_serves()
    assert "error" not in direct.change(ABSENT)
    node.reboot()
    assert_serves()
