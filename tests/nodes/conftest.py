"""Each test gets a lab of its own, from a snapshot. So any test runs alone, and none has to clear up."""

import contextlib
import json
import subprocess

import pytest

from lab import snapshots, states, systems
from lab.cluster import inventory
from lab.collection import AS_ROOT, SITE, TOOLS, Ansible
from lab.direct import Direct
from lab.support import CHECKOUT, LabError

# Each of the two processes takes two tests at the start. These pairs need different snapshots, so neither waits for
# the other. The longest tests follow, so that both end at about the same time.
FIRST = (
    *("test_a_change_takes_effect_with_one_restart", "test_a_node_with_every_part_of_the_second_release"),
    *("test_the_job_does_what_its_plan_says", "test_a_node_of_the_first_release"),
    "test_a_change_outlasts_a_power_cut",
    "test_the_other_benchmarks",
    "test_a_trial_that_fails",
    "test_static_policies_get_a_drain",
    "test_after_a_power_cut_in_a_change",
    "test_removal_gives_the_node_back",
    "test_the_benchmark_of_pulls",
    "test_eight_pulls_with_a_login",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: next((at for at, name in enumerate(FIRST) if item.name.startswith(name)), len(FIRST)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the end of each node's journal with a failure, since the node is gone afterwards."""
    report = yield
    for node in item.funcargs["lab"].nodes if call.when == "call" and report.failed and "lab" in item.funcargs else []:
        with contextlib.suppress(LabError, subprocess.TimeoutExpired):
            report.sections.append((f"journal of {node.name}", node.run("journalctl --lines=40 | cut -c-300")))
    return report


@pytest.fixture
def lab_options(request):
    """Merge the options of the test's marks `lab`. The nearest wins."""
    return {key: value for mark in reversed([*request.node.iter_markers("lab")]) for key, value in mark.kwargs.items()}


@pytest.fixture
def lab(request, lab_options, installed, tmp_path_factory, worker_id):
    system = systems.chosen(lab_options.get("system", systems.DEFAULT), lab_options.get("kubelet", ""))
    names = ["node1", "node2"] if request.node.get_closest_marker("two_nodes") else ["node1"]
    # All the processes of one test run share its snapshots.
    cache = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    ansible = Ansible(installed, tmp_path_factory.mktemp("ansible"))
    snapshot = snapshots.joined(system, names).after("warm", lambda lab: states.warm_up(lab, ansible), cache)
    if state := lab_options.get("after"):
        snapshot = snapshot.after(state, lambda lab: states.STATES[state](lab, ansible), cache)
    with snapshot.running(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def node(lab):
    return lab.nodes[0]


@pytest.fixture
def state_before(lab):
    """Give the node's state from before the run that the mark's `after` names."""
    return json.loads((lab.notes / "before.json").read_text())


@pytest.fixture
def direct(node):
    return Direct(node)


@pytest.fixture
def ansible(lab_options, installed, tmp_path):
    version = lab_options.get("ansible")
    return Ansible(installed, tmp_path, CHECKOUT / f".venv-{version}/bin" if version else TOOLS)


@pytest.fixture
def play(ansible, node):
    """Run `site`, or the named roles in that order."""

    def run(variables, *options, roles=()):
        playbook = [{**AS_ROOT, "roles": [f"kubenode.provision.{role}" for role in roles]}]
        return ansible.run(playbook if roles else SITE, inventory([node], variables), *options)

    return run


@pytest.fixture
def audit(ansible, node):
    """Run the audit, and give its report."""

    def run(variables):
        ansible.run("kubenode.provision.audit", inventory([node], variables))
        return json.loads((ansible.folder / "kubenode-audit/audit.json").read_text())

    return run
