"""A change of many parts on a folder, cut short at each rename, unlink and symlink that it is seen to make."""

import itertools
import os
import sys
import time
from typing import NamedTuple

import pytest

from lab.crashes import CrashingNode, Fault, Wanted, without_random_names
from lab.node import FEATURES_DIR
from plugins.module_utils.engine import history, recovery
from plugins.module_utils.host.files import put
from plugins.module_utils.host.units import HEADER, UNIT_DIR, WANTS
from plugins.module_utils.run import run_record
from plugins.module_utils.run.run_record import RunRecord

FIRST = {
    "kubelet_max_parallel_image_pulls": 3,
    "swap_size": "1M",
    "node_tuning_sysctls": {"vm.swappiness": 10, "net.ipv4.conf.lxc*.rp_filter": 0},
    "nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "1"}}],
    "feature_files": {"rack": {"labels": {"example.com/rack": "r12", "example.com/row": "a"}}},
}
SECOND = {
    "kubelet_max_parallel_image_pulls": 5,
    "swap_size": "2M",
    "node_tuning_sysctls": {"vm.swappiness": 20},
    "nfd_worker_rules": [{"name": "always", "labels": {"example.com/by-rule": "2"}}],
    "feature_files": {"rack": {"labels": {"example.com/rack": "r13"}}, "zone": {"labels": {"example.com/zone": "b"}}},
}
REMOVAL = {
    **{f"{role}_state": "absent" for role in ("kubelet", "swap", "node_tuning", "nfd_worker")},
    "feature_files_purge": True,
}
ONE_SYSCTL = {"node_tuning_sysctls": {"vm.swappiness": 10}, "nfd_worker_state": "absent"}
CUT_SHORT = "The change was cut short."


class State(NamedTuple):
    values: dict[str, str]
    """The files, with those of the kernel and of the units that are active."""
    history: list[tuple[str, str]]
    rollback: RunRecord


def state_of(node):
    entries = [(entry["outcome"], entry["error"]) for entry in history.load(node.root)]
    return State(node.settings(), entries, run_record.load(node.root))


def fingerprint(node):
    state = state_of(node)
    return without_random_names(repr([sorted(state.values.items()), state.history, state.rollback, node.folders()]))


def is_final(path):
    """Return whether the file is written or erased only once the rest of the change is kept."""
    return path.startswith((f"{FEATURES_DIR}/", "/var/lib/kubenode/swapfile."))


def only(values, paths):
    return {path: values[path] for path in paths if path in values}


@pytest.fixture
def node(tmp_path, monkeypatch):
    # A kill loses nothing that is in the page cache, so waiting for the disk would only take time.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    node = CrashingNode(tmp_path)
    node.folder.add_device("/proc/sys/net/ipv4/conf/lxc1", {"rp_filter": "2"})
    return node


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "variables"),
    [
        pytest.param(None, FIRST, id="a first change"),
        pytest.param(FIRST, SECOND, id="a change of values"),
        pytest.param(FIRST, REMOVAL, id="a removal"),
    ],
)
def test_a_change_cut_short_anywhere_leaves_old_values_or_new_ones_that_roll_back(node, subtests, earlier, variables):
    if earlier:
        node.site(Wanted(earlier, "1"))
    node.save("old")
    old = state_of(node)
    wanted = Wanted(variables, "2")
    change = node.prepare(wanted)
    whole = node.crash(change)
    new = state_of(node)
    assert whole.error == ""
    assert {point.split()[0] for point in whole.points} == {"rename", "remove", "symlink"}

    # Many crashes leave the very same node. A run takes long, so each such node gets only one.
    passed_next_run, passed_further_run = set(), set()
    for fault, (index, point) in itertools.product(Fault, enumerate(whole.points)):
        with subtests.test(f"{fault.value} at {index}: {point}"):
            node.restore("old")
            ending = node.crash(change, fault, index)
            assert ending.points[: index + 1] == whole.points[: index + 1]
            assert ending.was_killed == (fault is Fault.KILL)

            if recovery.finish(node.root, node.run):
                assert_undone_by_the_unit(state_of(node), old)
            else:
                assert_old_or_new(state_of(node), old, new, ending)

            recovered = fingerprint(node)
            if recovered in passed_next_run:
                continue
            # A removal that is complete leaves no record, and so has no rollback.
            if state_of(node).rollback.find("2"):
                assert_rolls_back(node, old, new)
            node.site(wanted)
            values = state_of(node).values
            assert values.keys() - new.values.keys() == set(), "The next run leaves these behind."
            assert values == new.values
            assert not node.root.exists(recovery.FOLDER)
            if fingerprint(node) not in passed_further_run:
                assert not node.site(wanted).changed
            passed_further_run.add(fingerprint(node))
            passed_next_run.add(recovered)


def assert_rolls_back(node, old, new):
    """Check that a rollback restores the old values, and leave the node as it was before that."""
    node.save("recovered")
    node.rollback()
    paths = {*old.values, *new.values}
    assert only(node.settings(), paths) == old.values
    node.restore("recovered")


def assert_undone_by_the_unit(found, old):
    assert found.values.keys() - old.values.keys() == set(), "The undo leaves these behind."
    assert found.values == old.values
    assert found.history == [*old.history, ("undone", CUT_SHORT)]
    assert found.rollback == old.rollback


def assert_old_or_new(found, old, new, ending):
    """Check a node that has nothing to undo. What is neither an old file nor a new one is left to the next run."""
    paths = {*old.values, *new.values}
    undoable = {path for path in paths if not is_final(path)}
    if only(found.values, paths) == old.values:
        assert ending.was_killed or ending.error
        assert found.history == old.history
        assert found.rollback == old.rollback
        return
    assert only(found.values, undoable) == only(new.values, undoable)
    for path in paths - undoable:
        assert found.values.get(path) in (old.values.get(path), new.values.get(path))
    is_removed = not new.rollback.runs and not found.rollback.runs
    assert is_removed or found.rollback.find("2"), "A rollback would skip this change."

    is_complete = only(found.values, paths) == new.values
    assert is_complete or ending.was_killed or "What came before that is kept" in ending.error
    histories = [[*old.history, ("incomplete", CUT_SHORT)]]
    if is_complete:
        histories += [[*old.history, ("kept", "")], new.history]
    if not ending.was_killed:
        # A full disk may take no entry at all.
        histories.append(old.history)
    assert found.history in histories


def leave(node, path, text, age=3600):
    then = time.time() - age
    os.utime(node.folder.write(path, text), (then, then))


@pytest.mark.parametrize(
    ("path", "text", "age", "goes"),
    [
        pytest.param("/etc/sysctl.d/.zz-kubenode-swap.conf.0123abcd.tmp", "", 3600, True, id="0.3.0's, by its name"),
        pytest.param("/var/lib/kubenode/.history.json.0123abcd.tmp", "{", 3600, True, id="0.3.0's, by its folder"),
        pytest.param(f"{FEATURES_DIR}/.rack.0123abcd.tmp", HEADER, 3600, True, id="0.3.0's, by its header"),
        pytest.param("/etc/containerd/certs.d/a/.hosts.toml.0123abcd.tmp", HEADER, 3600, True, id="in a subfolder"),
        pytest.param("/srv/pods/.kubenode-canary.json.0123abcd.tmp", "{", 3600, True, id="in the staticPodPath"),
        pytest.param(f"{FEATURES_DIR}/.rack.kubenode-0123abcd.tmp", "", 3600, True, id="an old and empty one goes"),
        pytest.param(f"{FEATURES_DIR}/.rack.kubenode-0123abcd.tmp", "", 0, False, id="a new and empty one stays"),
        pytest.param("/var/lib/kubenode/.worker.json.0123abcd.tmp", "{", 0, False, id="0.3.0's worker may be at it"),
        pytest.param(f"{FEATURES_DIR}/.gpu.0123abcd.tmp", "gpu=1", 3600, False, id="another program's stays"),
        pytest.param(
            "/etc/containerd/certs.d/kubenode.example.com/.hosts.toml.0123abcd.tmp",
            "#",
            3600,
            False,
            id="also in a folder with our name in it",
        ),
    ],
)
def test_a_run_removes_only_the_drafts_that_we_have_abandoned(node, path, text, age, goes):
    node.folder.set_kubelet_config(staticPodPath="/srv/pods")
    leave(node, path, text, age)
    assert node.site(Wanted({"nfd_worker_state": "absent"})).changed == goes
    assert node.root.exists(path) != goes


def test_a_run_removes_the_manifest_of_a_test_pod(node):
    node.folder.set_kubelet_config(staticPodPath="/srv/pods")
    node.folder.write("/srv/pods/kubenode-canary.json", "{}")
    assert node.site(Wanted({"nfd_worker_state": "absent"})).changed
    assert not node.root.names("/srv/pods")


def test_a_draft_that_is_being_written_is_no_leftover(node, monkeypatch):
    plans = []
    wanted = Wanted({"nfd_worker_state": "absent"})
    monkeypatch.setattr(os, "fsync", lambda descriptor: plans.append(node.plan(wanted).changes))
    put(node.root.path("/var/lib/kubenode/kubelet-started.json"), b"{}")
    assert plans == [[], []]


def test_leftovers_are_planned_and_their_removal_is_not_what_a_rollback_takes_back(node):
    wanted = Wanted(ONE_SYSCTL)
    node.site(wanted)
    before = state_of(node)
    link = f"{WANTS}/kubenode-undo-0123abcd.service"
    node.folder.at(link).symlink_to(f"{UNIT_DIR}/kubenode-undo-0123abcd.service")
    leave(node, recovery.SCRIPT, "exit 1")
    (change,) = node.plan(wanted).changes
    assert change.line() == f"leftovers of an interrupted run: {link}, {recovery.FOLDER} → absent"
    assert node.root.exists(recovery.SCRIPT)
    assert node.site(wanted).changed
    assert state_of(node) == before
