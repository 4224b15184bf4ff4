"""A fleet in one process, on which the real rollout runs: its admission, policy, steps, checks, lock and summary.

The order of the steps is read from the playbooks' own files of tasks. A node keeps its lock, its verdict and its record
of runs with the real code, on a folder. What is fake is its one setting, its health, and the user's tasks.
"""

from __future__ import annotations

import dataclasses
import itertools
import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ChangeError, ProvisionError
from plugins.module_utils.host.files import put
from plugins.module_utils.host.rollout_lock import Holder
from plugins.module_utils.host.root import Root
from plugins.module_utils.parts.node_tuning import Spec
from plugins.module_utils.proof.node_status import NodeStatus
from plugins.module_utils.run import bookkeeping, rollback, run_record, verdict, watching
from plugins.module_utils.run.answer import Answer
from plugins.module_utils.run.catalog import NodeSpec
from plugins.module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK
from plugins.module_utils.run.run_record import Earlier, RecordedRun
from plugins.module_utils.run.visit import Visited
from plugins.plugin_utils.rollout import admission, continuity, hosts_of_plays, lock, policy, steps
from plugins.plugin_utils.rollout.host_plan import HostPlan, Safeguards
from plugins.plugin_utils.rollout.remote import Order
from plugins.plugin_utils.rollout.report import summary
from plugins.plugin_utils.rollout.state import HeldLease, Kind, Locks, Phase, Playbook, Run, Scope, Trouble

from .support import CHECKOUT

_TASKS = CHECKOUT / "playbooks/plays/tasks"
_PART = "node_tuning"


class Killed(BaseException):
    """The controller has died."""


@dataclasses.dataclass
class Node:
    name: str
    root: Root
    is_control_plane: bool
    value: str = "first"
    is_well: bool = True
    is_reachable: bool = True
    owes_hook: bool = False

    def look(self, seconds: float = 0, were_ready: Collection[str] = ()) -> NodeStatus:
        return NodeStatus(True, "" if self.is_well else "Its Node is not Ready.", name=self.name)

    def rollback_of(self, run_id: str) -> tuple[rollback.Rollback, str]:
        """Return what takes a run back, and the value that this leaves."""
        back = rollback.of(NodeSpec({_PART: Spec()}, None, goes_back=run_id), self.root)
        return back, back.spec.parts[_PART].sysctls["value"] if back.spec.parts else self.value

    def set(self, value: str, run_id: str, takes_back: str) -> None:
        record = run_record.load(self.root)
        if takes_back:
            record = record.taken_back(takes_back, [_PART])
        elif not record.so_far(run_id):
            record = record.with_run(RecordedRun(run_id, {_PART: Earlier({"sysctls": {"value": self.value}})}))
        put(self.root.path(run_record.FILE), run_record.text(record).encode())
        self.value = value


@dataclasses.dataclass
class Job:
    """One command, with its variables."""

    playbook: Playbook = Playbook.SITE
    value: str = ""
    limit: Collection[str] | None = None
    serial: tuple[str, ...] = ("1", "2")
    has_gate: bool = False
    soak: int = 0
    has_hooks: bool = False
    has_lease: bool = False
    max_down: int | None = None
    rollback_run: str = ""


class Observer:
    """Is told of all that happens, and says what fails. By default nothing does."""

    def before_task(self, command: Command, step: str) -> None:
        """Do nothing."""

    def on_change(self, command: Command, node: Node, value: str, takes_back: str) -> None:
        """Do nothing."""

    def after_change(self, command: Command, node: Node) -> None:
        """Do nothing."""

    def on_call(self, command: Command) -> None:
        """Do nothing."""

    def passes(self, command: Command, node: Node, tasks: str) -> bool:
        return True


class Fleet:
    def __init__(self, folder: Path, workers: str, control_planes: str = "") -> None:
        self.folder = folder
        self.nodes = {name: Node(name, Root(str(folder / name)), name in control_planes) for name in workers}
        self.nodes.update({name: Node(name, Root(str(folder / name)), True) for name in control_planes})
        for name in self.nodes:
            (folder / name / "run").mkdir(parents=True)
        self.alive: set[int] = set()
        self._pids = itertools.count(1)

    def values(self) -> dict[str, str]:
        return {name: node.value for name, node in self.nodes.items()}

    def run(self, job: Job, observer: Observer | None = None, seed: int = 0) -> Command:
        command = Command(self, job, observer or Observer(), next(self._pids), random.Random(seed))
        self.alive.add(command.pid)
        try:
            command.play()
        except Killed:
            command.was_killed = True
        self.alive.remove(command.pid)
        return command


class Command:
    """One ansible-playbook: the plays, with each task run for all hosts of its batch before the next."""

    def __init__(self, fleet: Fleet, job: Job, observer: Observer, pid: int, chance: random.Random) -> None:
        self.fleet, self.job, self.observer, self.pid = fleet, job, observer, pid
        self.run = Run(fleet.folder / f"run-{pid}")
        self.was_killed = False
        self.summary: list[str] = []
        self._chance = chance

    @property
    def has_succeeded(self) -> bool:
        return not (self.was_killed or policy.troubles(self.run) or self.run.obstacle.get())

    def play(self) -> None:
        run, nodes = self.run, self.fleet.nodes
        chosen = [name for name in nodes if self.job.limit is None or name in self.job.limit]
        control_planes = [name for name in nodes if nodes[name].is_control_plane]
        run.begin(Scope(chosen, control_planes, control_planes or list(nodes)[:1], began=time.monotonic()))
        self._plan(chosen)
        for host in lock.hosts_to_lock(run) if hosts_of_plays.to_lock_for(run) else ():
            lock.take(run, _Remote(self, host), host, nodes, lambda other: other.pid not in self.fleet.alive)
        if policy.must_plan_again(run):
            self._plan(chosen)
        for batch in run.agenda.get().batches if hosts_of_plays.to_change(run) else ():
            self._take_steps(batch, "batch.yml")
            if policy.has_stopped(run):
                break
        if going_back := policy.going_back(run):
            self._take_steps(going_back, "revert.yml")
        for host in run.locks.get().hosts:
            lock.release(run, _Remote(self, host), continuity.left_unfinished(run))
        self.summary = summary.lines(run, "rollback ") if policy.reporter(run) else []

    def _plan(self, hosts: list[str]) -> None:
        run, job = self.run, self.job
        takes_back = (job.rollback_run or rollback.NEWEST) if job.playbook is Playbook.ROLLBACK else ""
        for host in hosts:
            run.forget_plan(host)
            try:
                run.note_plan(host, _Remote(self, host).plan_host(takes_back, {}))
            except ChangeError as error:
                run.note_trouble(host, Trouble(Kind.UNREACHABLE, str(error)))
        try:
            admitted = admission.admit(run, admission.Terms(job.playbook, job.max_down, job.rollback_run))
        except ProvisionError as error:
            run.obstacle.set(str(error))
            return
        if admitted.schedule.all_batches() and not policy.has_stopped(run):
            lease = HeldLease("us", "") if job.has_lease else None
            if not run.locks.get().holder:
                run.locks.set(Locks(Holder(f"process {self.pid}", "here", self.pid, 3600), lease=lease))
            admission.start(run, admitted)

    def _take_steps(self, batch: Collection[str], file: str) -> None:
        left, inside = list(batch), set()
        for step, phase in steps_in(_TASKS / file):
            self.observer.before_task(self, step)
            for host in left[:1] if step == "renew" else self._chance.sample(left, len(left)):
                if not self._take(step, phase, host, inside):
                    left.remove(host)

    def _take(self, step: str, phase: str, host: str, inside: set[str]) -> bool:
        """Run one task for a host, and return whether it has passed. `inside` are those in a gate or between hooks."""
        run = self.run
        own = steps.Steps(run, _Remote(self, host), host)
        if step == "renew":
            for locked in run.locks.get().hosts:
                steps.renew_lock(run, _Remote(self, locked), host, locked)
        elif step == "check":
            for number, visit in enumerate(policy.visits(run, host)):
                steps.Steps(run, _Remote(self, visit.host), host).check(number)
        elif step == "enter_gate":
            inside.update([host] * own.enter_gate(Phase[f"GATE_{phase.upper()}"]))
        elif step == "change":
            own.begin_change()
            inside.update([host] * (run.hosts[host].phase is Phase.HOOK_BEFORE))
        elif step in ("soak", "confirm", "plan_revert"):
            getattr(own, step)()
        elif host in inside:
            return self._take_inside(step, phase, own, host, inside)
        return True

    def _take_inside(self, step: str, phase: str, own: steps.Steps, host: str, inside: set[str]) -> bool:
        if step == "hooks change":
            try:
                own.change_between_hooks()
            except ProvisionError:
                return False
        elif step in ("pass_gate", "hooks finish"):
            inside.remove(host)
            (own.pass_gate if step == "pass_gate" else own.leave_hooks)()
        else:
            return self.observer.passes(self, self.fleet.nodes[host], f"{step} {phase}".strip())
        return True


class _Remote:
    def __init__(self, command: Command, host: str) -> None:
        self._command = command
        self._node = command.fleet.nodes[host]
        self.cluster = self if command.job.has_lease else None

    def ask(self, step: str, **given: object) -> Mapping[str, Any]:
        nodes = self._command.fleet.nodes.values()

        def fault_of_etcd(seconds: float) -> str:
            return "".join(f"{each.name} is down." for each in nodes if each.is_control_plane and not each.is_well)

        if step in bookkeeping.STEPS:
            return self._call(lambda: bookkeeping.STEPS[step](self._node.root, **given))
        return self._call(lambda: Visited(self._node.root, self._node.look, fault_of_etcd).answer(step, given))

    def plan_host(self, takes_back: str, undo_on_controller: Mapping[str, Any]) -> HostPlan:
        return self._call(lambda: self._plan(takes_back))

    def change_host(self, order: Order) -> Answer:
        node, command, takes_back = self._node, self._command, order.plan.takes_back
        value = node.rollback_of(takes_back)[1] if takes_back else command.job.value

        def change() -> Answer:
            answer = self._answer_for(value)
            if answer.changed:
                command.observer.on_change(command, node, value, takes_back)
                node.set(value, order.run_id, takes_back)
                command.observer.after_change(command, node)
            return answer

        watch = watching.HealthWatch(order.run_id, takes_back or value, takes_back, 0, order.is_last_check)
        return self._call(
            lambda: watching.change(node.root, change, node.look, watch) if order.is_watched else change()
        )

    def set_hook_owed(self, owed: bool) -> None:
        self._call(lambda: setattr(self._node, "owes_hook", owed))

    def hidden(self, error: object) -> str:
        return str(error)

    def say(self, line: str) -> None:
        """Print nothing."""

    def sleep_until(self, moment: float) -> None:
        self._command.observer.on_call(self._command)

    def is_lease_lost(self) -> bool:
        return False

    def fault_of(self, node: str, were_ready: Collection[str], seconds: int) -> str:
        return self._command.fleet.nodes[node].look().fault

    def fault_of_control_planes(self, but: str, seconds: int) -> str:
        return ""

    def _call(self, call: Callable[[], Any]) -> Any:
        """Run a module. The controller may die before it, or before it hears the answer."""
        self._command.observer.on_call(self._command)
        if not self._node.is_reachable:
            raise ChangeError("The connection was lost.")
        answer = call()
        self._command.observer.on_call(self._command)
        return answer

    def _answer_for(self, value: str) -> Answer:
        changes = [Change("value", self._node.value, value)] if value != self._node.value else []
        return Answer(bool(changes), changes, disruption=Disruption.RESTART if changes else Disruption.NONE)

    def _plan(self, takes_back: str) -> HostPlan:
        node, job = self._node, self._command.job
        back, value = node.rollback_of(takes_back) if takes_back else (None, job.value)
        answer = self._answer_for(value)._replace(
            is_control_plane=node.is_control_plane,
            node_name=node.name,
            status=node.look(),
            owed=verdict.load(node.root),
            owes_hook=node.owes_hook,
            runs=rollback.runs_of(node.root),
            obstacle=back.obstacle if back else "",
            fingerprint=back.spec.goes_back if back else value,
        )
        hooks = answer.hooks_to_run([BEFORE_HOOK, AFTER_HOOK] if job.has_hooks else [])
        files = {"kubenode_gate": "gate.yml"} if job.has_gate else {}
        return HostPlan(answer, hooks, Safeguards(job.serial, "", job.soak, files), takes_back=takes_back)


_STEPS_IN: dict[tuple[Path, str], list[tuple[str, str]]] = {}


def steps_in(file: Path, phase: str = "") -> list[tuple[str, str]]:
    """Return each step of a file of tasks in order, with the gate's phase. The user's tasks go by their variable."""
    if (file, phase) not in _STEPS_IN:
        _STEPS_IN[file, phase] = list(_steps_of(yaml.safe_load(file.read_text()), phase))
    return _STEPS_IN[file, phase]


def _steps_of(tasks: list[dict[str, Any]], inherited: str) -> Iterator[tuple[str, str]]:
    for task in tasks:
        phase = task.get("vars", {}).get("kubenode_gate_phase", inherited)
        file = task.get("ansible.builtin.import_tasks") or task.get("ansible.builtin.include_tasks") or ""
        if file == "kubenode_maintain_steps.yml":
            continue  # The simulated fleets run no `maintain`.
        if "block" in task:
            yield from _steps_of(task["block"], phase)
        elif "ansible.builtin.include_role" in task:
            for name in ("before_hook", "change_and_after_hook"):
                yield from steps_in(CHECKOUT / f"roles/kubelet/tasks/{name}.yml")
        elif file.endswith(".yml"):
            yield from steps_in(_TASKS / Path(file).name, phase)
        elif file:
            yield file.strip("{ }"), phase
        elif "kubenode.provision._change" in task:
            yield f"hooks {task['kubenode.provision._change']['step']}", phase
        elif "ansible.builtin.meta" not in task:
            yield task["kubenode.provision._rollout"]["step"], phase
