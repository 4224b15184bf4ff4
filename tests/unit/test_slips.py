"""A slip in the inventory must not revert a setting. A setting that is removed on purpose still reverts."""

import shutil

import pytest
import yaml

from lab.collection import Ansible
from lab.stand_ins import StandIns, swappiness

SYSCTL = {"vm.swappiness": 5}
NO_WORKER = {"nfd_worker_state": "absent", "node_tuning_limits": False}


@pytest.fixture(scope="module")
def provisioned(installed, tmp_path_factory):
    fleet = StandIns(Ansible(installed, tmp_path_factory.mktemp("slips")), "node1")
    fleet.site(swappiness(5, kubelet_max_pods=90)).succeeded()
    return fleet


@pytest.fixture
def plan(provisioned):
    """Give a function that plans the provisioned node, with these files beside the inventory."""
    folder = provisioned.ansible.folder

    def run(variables, files, *options):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(yaml.safe_dump(content))
        given = {**NO_WORKER, "kubelet_max_pods": 90, **variables}
        return provisioned.site({name: value for name, value in given.items() if value != "unset"}, "--check", *options)

    yield run
    for name in ("group_vars", "host_vars"):
        shutil.rmtree(folder / name, ignore_errors=True)


@pytest.mark.parametrize(
    ("variables", "files", "says"),
    [
        pytest.param(
            {"node_tuning_sysctl": SYSCTL},
            {},
            "set by node_tuning_sysctl. Rename that to node_tuning_sysctls",
            id="a misspelt variable",
            marks=pytest.mark.portable,
        ),
        pytest.param({"node_tuning_sysctls_web": SYSCTL}, {}, "set by node_tuning_sysctls_web", id="an addition"),
        pytest.param(
            {"node_tuning_sysctls": SYSCTL, "kubelet_max_pods": "unset", "kubelet_maxpods": 90},
            {},
            "Rename that to kubelet_max_pods",
            id="one of Kubespray's",
        ),
        pytest.param(
            {},
            {"group_vars/evrey.yml": {"node_tuning_sysctls": SYSCTL}},
            "group_vars/evrey.yml, which matches no group",
            id="a misspelt group",
            marks=pytest.mark.portable,
        ),
        pytest.param(
            {},
            {"host_vars/node01/tuning.yml": {"node_tuning_sysctls__own": SYSCTL}},
            "host_vars/node01/tuning.yml, which matches no host",
            id="a renamed host's folder",
        ),
        pytest.param(
            {},
            {"group_vars/every.yml": {"node_tuning_sysctls": SYSCTL}, "group_vars/every/more.yml": {"a": 1}},
            "group_vars/every.yml, which Ansible passes over",
            id="a file that a new folder hides",
        ),
        pytest.param(
            {},
            {"group_vars/every/tuning.yam": {"node_tuning_sysctls": SYSCTL}},
            "group_vars/every/tuning.yam, which Ansible passes over",
            id="a wrong ending in a group's folder",
        ),
        pytest.param(
            {"node_tuning_sysctls": SYSCTL, "kubelet_max_pods": "unset"},
            {"group_vars/web.yml": {"web_pods": 90, "kubelet_max_pods": "{{ web_pods }}"}},
            "kubelet_max_pods in ",
            id="a helper variable of that file",
            marks=pytest.mark.portable,
        ),
        pytest.param(
            {},
            {
                "group_vars/all.yml": {"node_tuning_sysctls": {"vm.swappiness": 30}},
                "group_vars/web.yml": {"node_tuning_sysctls__web": SYSCTL},
            },
            "node_tuning_sysctls__web in ",
            id="back to the value of all nodes",
        ),
        pytest.param(
            {"node_tuning_sysctls": SYSCTL, "kubelet_max_pods": 50, "kubelet_maxpods": 90},
            {},
            "Rename that to kubelet_max_pods",
            id="the same through a misspelling",
        ),
    ],
)
def test_a_revert_is_refused_while_the_setting_stands_where_it_does_not_count(plan, variables, files, says):
    said = plan(variables, files).failed().said
    assert says in said
    assert "node1: This would revert" in said


@pytest.mark.parametrize(
    ("variables", "files"),
    [
        pytest.param(
            {"node_tuning_sysctl": {"vm.dirty_ratio": 5}},
            {
                "group_vars/old.yml": {"node_tuning_sysctls": {"fs.aio-max-nr": 1}},
                "group_vars/all.yml.bak": {"node_tuning_sysctls": SYSCTL},
            },
            id="removed, beside a backup and slips with other settings",
        ),
        pytest.param({"node_tuning_state": "absent", "node_tuning_sysctl": SYSCTL}, {}, id="absent"),
        pytest.param(
            {"node_tuning_sysctls": {"vm.swappiness": None}},
            {"group_vars/staging.yml": {"node_tuning_sysctls": SYSCTL}},
            id="null says that it is meant",
        ),
    ],
)
def test_a_setting_that_is_meant_to_go_reverts(plan, variables, files):
    assert "vm.swappiness: 5 → 60" in plan(variables, files).succeeded().said


def test_a_groups_value_may_change_although_another_inventory_keeps_the_old_one(plan):
    files = {
        "group_vars/every.yml": {"node_tuning_sysctls": {"vm.swappiness": 30}},
        "group_vars/staging.yml": {"node_tuning_sysctls": SYSCTL},
    }
    assert "vm.swappiness: 5 → 30" in plan({}, files).succeeded().said


def test_a_rollback_is_not_refused(provisioned):
    outcome = provisioned.rollback({**NO_WORKER, "node_tuning_sysctl": SYSCTL}, "--check")
    assert "vm.swappiness: 5 → 60" in outcome.succeeded().said
