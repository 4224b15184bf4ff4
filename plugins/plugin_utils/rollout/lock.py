"""The one lock of a run: where it is, and how it is taken, renewed and freed."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import os
import shlex
import socket
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.rollout_lock import FILE, Attempt, Holder, Unfinished
from .remote import Remote
from .state import Run

_SECONDS = 3600


def holder_of_this_run(task_vars: Mapping[str, Any], away: int) -> Holder:
    """Return this run as the holder of a lock.

    Call it from a task, whose process is a child of the playbook's. `away` is the time for a soak and a reboot.
    """
    user = f"uid {os.getuid()}"
    with contextlib.suppress(KeyError, OSError):
        user = getpass.getuser()
    job = f"AWX job {task_vars['awx_job_id']}, " if "awx_job_id" in task_vars else ""
    name = f"{job}{user} on {socket.gethostname()}, process {os.getppid()}"
    return Holder(name, _machine(), os.getppid(), _SECONDS + away)


def has_ended(holder: Holder) -> bool:
    """Return whether the process of a run is known to have ended. That can be known only on its very machine."""
    try:
        os.kill(holder.pid if holder.machine == _machine() else os.getpid(), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def hosts_to_lock(run: Run) -> list[str]:
    """Return the hosts on which to take the lock. Each run of an inventory begins with the same, whatever its limit.

    The run's own first host is added as a spare, which gets the lock only if none of the others answers.
    """
    scope, agenda = run.scope.get(), run.agenda.get()
    shared = [*scope.lock_hosts, *agenda.control_planes]
    return list(dict.fromkeys([*shared, agenda.batches[0][0]]))


def take(
    run: Run, remote: Remote, host: str, known_hosts: Collection[str], is_dead: Callable[[Holder], bool] = has_ended
) -> None:
    """Take the lock on one host, or stop the run if another has it. `known_hosts` are all of the inventory."""
    locks, scope = run.locks.get(), run.scope.get()
    is_spare = host not in (*scope.lock_hosts, *run.agenda.get().control_planes)
    if not locks.holder or run.obstacle.get() or (is_spare and locks.hosts):
        return
    try:
        said = remote.ask("lock", holder=locks.holder.to_json())
        other = None if said["refusal"] else Attempt.from_json(said).other
        # A run that held the Lease has ended, or will change nothing more, once we have that Lease.
        if other and (is_dead(other) or (other.has_lease and locks.lease)):
            said = remote.ask("lock", holder=locks.holder.to_json(), dead=other.to_json())
    except ProvisionError as error:
        if host == hosts_to_lock(run)[-1] and not locks.hosts:
            run.obstacle.set(f"The run cannot take its lock on any host. {host}: {remote.hidden(error)}")
        return
    attempt = Attempt() if said["refusal"] else Attempt.from_json(said)
    if said["refusal"] or attempt.other:
        run.obstacle.set(_refusal(run, attempt.other) if attempt.other else f"{host}: {said['refusal']}")
        return
    was_held_meanwhile = attempt.seconds_free is not None and attempt.seconds_free < time.monotonic() - scope.began
    run.locks.set(locks._replace(hosts=[*locks.hosts, host], is_plan_stale=locks.is_plan_stale or was_held_meanwhile))
    found, inherited = attempt.unfinished, run.inherited.get()
    if found and not (inherited and inherited.run_id >= found.run_id):
        watched = {each: pods for each, pods in found.watched.items() if each in known_hosts}
        fingerprints = {each: fingerprint for each, fingerprint in found.fingerprints.items() if each in known_hosts}
        run.inherited.set(found._replace(fingerprints=fingerprints, watched=watched))


def renew(run: Run, remote: Remote, host: str) -> None:
    """Renew the lock on one host, and stop the run if it has lost it. A host that does not answer is passed over."""
    holder, progress = run.locks.get().holder, run.progress.get()
    if not (holder and progress) or run.obstacle.get():
        return
    with contextlib.suppress(ProvisionError):
        if not remote.ask("renew", holder=holder.to_json(), unfinished=progress.to_json())["is_held"]:
            run.obstacle.set(f"This run has lost its lock on {host}, so another may have begun.")


def check_lease(run: Run, remote: Remote) -> None:
    try:
        if remote.cluster and remote.cluster.is_lease_lost():
            run.obstacle.set("This run has lost the cluster's Lease, so another may have begun.")
    except ProvisionError as error:
        run.obstacle.set(f"This run cannot tell whether it still has the cluster's Lease. {remote.hidden(error)}")


def release(run: Run, remote: Remote, left: Unfinished | None) -> None:
    """Free the lock on the connected host, and leave the note of what is unfinished. Otherwise the lock lapses."""
    holder = run.locks.get().holder
    with contextlib.suppress(ProvisionError):
        if holder:
            remote.ask("unlock", holder=holder.to_json(), unfinished=left.to_json() if left else None)


def _refusal(run: Run, other: Holder) -> str:
    hosts = ",".join(hosts_to_lock(run))
    command = shlex.join(["ansible", hosts, "--become", "-m", "file", "-a", f"path={FILE} state=absent"])
    return (
        f"Another run is changing these nodes: {other.name}. Run again once it has ended.\n"
        f"If it has died, its lock lapses in {other.seconds // 60 + 1} min. To free it now, with your inventory:\n"
        f"  {command}"
    )


def _machine() -> str:
    """Return a digest of the place in which our process ids hold: the host, its boot and the pid namespace.

    Containers on one machine each have their own process ids.
    """
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError):
        marks += [Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(str(marks).encode()).hexdigest()[:32]
