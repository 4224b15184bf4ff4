"""A root folder with containerd on it. The real program reads each config, and is never started."""

from __future__ import annotations

import re
import shlex
import shutil
import time
from collections.abc import Callable

import pytest

from plugins.module_utils.engine.plan import Plan
from plugins.module_utils.host import commands
from plugins.module_utils.host.root import Root
from plugins.module_utils.runtime import dumped, last_good, start
from plugins.module_utils.runtime.overlay import Overlay
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG, DEFAULT_ENDPOINT, Runtime, find

from . import containerd_releases, planning
from .image import FILES
from .root_folder import RootFolder

INSTALLERS = (FILES / DEFAULT_CONFIG[1:]).read_text()
UNIT = "containerd.service"
CERTS = "/etc/containerd/certs.d"


def releases(*versions: str) -> list[object]:
    """Return these releases as a test's parameters. One that has to be compiled is `slow`."""
    return [pytest.param(each, marks=[pytest.mark.slow] * (each in containerd_releases.FROM_GO)) for each in versions]


def default_config(version: str) -> str:
    """Return what `containerd config default` prints, with the two edits that Kubernetes' guide asks for."""
    text = commands.run(_program_of(version), "config", "default")
    text = text.replace("SystemdCgroup = false", "SystemdCgroup = true")
    return re.sub(r"registry\.k8s\.io/pause:[\d.]+", "lab.invalid/busybox:1", text) + "\n"


def _program_of(version: str) -> str:
    return str(containerd_releases.folder_of(version) / "containerd")


class ContainerdFolder:
    def __init__(self, folder: RootFolder, version: str = "2.1", config: str = INSTALLERS) -> None:
        self.folder = folder
        self.root = Root(str(folder.path))
        self.shown = {"KillMode": "process", "RequiredBy": "", "MainPID": "7", "SubState": "running", "Job": ""}
        """What systemd says of the unit."""
        self.starts = 0
        self.said = ""
        """What the step before the last start has written to the journal."""
        self.refuses: Callable[[dumped.Dump], str] = lambda values: ""
        """Stands for a rehearsal: it returns containerd's complaint about these settings."""
        folder.write(DEFAULT_CONFIG, config)
        folder.write("/run/containerd/containerd.sock", "")
        status = "Uid:\t0\t0\t0\t0\nNSpid:\t7"
        folder.add_device("/proc/7", {"comm": "containerd", "status": status, "cgroup": f"0::/system.slice/{UNIT}"})
        self.install(version)

    def install(self, version: str) -> None:
        """Put this release in the place of any other, and restart."""
        self.program = _program_of(version)
        self.folder.write(f"/usr/lib/systemd/system/{UNIT}", f"[Service]\nExecStart={self.program}\n")
        self.folder.at("/proc/7/exe").unlink(missing_ok=True)
        self.folder.at("/proc/7/exe").symlink_to(self.program)
        self.restart()

    def restart(self, *flags: str) -> None:
        """Work out the command as its unit would, and record that as the running one."""
        command = [self.program, *flags]
        if start.SCRIPT in (self.root.read_optional(start.drop_in_of(UNIT)) or ""):
            self.said = start.prepare(self.root, self.run, UNIT, lambda program, values, folder: self.refuses(values))
            command = shlex.split(self.root.read(start.SCRIPT))[1:]
            if self.root.exists(start.ATTEMPT):
                shutil.copy(self.folder.at(start.CONFIG), self.folder.at(last_good.FILE))
                self.folder.at(start.ATTEMPT).unlink()
        self.folder.write("/proc/7/cmdline", "\0".join(command))
        now = f"{(time.monotonic() + 0.01) * 1e6:.0f}"
        self.shown.update(InactiveExitTimestampMonotonic=now, ExecMainStartTimestampMonotonic=now)
        self.starts += 1

    def fail_to_start(self) -> None:
        """Leave what a start on our config leaves if containerd does not come up."""
        self.folder.write(start.ATTEMPT, "")

    def run(self, *words: str) -> str:
        if words[0] == self.program and words[-1] in ("dump", "migrate"):
            file = words[2] if words[1] == "--config" else DEFAULT_CONFIG
            inside = file if file.startswith(str(self.folder.path)) else self.root.path(file)
            return commands.run(self.program, "--config", inside, "config", words[-1])
        if words[0] == self.program or (words[0] == "sh" and "cksum" in words[2]):
            return commands.run(*words)
        if words[0] == "systemctl" and words[-1] == UNIT:
            if words[1] == "restart":
                self.restart()
            names = words[2].partition("=")[2].split(",")
            return "\n".join(f"{name}={self.shown.get(name, '')}" for name in names)
        return planning.runner()(*words)

    def plan(self, given: dict[str, object]) -> Plan:
        return planning.plan(self.folder, planning.node_spec(given), self.run)

    def overlay(self) -> Overlay:
        return Overlay(self.root, self.run, UNIT, self.running)

    def converge(self, given: dict[str, object], *roles: str) -> Plan:
        return planning.converge(self.folder, given, self.run, roles)

    @property
    def running(self) -> Runtime:
        found = find(self.root, self.run, DEFAULT_ENDPOINT)
        assert found
        return found

    def setting(self, *ending: str) -> list[str]:
        """Return the running containerd's value for each key that ends in these names."""
        values = self.running.values
        return [dumped.unquoted(value) for key, value in values.items() if key[-len(ending) :] == ending]
