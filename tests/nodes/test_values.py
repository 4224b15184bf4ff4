"""A value is refused or undone. Or else the node outlives each restart and a reboot with it, and can be rid of it."""

import functools
from pathlib import Path

import pytest
import yaml

from lab import parts
from lab.registry import SlowRegistry, new_images
from lab.support import wait_for
from lab.systems import Need
from plugins.module_utils.kubelet.config import merge

TABLE = yaml.safe_load(Path(__file__).with_name("values.yml").read_text())
OF_LABELS = ("nfd_worker", "feature_files", "node_admin")
MODULES = "cut -d' ' -f1 /proc/modules | grep -E 'rds|tipc' | sort"


def rows(outcome):
    def marks(row):
        needs = [Need(each) for each in row.get("needs", [])]
        return pytest.mark.lab(
            containerd=row.get("containerd", ""), needs=needs, after="update-grub" if needs else None
        )

    return [pytest.param(row, id=name, marks=marks(row)) for name, row in TABLE[outcome].items()]


def variables_of(row):
    cri = merge(row.get("cri", {}), {"containerd": {"runtimes": row["handlers"]}} if "handlers" in row else {})
    of_containerd = {"node_runtime_config": {"plugins": {"io.containerd.grpc.v1.cri": cri}}} if cri else {}
    return merge(row.get("set", {}), of_containerd)


def container_of(lab, pod):
    (status,) = lab.admin.pod(pod)["status"]["containerStatuses"]
    return status["containerID"].rpartition("/")[2]


def assert_runs(node, container):
    tasks = node.run("ctr --namespace=k8s.io tasks list").splitlines()
    assert [line.split()[-1] for line in tasks if container in line] == ["RUNNING"]


@pytest.fixture
def registry(lab, node):
    return SlowRegistry(lab.admin, node)


@pytest.fixture
def error_of(direct, play, lab, node, registry):
    """Give a function that returns the error which a row gets, once it has seen that the node is as it was."""

    def run(row):
        node.run(row.get("prepare", "true"))
        before, variables = parts.state_of(lab, node), variables_of(row)
        is_of_labels = any(name.startswith(OF_LABELS) for name in variables)
        error = play(variables).failed().said if is_of_labels else direct.fail(variables)
        after = parts.state_of(lab, node)
        node.run(row.get("clear", "true"))
        assert after == before
        return error

    return run


@pytest.mark.ci
def test_the_table_has_fifty_values_and_some_of_every_part():
    values = [*TABLE["refused"].values(), *TABLE["undone"].values()]
    values += [row for group in TABLE["kept"].values() for row in group["values"]]
    names = {name for row in values for name in variables_of(row)}
    assert len(values) >= 50
    assert [part for part in {**parts.CASES, **parts.REBOOTING_CASES} if not any(part in name for name in names)] == []


@pytest.mark.ci_sample(8)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", rows("refused"))
def test_a_value_is_refused_before_any_change(error_of, node, row):
    starts = [node.run_of(unit) for unit in ("containerd", "kubelet")]
    assert row["says"] in error_of(row)
    assert [node.run_of(unit) for unit in ("containerd", "kubelet")] == starts
    assert "kubenode" not in node.run("ls /var/lib")


@pytest.mark.ci_sample(2)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", rows("undone"))
def test_a_value_is_undone(error_of, registry, node, row):
    error = error_of(row)
    assert row["says"] in error
    assert error.endswith("The change was undone.")
    registry.run_pods(*new_images(1))
    assert "kubenode-probe" not in str(node.images())


@pytest.mark.ci_sample(1)
@pytest.mark.long
@pytest.mark.parametrize("group", rows("kept"))
def test_with_values_that_are_kept_the_node_outlives_restarts_and_a_reboot(play, registry, lab, node, group):
    always = {"kubenode_kubeconfig": lab.kubeconfig}
    variables = functools.reduce(merge, map(variables_of, group["values"]), always)
    node.run(group.get("prepare", "true"))
    before, modules = parts.state_of(lab, node), node.run(MODULES)
    if not group.get("drains"):
        lab.admin.start_pod("old")
    play(variables).succeeded()
    assert "kubenode-probe" not in str(node.images())
    if group.get("drains"):
        lab.admin.start_pod("old")

    container = container_of(lab, "old")
    node.run("systemctl restart containerd; systemctl restart kubelet")
    node.wait_for_kubelet()
    # A kubelet that has started a new pod has dealt with the old ones.
    registry.run_pods(*new_images(1))
    assert_runs(node, container)
    lab.admin.end_pod("old")

    node.reboot()
    wait_for("the registry", lambda: node.run("ss -Hltn sport = 5000"), interval=0.5)
    registry.run_pods(*new_images(1))
    lab.assert_serves(node)
    assert play(variables).succeeded().changed == 0

    removal = {
        name: value
        for case in {**parts.CASES, **parts.REBOOTING_CASES}.values()
        for name, value in case.removal.items()
    }
    play({**always, **removal, "kubenode_reboot": "needed"}).succeeded()
    assert parts.state_of(lab, node) == before
    assert set(node.run(MODULES).split()) >= set(modules.split())
