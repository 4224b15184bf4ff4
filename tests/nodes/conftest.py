"""Each test gets a lab of its own, from a snapshot, unless it is a row of a table that shares one."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from lab import kubeadm_cluster, snapshots, states, systems
from lab.cluster import inventory
from lab.collection import AS_ROOT, SITE, TOOLS, Ansible
from lab.direct import Direct
from lab.selection import Selection, options_of, shared_node_of
from lab.support import CHECKOUT, LabError

KEEPS_ITS_LAB = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--passed", type=Path, help="a file that lists the tests that have passed, which do not run again")


def pytest_configure(config):
    is_xdist_worker = hasattr(config, "workerinput")
    config.pluginmanager.register(Selection(config.getoption("passed", None), writes=not is_xdist_worker))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item, nextitem):
    item.stash[KEEPS_ITS_LAB] = bool(shared_node_of(item)) and shared_node_of(item) == shared_node_of(nextitem)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the end of each node's journal with a failure, since the node is gone afterwards."""
    report = yield
    if call.when == "call" and report.failed and "lab" in item.funcargs:
        item.stash[KEEPS_ITS_LAB] = False
        for node in item.funcargs["lab"].nodes:
            with contextlib.suppress(LabError, subprocess.TimeoutExpired):
                report.sections.append((f"journal of {node.name}", node.run("journalctl --lines=40 | cut -c-300")))
    return report


class KeptLab(contextlib.ExitStack):
    """The lab that runs now, and the name under which rows share it."""

    lab = None
    name = None


@contextlib.contextmanager
def without_disks_afterwards(running):
    """Run a lab, and then keep only its small files, such as logs. Those of a whole matrix would take 20 GB."""
    with running as lab:
        yield lab
    for path in lab.folder.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.stat().st_size > 10 * 2**20:
            path.unlink()


@pytest.fixture(scope="session")
def kept():
    with KeptLab() as kept:
        yield kept


@pytest.fixture
def lab_options(request):
    return options_of(request.node)


@pytest.fixture
def system(lab_options):
    versions = {name: lab_options.get(name, "") for name in ("kubelet", "containerd")}
    return systems.chosen(lab_options.get("system", systems.DEFAULT), needs=lab_options.get("needs", ()), **versions)


@pytest.fixture
def new_lab(lab_options, system, installed, tmp_path_factory, shared_folder):
    """Give a function that returns the context of a lab as the test's marks describe it."""

    def make():
        if lab_options.get("made_by_kubeadm"):
            return without_disks_afterwards(kubeadm_cluster.running(tmp_path_factory.mktemp("lab"), system))
        names = [f"node{number + 1}" for number in range(lab_options.get("nodes", 1))]
        ansible = Ansible(installed, tmp_path_factory.mktemp("ansible"))
        snapshot = snapshots.joined(system, names)
        # Under User-Mode Linux, a warm snapshot repays its making only if many tests start from it.
        is_usual = len(names) == 1 and not (lab_options.get("containerd") or lab_options.get("kubelet"))
        if is_usual or not system.is_uml:
            snapshot = snapshot.after("warm", lambda lab: states.warm_up(lab, ansible), shared_folder)
        if state := lab_options.get("after"):
            snapshot = snapshot.after(state, lambda lab: states.STATES[state](lab, ansible), shared_folder)
        return without_disks_afterwards(snapshot.running(tmp_path_factory.mktemp("lab")))

    return make


@pytest.fixture
def lab(request, kept, new_lab):
    name = shared_node_of(request.node)
    if not (name and name == kept.name):
        kept.close()
        kept.name = None
        kept.lab = kept.enter_context(new_lab())
    yield kept.lab
    kept.name = name if request.node.stash[KEEPS_ITS_LAB] else None
    if not kept.name:
        kept.close()


@pytest.fixture
def node(lab):
    return lab.nodes[0]


@pytest.fixture
def state_before(lab):
    """Give the node's state from before the run that the mark's `after` names."""
    return json.loads((lab.notes / "before.json").read_text())


@pytest.fixture
def direct(node):
    direct = Direct(node)
    direct.install()
    return direct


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
