"""Whatever is set, the node afterwards takes an ordinary pod and serves its log, and does so after a reboot too."""

from pathlib import Path

import pytest
import yaml

from lab.systems import Need

MISTAKES = yaml.safe_load(Path(__file__).with_name("kubelet_mistakes.yml").read_text())
VALID = yaml.safe_load(Path(__file__).with_name("valid_configs.yml").read_text())


def case(row, name):
    needs = [Need(each) for each in row.get("needs", [])]
    return pytest.param(row, id=name, marks=pytest.mark.lab(containerd=row.get("containerd", ""), needs=needs))


def mistakes(outcome):
    return [case(row, "+".join(row["set"])) for row in MISTAKES[outcome]]


def wanted(row, **more):
    return {"kubelet_config_extra_args": row["set"], **more}


@pytest.mark.ci_sample(8)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", mistakes("refused"))
def test_a_mistake_is_refused_before_any_change(direct, node, row):
    node.run(row.get("prepare", "true"))
    before = node.run_of("kubelet")
    assert row["says"] in direct.fail(wanted(row))
    assert node.run_of("kubelet") == before
    assert "kubenode" not in node.run("ls /etc /var/lib")


def test_check_mode_refuses_too_and_shows_no_secret(play):
    extra = {"imageGCHighThresholdPercent": 65, "staticPodURLHeader": {"Authorization": ["hunter2"]}}
    outcome = play({"kubelet_config_extra_args": extra}, "--check", "-vvv").failed()
    assert "hunter2" not in outcome.output
    assert "node1: The kubelet would not start with this config. It says: invalid configuration" in outcome.output


@pytest.mark.ci_sample(3)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", [case(row, name) for name, row in VALID.items()])
def test_a_valid_config_is_not_refused(direct, node, row):
    node.run(row.get("prepare", "true"))
    answer = direct.change(wanted(row, kubenode_drain="needed"), "check")
    assert answer.get("restarts"), answer
    assert "cannot vet" not in " ".join(answer["warnings"])


@pytest.mark.ci_sample(1)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", mistakes("warned of, with no restart"))
def test_a_setting_that_does_nothing_gets_a_warning_and_no_restart(direct, row):
    answer = direct.change(wanted(row, kubenode_drain="always"), "check")
    assert row["says"] in " ".join(answer["warnings"])
    assert not answer["restarts"]
    assert "drained" not in str(answer)


@pytest.mark.ci_sample(1)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", mistakes("undone"))
def test_a_mistake_that_shows_only_after_the_restart_is_undone(direct, lab, node, row):
    before = node.files()
    error = direct.fail(wanted(row))
    assert row["says"] in error
    assert error.endswith("The change was undone.")
    assert node.files() == before
    lab.assert_serves(node)


@pytest.mark.ci_sample(1)
@pytest.mark.parametrize("row", mistakes("kept"))
def test_a_harmless_mistake_gets_a_warning_and_the_node_serves(direct, lab, node, row):
    assert row["says"] in " ".join(direct.keep(wanted(row))["warnings"])
    lab.assert_serves(node)
    node.reboot()
    lab.assert_serves(node)


def test_a_hardened_node_serves_after_a_reboot_and_so_does_one_with_no_setting_of_ours(direct, lab, node):
    for variables in (wanted(VALID["hardened"]), {"kubelet_state": "absent"}):
        direct.keep(variables)
        node.reboot()
        lab.assert_serves(node)
