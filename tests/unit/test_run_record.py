"""What a node keeps of its runs, and what each part takes back, on a root folder."""

import os
import sys

import pytest

from lab.crashes import CrashingNode, Wanted
from plugins.module_utils.run import run_record
from plugins.module_utils.run.run_record import Earlier, RecordedRun, RunRecord
from plugins.plugin_utils.rollout import run_ids

NO_WORKER = {"nfd_worker_state": "absent"}
DROP_IN = "/etc/kubenode/kubelet.conf.d/90-kubenode.conf"


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return CrashingNode(tmp_path)


def run(name):
    return RecordedRun(name, {"swap": Earlier(None, [f"the secret of {name}"])})


def test_only_the_last_two_runs_that_are_in_effect_keep_their_earlier_values():
    record = RunRecord().with_run(run("1")).with_run(run("2")).with_run(run("3"))
    assert [each.before for each in record.runs] == [None, run("2").before, run("3").before]
    assert "the secret of 1" not in run_record.text(record)


def test_runs_that_were_taken_back_never_push_out_the_one_that_is_in_effect():
    record = RunRecord().with_run(run("000"))
    for name in map("{:03}".format, range(1, 50)):
        record = record.with_run(run(name)).taken_back(name, ["swap"])
    assert record.find("000") == run("000")
    assert record.later_than("000") == ""
    assert len(record.runs) <= 21


def test_an_id_sorts_after_one_from_a_controller_whose_clock_is_ahead():
    ahead = "29990101-000000-ffff"
    assert run_ids.new([ahead, run_record.RUN_OF_0_3]) > ahead
    assert run_ids.is_valid(run_ids.new())


@pytest.mark.parametrize(
    ("earlier", "altering"),
    [
        pytest.param([{"swap_size": "1M"}, {"swap_swappiness": 3}], [{"swap_size": "2M"}], id="an area left as it was"),
        pytest.param([{"swap_swappiness": 3}], [{"swap_size": "1M", "swap_swappiness": 3}], id="a first area"),
        pytest.param(
            [{"kubelet_config_extra_args": {"maxPods": 50}}],
            [{"kubelet_config_extra_args": {"maxPods": 60}}, {"kubelet_config_extra_args": {"podPidsLimit": 5000}}],
            id="the kubelet, twice in one run",
        ),
        pytest.param(
            [{"feature_files": {"a": {"labels": {"a": "1"}}}}],
            [{"feature_files": {"a": {"labels": {"a": "2"}}}}, {"feature_files": {"b": {"labels": {"b": "1"}}}}],
            id="label files, twice in one run",
        ),
        pytest.param(
            [{"swap_size": "1M"}],
            [{"swap_size": "1M", "kubelet_fail_swap_on": False}],
            id="a field that another part had set for itself",
        ),
    ],
)
def test_a_rollback_gives_the_node_the_files_that_it_had(node, earlier, altering):
    for number, variables in enumerate(earlier):
        node.site(Wanted({**NO_WORKER, **variables}, f"earlier {number}"))
    before = node.settings()
    for variables in altering:
        assert node.site(Wanted({**NO_WORKER, **variables}, "later")).changed
    assert node.rollback().changed
    assert node.settings() == before
    assert not node.rollback().changed


def test_on_kubespray_a_field_that_has_given_way_since_the_run_is_not_brought_back(node):
    node.folder.lay_out_as_kubespray(maxPods=110)
    node.site(Wanted({**NO_WORKER, "kubelet_max_pods": 150}, "1"))
    node.site(Wanted({**NO_WORKER, "kubelet_max_pods": 150, "kubelet_max_parallel_image_pulls": 2}, "2"))
    node.folder.write(DROP_IN, node.root.read(DROP_IN).replace("maxPods: 150\n", ""))
    node.rollback()
    assert not node.root.exists(DROP_IN)


def test_on_kubespray_a_sysctl_of_its_own_goes_back_only_if_the_run_has_altered_it(node):
    def wanted(run_id, backlog, swappiness):
        shared = [{"name": "net.core.somaxconn", "value": backlog}]
        return Wanted(
            {**NO_WORKER, "additional_sysctl": shared, "node_tuning_sysctls": {"vm.swappiness": swappiness}}, run_id
        )

    def backlog():
        return int(node.root.read("/proc/sys/net/core/somaxconn"))

    node.folder.lay_out_as_kubespray()
    node.folder.write("/proc/sys/net/core/somaxconn", "4096\n")
    node.site(wanted("1", 5000, 10))
    node.folder.write("/proc/sys/net/core/somaxconn", "6000\n")
    node.folder.write("/etc/sysctl.d/99-sysctl.conf", "net.core.somaxconn=6000\n")
    node.site(wanted("2", 6000, 20))
    node.rollback()
    assert backlog() == 6000
    node.site(wanted("3", 7000, 10))
    node.rollback()
    assert backlog() == 6000
