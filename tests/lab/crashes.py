"""A root folder on which a real change is killed, or finds the disk full, at a chosen rename, unlink or symlink.

The change runs in a forked child, whose audit hook sees each of those calls before it is made. The planner, the
transaction and the undo script are real. systemd, mkswap and the kubelet's vetting are fakes.
"""

from __future__ import annotations

import enum
import errno
import functools
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from plugins.module_utils.engine import history
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import CommandError, ProvisionError
from plugins.module_utils.host.lock import LOCK
from plugins.module_utils.host.root import Root
from plugins.module_utils.host.units import UNIT_DIR, WORKER_UNIT
from plugins.module_utils.kubelet.config import EVICTION_DEFAULTS
from plugins.module_utils.nfd.worker import service
from plugins.module_utils.run import planner, rollback, run_record, steps
from plugins.module_utils.run.answer import Answer
from plugins.module_utils.run.catalog import NodeSpec
from plugins.module_utils.run.machine import Machine
from plugins.plugin_utils import archive
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

from . import planning
from .root_folder import RootFolder

_ROLES = ("node_tuning", "kubelet", "swap", "nfd_worker", "feature_files")
# No other program is on the PATH of an undo script, so it cannot reach this machine's systemd or swap.
_REAL = ("sh", "timeout", "cat", "chmod", "cmp", "cut", "grep", "ln", "mkdir", "mv", "realpath", "rm", "rmdir", "sed")
# A kill loses nothing that is in the page cache, and a real `sync` would wait for every disk of this machine.
_DO_NOTHING = ("sync", "systemd-run", "swapon")
_POINTS = ("os.rename", "os.remove", "os.symlink")
_IN_MEMORY = ("/proc/", "/sys/", "/run/")
# The kubelet vets a config in this scratch folder while a plan is made, which is no part of the change.
_SCRATCH = "/run/kubenode-vet-"


class Fault(enum.Enum):
    KILL = "kill"
    FULL_DISK = "full disk"
    """From the crash point on, all that takes space on a disk fails. Files can still be removed."""


class Wanted:
    """A host's variables, and what the controller makes of them."""

    def __init__(self, variables: dict[str, object], run_id: str = "", goes_back: str = "") -> None:
        request = Request(Variables(variables.get, names=variables), _ROLES, goes_back)
        request.run_id = run_id
        self.spec = NodeSpec.from_json(request.module_options()["spec"])
        self._supplies = functools.cache(lambda needs: request.supplies(json.loads(needs)))

    def supplies(self, needs: Mapping[str, object]) -> dict[str, str]:
        return self._supplies(json.dumps(needs))


class Prepared(NamedTuple):
    """A change that is planned. Planning takes longer than the change, so every crash starts from the one plan."""

    wanted: Wanted
    supplies: dict[str, str]
    made: planner.NodePlan


class Ending(NamedTuple):
    points: list[str]
    """The crash points that the change has come to, such as `rename /etc/kubenode/nfd-worker.conf`."""
    was_killed: bool
    error: str
    """What the user is told of a change that has failed."""


class CrashingNode:
    def __init__(self, path: Path) -> None:
        self.folder = RootFolder(path / "root")
        self.root = Root(str(self.folder.path))
        self._copies = path / "copies"
        self._programs = path / "bin"
        self._is_full = False
        for folder in (self._copies, self._programs, *map(self.folder.at, ("/run/systemd/system", "/run/active"))):
            folder.mkdir(parents=True)
        self.folder.write("/proc/sys/kernel/osrelease", "6.12.0\n")
        # Otherwise a swap file would be refused whenever this machine's own disk is nearly full.
        self.folder.set_kubelet_config(
            evictionHard={**EVICTION_DEFAULTS, "nodefs.available": "0%", "imagefs.available": "0%"}
        )
        self.folder.write("/proc/7/comm", "python3\n")
        for name in (*_REAL, *_DO_NOTHING):
            (self._programs / name).symlink_to(shutil.which(name if name in _REAL else "true"))
        (self._programs / "systemctl").symlink_to(Path(__file__).with_name("guest") / "systemctl.sh")

    def save(self, name: str) -> None:
        shutil.rmtree(self._copies / name, ignore_errors=True)
        subprocess.run(["cp", "-a", self.folder.path, self._copies / name], check=True)

    def restore(self, name: str) -> None:
        subprocess.run(["rm", "-r", self.folder.path], check=True)
        subprocess.run(["cp", "-a", self._copies / name, self.folder.path], check=True)

    def plan(self, wanted: Wanted) -> Answer:
        return steps.plan(wanted.spec, self._machine())[0]

    def site(self, wanted: Wanted) -> Answer:
        """Plan, and make the change only if the plan has one, as the playbook does."""
        planned = self.plan(wanted)
        return self._change(wanted, wanted.supplies(planned.needs)) if planned.changed else planned

    def rollback(self) -> Answer:
        return self.site(Wanted({}, goes_back=rollback.NEWEST))

    def settings(self) -> dict[str, str]:
        """Describe each file that holds a setting, with those of the kernel and of the units that are active."""
        records = (history.FILE, run_record.FILE, LOCK, "/proc/7/environ")
        return {path: found for path, found in self.files().items() if path not in records}

    def prepare(self, wanted: Wanted) -> Prepared:
        supplies = wanted.supplies(self.plan(wanted).needs)
        return Prepared(wanted, supplies, planner.make(wanted.spec, self._machine().look(wanted.spec, supplies)))

    def crash(self, change: Prepared, fault: Fault | None = None, point: int = 0) -> Ending:
        """Make the change in a child, with the fault at the crash point of this index. With none, it runs through."""
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            try:
                self._change_in_child(change, fault, point, writing)
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            told = [json.loads(line) for line in pipe]
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert [text for kind, text in told if kind == "bug"] == []
        error = "".join(text for kind, text in told if kind == "error")
        return Ending([text for kind, text in told if kind == "point"], status == -signal.SIGKILL, error)

    def files(self) -> dict[str, str]:
        """Describe each file and link by its path. A folder that is left empty does no harm, so none is listed."""
        found = {}
        for folder, dummy, names in os.walk(self.folder.path):
            for path in (f"{folder}/{name}" for name in names):
                found[path.removeprefix(self.root.folder)] = _describe(path)
        return found

    def folders(self) -> list[str]:
        return sorted(folder.removeprefix(self.root.folder) for folder, *dummy in os.walk(self.folder.path))

    def run(self, *words: str) -> str:
        if words[:2] == ("systemctl", "show"):
            return "".join(f"{name}={value}\n" for name, value in self._properties(words[-1]).items())
        if words[0] == "mkswap":
            _write_swap_header(words[-1], words[words.index("--label") + 1])
            return ""
        if "--version" in words or "--exit-on-lock-contention" in words:
            return planning.runner()(*words)
        if self._is_full and words[0] == "ln":
            raise CommandError("ln: No space left on device", "")
        # With this limit, a shell can write nothing to a file.
        limit = ("sh", "-c", 'ulimit -f 0; exec "$@"', "full") if self._is_full and words[0] == "sh" else ()
        environment = {"PATH": str(self._programs), "NODE": self.root.folder}
        result = subprocess.run([*limit, *words], env=environment, capture_output=True, text=True, check=False)
        if result.returncode:
            raise CommandError(f"`{' '.join(words)}` failed: {result.stderr}", result.stderr)
        return result.stdout

    def _change(self, wanted: Wanted, supplies: Mapping[str, str]) -> Answer:
        return steps.change(wanted.spec, self._machine(), supplies, Disruption.REBOOT)

    def _machine(self) -> Machine:
        return Machine(Root(self.root.folder), self.run, sys.executable)

    def _properties(self, unit: str) -> dict[str, str]:
        shown = {"NeedDaemonReload": "no", "LoadState": "loaded", "Job": "", "StatusText": "", "MainPID": "0"}
        loaded = self.root.read_optional(f"/run/active/{unit}")
        if loaded is None:
            return {**shown, "ActiveState": "inactive", "SubState": "dead", "InactiveExitTimestampMonotonic": "0"}
        if unit == WORKER_UNIT:
            mark = service.mark_of(self.root.read_optional(f"{UNIT_DIR}/{unit}") or "")
            self.folder.at("/proc/7/environ").write_text(mark)
            shown.update(MainPID="7", StatusText=service.status(archive.REVISION, loaded))
        now = str(time.monotonic_ns() // 1000 + 1)
        return {**shown, "ActiveState": "active", "SubState": "running", "InactiveExitTimestampMonotonic": now}

    def _change_in_child(self, change: Prepared, fault: Fault | None, point: int, pipe: int) -> None:
        def tell(kind: str, text: str) -> None:
            os.write(pipe, f"{json.dumps([kind, text])}\n".encode())

        planner.make = lambda spec, node: change.made
        sys.addaudithook(self._hook(fault, point, tell))
        try:
            self._change(change.wanted, change.supplies)
        except ProvisionError as error:
            tell("error", str(error))
        except BaseException:
            tell("bug", traceback.format_exc())

    def _hook(self, fault: Fault | None, point: int, tell: Callable[[str, str], None]) -> Callable[[str, Any], None]:
        passed = 0

        def hook(event: str, arguments: Any) -> None:
            nonlocal passed
            path = _changed_path(event, arguments)
            if not path:
                return
            if not path.startswith(f"{self.root.folder}/"):
                raise SystemExit(f"A change to a root folder must not write {path}.")
            inside = path.removeprefix(self.root.folder)
            if event in _POINTS and not inside.startswith(_SCRATCH):
                tell("point", without_random_names(f"{event.removeprefix('os.')} {inside}"))
                if passed == point and fault is Fault.KILL:
                    os.kill(os.getpid(), signal.SIGKILL)
                self._is_full |= passed == point and fault is Fault.FULL_DISK
                passed += 1
            if self._is_full and event != "os.remove" and not inside.startswith(_IN_MEMORY):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

        return hook


def without_random_names(text: str) -> str:
    return re.sub(r"\b[0-9a-f]{8}\b", "*", text)


def _changed_path(event: str, arguments: Any) -> str | None:
    """Return the path that the call behind an audit event writes or removes, if it does."""
    if event in ("os.rename", "os.symlink"):
        return os.fspath(arguments[1])
    if event == "os.remove":
        name, folder = arguments
        path = os.fspath(name) if folder == -1 else f"{os.readlink(f'/proc/self/fd/{folder}')}/{name}"
        return path if os.path.lexists(path) else None
    opens_to_write = event == "open" and not isinstance(arguments[0], int) and arguments[2] & os.O_WRONLY
    return os.fspath(arguments[0]) if opens_to_write or event == "os.mkdir" else None


def _describe(path: str) -> str:
    if os.path.islink(path):
        return f"link to {os.readlink(path)}"
    with open(path, "rb") as stream:
        content = stream.read()
    if path.endswith(WORKER_UNIT):
        # Each installation of the worker gives its unit a new random mark.
        content = content.replace(service.mark_of(content.decode()).encode(), b"")
    return f"mode {os.stat(path).st_mode & 0o777:o}, {hashlib.sha1(content).hexdigest()}"


def _write_swap_header(path: str, label: str) -> None:
    with open(path, "r+b") as stream:
        stream.seek(1052)
        stream.write(label.encode())
        stream.seek(os.sysconf("SC_PAGE_SIZE") - len(b"SWAPSPACE2"))
        stream.write(b"SWAPSPACE2")
