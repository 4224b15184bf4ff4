"""A root folder with containerd on it. The real program reads each config, and is never started."""

from __future__ import annotations

import shlex
import time

from plugins.module_utils.engine.plan import Plan
from plugins.module_utils.host import commands
from plugins.module_utils.host.root import Root
from plugins.module_utils.runtime import dumped, start
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG, DEFAULT_ENDPOINT, Runtime, find

from . import debian, planning
from .image import FILES
from .root_folder import RootFolder

RELEASES = {"1.6": "bookworm", "1.7": "trixie", "2.1": "forky"}
INSTALLERS = (FILES / DEFAULT_CONFIG[1:]).read_text()
UNIT = "containerd.service"
CERTS = "/etc/containerd/certs.d"


class ContainerdFolder:
    def __init__(self, folder: RootFolder, version: str = "2.1", config: str = INSTALLERS) -> None:
        self.folder = folder
        self.root = Root(str(folder.path))
        self.program = str(debian.program_of("containerd", "containerd", RELEASES[version]))
        self.shown = {"KillMode": "process", "RequiredBy": "", "MainPID": "7", "SubState": "running", "Job": ""}
        """What systemd says of the unit."""
        self.starts = 0
        folder.write(DEFAULT_CONFIG, config)
        folder.write(f"/usr/lib/systemd/system/{UNIT}", f"[Service]\nExecStart={self.program}\n")
        folder.write("/run/containerd/containerd.sock", "")
        status = "Uid:\t0\t0\t0\t0\nNSpid:\t7"
        folder.add_device("/proc/7", {"comm": "containerd", "status": status, "cgroup": f"0::/system.slice/{UNIT}"})
        folder.at("/proc/7/exe").symlink_to(self.program)
        self.restart()

    def restart(self, *flags: str) -> None:
        """Do what its unit would."""
        command = [self.program, *flags]
        if start.SCRIPT in (self.root.read_optional(start.drop_in_of(UNIT)) or ""):
            start.prepare(self.root, self.run, UNIT)
            command = shlex.split(self.root.read(start.SCRIPT))[1:]
            self.folder.at(start.ATTEMPT).unlink()
        self.folder.write("/proc/7/cmdline", "\0".join(command))
        now = f"{(time.monotonic() + 0.01) * 1e6:.0f}"
        self.shown.update(InactiveExitTimestampMonotonic=now, ExecMainStartTimestampMonotonic=now)
        self.starts += 1

    def run(self, *words: str) -> str:
        if words[0] == self.program and "dump" in words:
            file = words[2] if words[1] == "--config" else DEFAULT_CONFIG
            inside = file if file.startswith(str(self.folder.path)) else self.root.path(file)
            return commands.run(self.program, "--config", inside, "config", "dump")
        if words[0] == self.program:
            return commands.run(*words)
        if words[0] == "systemctl" and words[-1] == UNIT:
            if words[1] == "restart":
                self.restart()
            names = words[2].partition("=")[2].split(",")
            return "\n".join(f"{name}={self.shown.get(name, '')}" for name in names)
        return planning.runner()(*words)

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
