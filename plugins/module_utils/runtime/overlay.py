"""containerd as its installer has set it up, and what it takes to lay our settings over that.

Under a unit of its own, `start.py` does that at each start. k3s and RKE2 start containerd themselves, and may offer a
folder of drop-ins.
"""

from __future__ import annotations

import glob
import os
import tempfile

from ..host.commands import Runner
from ..host.errors import CommandError, ProvisionError, some
from ..host.files import put
from ..host.root import CONFIG_DIR, Root
from ..host.systemd import Systemd
from ..host.units import HEADER, UNIT_DIR
from . import dumped, start, tables
from .dumped import Dump
from .settings import Runtime, config_file, described, dump, release_of

FILES_OF_0_2 = (f"{CONFIG_DIR}/containerd.toml", f"{CONFIG_DIR}/containerd-pulls.toml")
"""Release 0.2.0 started containerd on the first, which imports the installer's config and the second."""
_SCRATCH = "@SCRATCH@"
_RANCHER_DROP_IN = "90-kubenode.toml"


class UnsafeError(ProvisionError):
    """Its text ends a sentence that begins with what we cannot do, and `because`."""


class Overlay:
    def __init__(self, root: Root, run: Runner, unit: str, running: Runtime | None) -> None:
        self._root = root
        self._run = run
        self.unit = unit
        self.running = running
        self.has_own_unit = not running or Systemd(run).show(unit, "MainPID") == str(running.pid)
        self.service = start.installers_service(root, unit) if self.has_own_unit else None
        self.command = self.service.command() if self.service else list(running.command if running else ())
        self.program = running.program if running else self.command[0]
        self.their_file = config_file(self.command)
        is_on_their_file = running and config_file(running.command) == self.their_file
        self.theirs = running.values if running and is_on_their_file else dump(run, self.program, self.their_file)
        """What containerd's settings would be without ours."""
        self.rancher_drop_in = None if self.has_own_unit else self._find_drop_in()
        if self.rancher_drop_in and root.exists(self.rancher_drop_in):
            self.theirs = self._importing("")

    @property
    def present(self) -> Runtime:
        """containerd as it runs, or if it is down, as its installer has set it up."""
        return self.running or described(self.theirs, self.command)._replace(program=self.program, unit=self.unit)

    def release(self) -> tuple[int, ...]:
        return release_of(self._run, self.program)

    def vetted(self, values: Dump) -> Dump:
        """Return what containerd itself makes of these settings. A key that it does not know is then missing."""
        try:
            if self.has_own_unit:
                return self._dump_of({"config.toml": start.config_text(values)})
            return self._importing(self.rancher_text(values))
        except CommandError as error:
            reason = error.output.strip().rpartition("containerd: ")[2]
            raise ProvisionError(f"containerd would not start with these settings. It says: {reason}") from None

    def rancher_text(self, values: Dump) -> str:
        """Return our drop-in, in the version of the file that imports it. Another would change how that is read."""
        if not self.rancher_drop_in:
            raise UnsafeError(f"{self.unit} writes {self.their_file} anew at each start, and that imports no drop-ins")
        written = dumped.parse(self._root.read(self.their_file))
        version: Dump = {("version",): written.get(("version",), values[("version",)]).partition("#")[0].strip()}
        ours = {tables.placed(version, key): value for key, value in values.items() if self.theirs.get(key) != value}
        return f"{HEADER}\n{dumped.as_text({**ours, **version})}"

    def check_restart(self) -> None:
        """Refuse a restart that would kill containers, stop another unit, or apply someone else's edit."""
        if not self.running:
            return
        systemd = Systemd(self._run)
        shown = systemd.properties(self.unit, "KillMode", "RequiredBy", "BoundBy", "ConsistsOf")
        if shown.pop("KillMode") != "process":
            raise UnsafeError(f"{self.unit} lacks KillMode=process, so its restart would kill containers")
        tied = [other for others in shown.values() for other in others.split() if not systemd.is_stopped(other)]
        if tied:
            raise UnsafeError(f"its restart would also restart {some(tied)}")
        started = systemd.started_at(self.unit) or 0
        edited = [path for path in self._their_files() if os.stat(path).st_mtime > started]
        present = list(self.running.command)
        is_on_our_file = config_file(present) in (start.CONFIG, FILES_OF_0_2[0])
        if self.command[1:] != present[1 : -2 if is_on_our_file else None]:
            edited.append(self.unit)
        if edited:
            raise UnsafeError(
                f"{some(edited)} changed after it started, and a restart would apply that too. Revert that edit, or "
                f"run `systemctl restart {self.unit}`"
            )

    def _imports(self) -> list[str]:
        patterns = dumped.texts_in(self.theirs.get(("imports",), ""))
        return [os.path.join(os.path.dirname(self.their_file), pattern) for pattern in patterns]

    def _their_files(self) -> list[str]:
        patterns = [self.their_file, *self._imports()]
        return sorted({path for pattern in patterns for path in glob.glob(self._root.path(pattern))})

    def _find_drop_in(self) -> str | None:
        """Return the path for our drop-in, or None if the config imports no folder of them."""
        # A dump names the files that an import has found, so the pattern is taken from the config itself.
        config = dumped.parse(self._root.read_optional(self.their_file) or "")
        patterns = [each for each in dumped.texts_in(config.get(("imports",), "")) if each.endswith(".toml.d/*.toml")]
        folders = (os.path.join(os.path.dirname(self.their_file), os.path.dirname(each)) for each in patterns)
        return next((f"{folder}/{_RANCHER_DROP_IN}" for folder in folders), None)

    def _importing(self, ours: str) -> Dump:
        """Dump a copy of the installer's config and its drop-ins, with this text for ours."""
        folder, name = os.path.split(self.rancher_drop_in or "")
        files = {
            f"drop-ins/{each}": self._root.read(f"{folder}/{each}")
            for each in self._root.names(folder)
            if each.endswith(".toml")
        }
        lines = self._root.read(self.their_file).splitlines(True)
        main = "".join(line for line in lines if not line.startswith("imports"))
        return self._dump_of(
            {**files, f"drop-ins/{name}": ours, "config.toml": f'imports = ["{_SCRATCH}/drop-ins/*.toml"]\n{main}'}
        )

    def _dump_of(self, files: dict[str, str]) -> Dump:
        # /run is in memory, so no password reaches a disk.
        with tempfile.TemporaryDirectory(prefix="kubenode-vet-", dir=self._root.path("/run")) as scratch:
            for name, text in files.items():
                if text:
                    put(f"{scratch}/{name}", text.replace(_SCRATCH, scratch).encode(), 0o600, durable=False)
            return dump(self._run, self.program, f"{scratch}/config.toml")


def units_with_our_drop_in(root: Root) -> list[str]:
    units = [name[: -len(".d")] for name in root.names(UNIT_DIR) if name.endswith(".service.d")]
    texts = {unit: root.read_optional(start.drop_in_of(unit)) or "" for unit in units}
    return [unit for unit, text in texts.items() if start.SCRIPT in text or FILES_OF_0_2[0] in text]
