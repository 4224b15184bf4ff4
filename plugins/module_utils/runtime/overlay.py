"""Settings of ours for containerd, in files that lie over the installer's.

A drop-in for its unit starts containerd on a file of ours, which imports the installer's config and then our settings.
Neither file states a `version`, so the installer's holds, also after an upgrade changes it.
"""

from __future__ import annotations

import glob
import json
import os
import re
import tempfile
from typing import Mapping

from ..host.commands import Runner
from ..host.errors import ProvisionError, some
from ..host.files import put
from ..host.root import CONFIG_DIR, Root
from ..host.systemd import Systemd
from ..host.unit_syntax import command_line
from ..host.units import HEADER, UNIT_DIR, read_service
from .settings import CRI, IMAGES, Runtime, dump, option

_MAIN_FILE = f"{CONFIG_DIR}/containerd.toml"
_SETTINGS_FILE = f"{CONFIG_DIR}/containerd-pulls.toml"
_DROP_IN = "90-kubenode.conf"
_DEFAULT_CONFIG = "/etc/containerd/config.toml"


class UnsafeError(ProvisionError):
    """Its text ends a sentence that begins with what we cannot do, and `because`."""


class Overlay:
    def __init__(self, root: Root, run: Runner, runtime: Runtime) -> None:
        self._root = root
        self._run = run
        self.runtime = runtime
        self._drop_in = f"{UNIT_DIR}/{runtime.unit}.d/{_DROP_IN}"
        self.paths = (_SETTINGS_FILE, _MAIN_FILE, self._drop_in)
        is_in_use = option(runtime.command, "--config", "-c") == _MAIN_FILE
        service = read_service(root.after({self._drop_in: None}), runtime.unit)
        self._start = service.start if service else ""
        self._their_command = service.command() if service and is_in_use else list(runtime.command)
        self.their_file = option(self._their_command, "--config", "-c") or _DEFAULT_CONFIG
        self.theirs = dump(run, runtime.program, self.their_file) if is_in_use else runtime.values
        """What containerd's settings would be without ours."""

    def files(self, settings: Mapping[str, int | str]) -> dict[str, str | None]:
        """Return the text of each file, in an order that is safe to stop in. With no settings, they all go."""
        if not settings:
            return dict.fromkeys(reversed(self.paths))
        self._check_has_own_unit()
        if not self._root.exists(self.their_file):
            raise UnsafeError(f"it runs without {self.their_file}")
        files: dict[str, str | None] = {
            _SETTINGS_FILE: f"{HEADER}\n{self._working_text(settings)}",
            _MAIN_FILE: f"{HEADER}\n{self._importing(_SETTINGS_FILE)}",
            self._drop_in: f"{HEADER}\n[Service]\nExecStart=\nExecStart={self._start_on_our_file()}\n",
        }
        coming = read_service(self._root.after(files), self.runtime.unit)
        if not coming or option(coming.command(), "--config", "-c") != _MAIN_FILE:
            raise UnsafeError(f"its config file cannot be named in a drop-in for {self.runtime.unit}")
        return files

    def left_to_the_user(self, settings: Mapping[str, int | str], reason: UnsafeError) -> str:
        """Return a warning that gives the lines which we cannot add safely."""
        is_generated = "/agent/etc/containerd/" in self.their_file
        place = f"the template of {self.their_file}" if is_generated else self.their_file
        is_for_mirrors = any(key.endswith("config_path") for key in settings)
        return (
            f"We cannot change containerd safely, because {reason}. "
            f"{'Pods do not use the mirrors' if is_for_mirrors else 'Its limit stays'} until you add this to {place} "
            f"and restart it: {' '.join(as_toml(settings).splitlines())}"
        )

    def check_restart(self) -> None:
        """Refuse a restart that would kill containers, stop another unit, or apply someone else's edit."""
        unit = self.runtime.unit
        systemd = Systemd(self._run)
        shown = systemd.properties(unit, "KillMode", "RequiredBy", "BoundBy", "ConsistsOf")
        if shown.pop("KillMode") != "process":
            raise UnsafeError(f"{unit} lacks KillMode=process, so its restart would kill containers")
        tied = [other for others in shown.values() for other in others.split() if not systemd.is_stopped(other)]
        if tied:
            raise UnsafeError(f"its restart would also restart {some(tied)}")
        started = systemd.started_at(unit) or 0
        edited = [path for path in self._their_files() if os.stat(path).st_mtime > started]
        service = read_service(self._root, unit)
        if service and service.command()[1:] != list(self.runtime.command[1:]):
            edited.append(unit)
        if edited:
            raise UnsafeError(f"{some(edited)} changed after it started, and a restart would apply that too")

    def _check_has_own_unit(self) -> None:
        if Systemd(self._run).show(self.runtime.unit, "MainPID") != str(self.runtime.pid):
            raise UnsafeError(f"{self.runtime.unit} starts it, and writes its config anew each time")

    def _start_on_our_file(self) -> str:
        """containerd refuses both forms of a flag at once, and takes the last of one form."""
        is_short = any(word.partition("=")[0] == "-c" for word in self._their_command)
        return f"{self._start} {command_line('-c' if is_short else '--config', _MAIN_FILE)}"

    def _importing(self, ours: str) -> str:
        return f"imports = {json.dumps([os.path.join('/', self.their_file), ours])}\n"

    def _working_text(self, settings: Mapping[str, int | str]) -> str:
        """containerd 2 moves the keys of an older config to their new table, over ours. So we try the old table too."""
        in_old_table = {key.replace(IMAGES, CRI): value for key, value in settings.items()}
        expected = {**self.theirs, **{key: str(value) for key, value in settings.items()}}
        unexpected: list[str] = []
        for text in dict.fromkeys([as_toml(settings), as_toml(in_old_table)]):
            found = self._dump_with(text)
            unexpected = sorted(key for key in {*found, *expected} - {"imports"} if found.get(key) != expected.get(key))
            if not unexpected:
                return text
        names = [key.rpartition(".")[2] for key in unexpected]
        raise UnsafeError(f"a file of ours would also change its {some(names)}")

    def _dump_with(self, text: str) -> Mapping[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            put(f"{folder}/ours.toml", text.encode(), durable=False)
            put(f"{folder}/main.toml", self._importing(f"{folder}/ours.toml").encode(), durable=False)
            try:
                return dump(self._run, self.runtime.program, f"{folder}/main.toml")
            except ProvisionError:
                raise UnsafeError("it does not read a config that imports the installer's") from None

    def _their_files(self) -> list[str]:
        imports = re.findall(r"""['"]([^'"]+)['"]""", self.theirs.get("imports", ""))
        patterns = [os.path.join(os.path.dirname(self.their_file), each) for each in (self.their_file, *imports)]
        return sorted({path for pattern in patterns for path in glob.glob(self._root.path(pattern))})


def installed_files(root: Root) -> list[str]:
    """Return the overlay's files that exist, in an order that is safe to remove them in. containerd need not run."""
    drop_ins = [f"{UNIT_DIR}/{name}/{_DROP_IN}" for name in root.names(UNIT_DIR) if name.endswith(".service.d")]
    ours = [path for path in drop_ins if _MAIN_FILE in (root.read_optional(path) or "")]
    return ours + [path for path in (_MAIN_FILE, _SETTINGS_FILE) if root.exists(path)]


def as_toml(settings: Mapping[str, int | str]) -> str:
    """Write settings as TOML. A key is such as plugins.io.containerd.cri.v1.images.registry.config_path."""
    tables: dict[str, list[str]] = {}
    for key, value in settings.items():
        words = key.split(".")
        table = ".".join(["plugins", json.dumps(".".join(words[1:6])), *words[6:-1]])
        tables.setdefault(table, []).append(f"{words[-1]} = {json.dumps(value)}\n")
    return "".join(f"[{table}]\n{''.join(lines)}" for table, lines in tables.items())
