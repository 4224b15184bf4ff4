"""The real rollout on random fleets, with failures, kills, reruns, second runs and rollbacks, all from a seed."""

import collections
import dataclasses
import os
import random

import pytest

from lab.simulated_fleet import Fleet, Job, Killed, Observer
from plugins.module_utils.host import rollout_lock
from plugins.module_utils.host.errors import ChangeError
from plugins.module_utils.run import verdict
from plugins.plugin_utils.rollout import admission, policy, schedule
from plugins.plugin_utils.rollout.state import Host, Kind, Playbook

SEEDS = 80
FAULTS = (
    "gate before",
    "gate after",
    "hook",
    "change",
    "breaks",
    "breaks late",
    "kill",
    "kill at the gate",
    "second run",
    "lock freed",
)


class World(Observer):
    """Brings the faults about, and holds the rollout to its promises by what it sees the nodes do."""

    def __init__(self, folder, seed, seen):
        self.chance = chance = random.Random(seed)
        self.fleet = Fleet(folder, "abcde"[: chance.randint(1, 5)], "XYZ"[: chance.choice([0, 1, 3, 3])])
        self.seen = seen
        self.runs_of = {name: [] for name in self.fleet.nodes}
        """For each node, the id of each run that has changed it, with its value before, or None once that is back."""
        self.unjudged = {}
        """The nodes whose change has yet to pass the gate, each with the process that has made it."""
        self.found_broken = {}
        """The nodes that a run has found unwell after its change, each with that change's value."""
        self.breaking = []
        self.last_site = None
        self.interrupted = None
        """The value and the id of the last command, if that was a `site` on all nodes which has not finished."""

    def play(self):
        for number in range(7):
            self._drift()
            job = self._job(number)
            self.fault = self.chance.choice([*FAULTS, "kill", "", "", ""])
            self.victim = self.chance.choice(list(self.fleet.nodes))
            self.countdown = self.chance.randint(1, 60)
            self.has_failed_verdict = self.has_lost_lock = False
            self.disrupted = set()
            before, expected = self.fleet.values(), self._after_rollback(job)
            command = self.fleet.run(job, self, self.chance.random())
            self._check_end(command, before, expected)

    def before_task(self, command, step):
        self.disrupted = set() if step == "renew" else self.disrupted
        if step == "renew" and command.run.open_batch.get() >= 0 and self._is_batch_done(command):
            while self.breaking:
                self.breaking.pop().is_well = False
        if step == "renew" and self.fault == "lock freed" and self.countdown < 20 and not self.has_lost_lock:
            for node in self.fleet.nodes.values():
                rollout_lock.STORE.save(node.root.path("/var/lib/kubenode"), None)
            self.has_lost_lock = self._saw("a lost lock")
        if self.fault == "second run" and self.countdown < 20:
            self.fault = ""
            self._try_second_run(command)

    def on_call(self, command):
        self.countdown -= 1
        if self.countdown == 0 and self.fault == "kill":
            raise Killed

    def passes(self, command, node, tasks):
        faults = {"kubenode_gate before": "gate before", "kubenode_gate after": "gate after"}
        if self.fault == "kill at the gate" and tasks == "kubenode_gate after":
            raise Killed
        if node.name == self.victim and self.fault == faults.get(tasks, "hook") and self.chance.random() < 0.8:
            self.has_failed_verdict |= tasks in faults
            return not self._saw(f"a failed {faults.get(tasks, 'hook')}")
        if tasks == "kubenode_gate after":
            self.unjudged.pop(node.name, None)
        return True

    def on_change(self, command, node, value, takes_back):
        is_revert = bool(takes_back) and command.job.playbook is Playbook.SITE
        assert not self.has_lost_lock, "A node is changed by a run that has lost its lock."
        assert is_revert or not self.has_failed_verdict, "A node is changed after a failed verdict."
        if node.is_control_plane:
            others = [each for each in self.fleet.nodes.values() if each.is_control_plane and each is not node]
            assert self.disrupted <= {node.name}, "Two members of a quorum are disrupted at once."
            assert not node.is_well or all(each.is_well for each in others), "A quorum loses a second member."
            self.disrupted.add(node.name)
        if not takes_back:
            self._check_earlier_verdicts(command, node)
        if self.fault == "change" and node.name == self.victim:
            raise ChangeError("The change was undone.")
        self._note_change(command, node, takes_back)

    def after_change(self, command, node):
        is_forward = command.job.playbook is Playbook.SITE and node.value == command.job.value
        if is_forward and node.name == self.victim and self.fault == "breaks":
            self.has_failed_verdict |= node.is_well
            node.is_well = False
        elif is_forward and node.name == self.victim and self.fault == "breaks late":
            self.breaking.append(node)
        elif self.chance.random() < 0.5:
            node.is_well = True

    def _check_earlier_verdicts(self, command, node):
        job, nodes = command.job, self.fleet.nodes
        for name, pid in self.unjudged.items():
            is_due = job.has_gate and pid != command.pid and job.max_down is None
            assert not (is_due and nodes[name].value == job.value), "A node is changed before an owed gate has run."
        for name, value in self.found_broken.items():
            is_in_the_way = not nodes[name].is_well and value == job.value and job.max_down is None
            assert not is_in_the_way, "A rerun walks past a node that the change has broken."

    def _note_change(self, command, node, takes_back):
        runs, run_id = self.runs_of[node.name], command.run.id.get()
        self.unjudged.pop(node.name, None)
        if takes_back:
            next(each for each in reversed(runs) if each[0] == takes_back)[1] = None
            return
        self.found_broken.pop(node.name, None)
        if not (runs and runs[-1][0] == run_id and runs[-1][1] is not None):
            runs[:] = [*(each for each in runs if each[0] != run_id), [run_id, node.value]]
        if command.job.has_gate:
            self.unjudged[node.name] = command.pid

    def _after_rollback(self, job):
        """Return the values that the nodes have once the newest run is taken back, and no other."""
        chosen = [name for name in self.fleet.nodes if job.limit is None or name in job.limit]
        newest = max((self.runs_of[name][-1][0] for name in chosen if self.runs_of[name]), default=None)
        had = {name: dict(self.runs_of[name]).get(newest) for name in chosen}
        return {name: had.get(name) or node.value for name, node in self.fleet.nodes.items()}

    def _check_end(self, command, before, after_rollback):
        job, values = command.job, self.fleet.values()
        is_all_there = all(node.is_reachable for node in self.fleet.nodes.values())
        if job.playbook is Playbook.ROLLBACK and is_all_there:
            assert all(values[name] in (before[name], after_rollback[name]) for name in values), "It takes back more."
            assert not command.has_succeeded or values == after_rollback, "A rollback has left a part of its run."
            self._saw("a rollback" if command.has_succeeded and values != before else "")
        is_site, run_id = job.playbook is Playbook.SITE, command.run.id.get()
        if is_site:
            self._check_site(command, before)
        if is_site and self.interrupted and self.interrupted[0] == job.value and run_id and is_all_there:
            assert run_id == self.interrupted[1], "A run that finishes another has an id of its own."
            self._saw("a resumed run")
        is_whole = is_site and job.limit is None and is_all_there and not self.has_lost_lock
        self.interrupted = (job.value, run_id) if is_whole and values != before and not command.has_succeeded else None
        if not command.was_killed:
            held = [node for node in self.fleet.nodes.values() if node.root.exists(rollout_lock.FILE)]
            assert not [node for node in held if node.name in command.run.locks.get().hosts], "A lock is not freed."

    def _check_site(self, command, before):
        job, run, values = command.job, command.run, self.fleet.values()
        if command.has_succeeded:
            assert {values[name] for name in run.scope.get().nodes} == {job.value}
            assert not [name for name in run.scope.get().nodes if verdict.load(self.fleet.nodes[name].root)]
            self.found_broken = {name: each for name, each in self.found_broken.items() if each == job.value}
        if command.was_killed:
            self._saw("a kill" if values != before else "")
            return
        troubles = policy.troubles(run)
        for name, trouble in troubles.items():
            self._saw(trouble.kind.name)
            is_broken = trouble.kind in (Kind.UNWELL, Kind.NO_LONGER_WELL) and run.hosts[name].has_changed
            if is_broken and not self.has_lost_lock:
                self.found_broken[name] = job.value
        if any(each.kind is Kind.GATE_AFTER for each in troubles.values()) and not self.has_lost_lock:
            batch = [name for name in run.agenda.get().batches[run.open_batch.get()] if run.hosts[name].has_changed]
            assert all(values[name] == before[name] for name in batch), "A batch that has failed its gate stays."

    def _try_second_run(self, command):
        before = self.fleet.values()
        limit = [self.chance.choice(list(self.fleet.nodes))]
        second = self.fleet.run(Job(value="of the second run", limit=limit))
        assert self.fleet.values() == before, "Two runs overlap."
        self._saw("a second run" if f"process {command.pid}" in "".join(second.summary) else "")

    def _drift(self):
        """Between two runs, nodes break and are mended."""
        while self.breaking:
            self.breaking.pop().is_well = False
        for node in self.fleet.nodes.values():
            node.is_well |= self.chance.random() < 0.3
            if node.is_well:
                self.found_broken.pop(node.name, None)
            node.is_well &= not (node.is_control_plane and self.chance.random() < 0.03)
            node.is_reachable = node.is_control_plane or node.name == "a" or self.chance.random() > 0.03

    def _job(self, number):
        chance, kind = self.chance, self.chance.choice(["new", "new", "again", "again", "rollback"])
        limit = (
            chance.sample(list(self.fleet.nodes), 1 + len(self.fleet.nodes) // 2) if chance.random() < 0.15 else None
        )
        if kind == "new" or not self.last_site:
            self.last_site = Job(
                value=f"value {number}",
                serial=chance.choice([("1",), ("1", "2"), ("100%",)]),
                has_gate=chance.random() < 0.5,
                soak=chance.choice([0, 0, 60]),
                has_hooks=chance.random() < 0.3,
                has_lease=chance.random() < 0.3,
                max_down=chance.choice([None, None, None, 1]),
            )
        playbook = Playbook.ROLLBACK if kind == "rollback" else Playbook.SITE
        return dataclasses.replace(self.last_site, playbook=playbook, limit=limit)

    def _is_batch_done(self, command):
        batch = command.run.agenda.get().batches[command.run.open_batch.get()]
        return all(command.run.hosts[name].phase.name == "DONE" for name in batch) and not policy.going_back(
            command.run
        )

    def _saw(self, event):
        self.seen[event] += 1
        return True


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def play(folder):
    seen = collections.Counter()
    for seed in range(SEEDS):
        try:
            World(folder / str(seed), seed, seen).play()
        except AssertionError as error:
            error.add_note(f"The seed is {seed}.")
            raise
    return seen


def test_the_rollout_keeps_its_promises_whatever_happens(tmp_path):
    seen = play(tmp_path)
    events = {
        "a kill",
        "a resumed run",
        "a rollback",
        "a second run",
        "a lost lock",
        "a failed gate after",
        "a failed hook",
    }
    kinds = {"UNWELL", "NO_LONGER_WELL", "STILL_UNWELL", "HELD_BACK", "FAILED", "GATE_BEFORE", "UNREACHABLE"}
    assert {event for event in events | kinds if seen[event] < 3} == set()


def each_node_takes_back_its_own_last_change(monkeypatch):
    def choose(run, named):
        for host, plan in run.plans().items():
            run.hosts[host] = Host(plan._replace(takes_back=plan.answer.runs.newest or "none"))
        return []

    monkeypatch.setattr(admission, "_choose_run", choose)


def a_verdict_ends_with_its_run(monkeypatch):
    monkeypatch.setattr(verdict, "save", lambda root, owed: None)


def unwell_nodes_of_a_stopped_run_are_forgotten(monkeypatch):
    monkeypatch.setattr(policy, "_inherited", lambda run, host: [])


def members_of_a_quorum_share_a_batch(monkeypatch):
    monkeypatch.setattr(schedule, "_control_planes", lambda plans: [])
    monkeypatch.setattr(schedule, "_batches_of_workers", lambda plans, down: [list(plans)] if plans else [])


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (each_node_takes_back_its_own_last_change, "It takes back more"),
        (a_verdict_ends_with_its_run, "before an owed gate has run"),
        (unwell_nodes_of_a_stopped_run_are_forgotten, "A rerun walks past"),
        (members_of_a_quorum_share_a_batch, "Two members of a quorum"),
    ],
)
def test_it_finds_a_fault_that_is_put_back(tmp_path, monkeypatch, fault, found):
    fault(monkeypatch)
    with pytest.raises(AssertionError, match=found):
        play(tmp_path)
