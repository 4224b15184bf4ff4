"""A service's command and environment.

The running systemd knows them best, so it is asked. It cannot answer for a copy of a machine, for a file that is only
planned, or for an edit that it has not loaded yet. Then the unit's files are read.
"""

from __future__ import annotations

import fnmatch
import functools
import os
from typing import Iterator, NamedTuple

from . import unit_syntax
from .commands import Runner
from .root import Root
from .systemd import Declared, Systemd

UNIT_DIR = "/etc/systemd/system"
WANTS = f"{UNIT_DIR}/multi-user.target.wants"
WORKER_UNIT = "kubenode-nfd-worker.service"
HEADER = "# Managed by kubenode.provision, which overwrites any edit."
SEARCH_PATH = (
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    UNIT_DIR,
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
)
_FIXED_SPECIFIERS = {
    "%": "%",
    "t": "/run",
    "S": "/var/lib",
    "C": "/var/cache",
    "L": "/var/log",
    "E": "/etc",
    "T": "/tmp",
    "V": "/var/tmp",
    "h": "/root",
    "u": "root",
    "U": "0",
    "i": "",
    "I": "",
}


class Service(NamedTuple):
    words: list[str]
    """ExecStart, with its variables not yet expanded."""
    environment: dict[str, str]
    start: str
    """ExecStart as it is written."""
    environment_files: list[str]

    def command(self) -> list[str]:
        return unit_syntax.expanded(self.words, self.environment)


def read_service(root: Root, unit: str) -> Service | None:
    """Return a service's command and environment, or None if there is no such service."""
    texts = texts_of(root, unit)
    if not texts:
        return None
    start = next(iter(values_of(texts, "ExecStart")), "")
    declared = _as_read(root, unit, texts, start)
    environment = {}
    if root.run:
        environment = dict(_inherited(root.run))
        loaded = _as_loaded(root.run, unit, texts) if texts == texts_of(root.unplanned(), unit) else None
        # systemd prints the command with no quotes, so where the two agree, our split of it is the better one.
        if loaded and " ".join(loaded.words).split() == " ".join(declared.words).split():
            loaded = loaded._replace(words=declared.words)
        declared = loaded or declared
    environment.update(word.partition("=")[::2] for word in declared.environment if "=" in word)
    # These files win over Environment=, whatever the order of the lines.
    files = [path for pattern in declared.environment_files for path in _matching(root, pattern)]
    for path in files:
        environment.update(unit_syntax.environment_file(root.read_optional(path) or ""))
    kept = {name: value for name, value in environment.items() if not {name, f"{name}={value}"} & set(declared.unset)}
    return Service(declared.words, kept, start, files)


def texts_of(root: Root, unit: str) -> tuple[str, ...]:
    return tuple(root.read_optional(path) or "" for path in files_of(root, unit))


def files_of(root: Root, unit: str) -> list[str]:
    """Return the unit's file and its drop-ins, in the order in which they apply."""
    main = next((f"{folder}/{unit}" for folder in SEARCH_PATH if root.exists(f"{folder}/{unit}")), None)
    if main is None:
        return []
    stem, dummy, kind = unit.rpartition(".")
    families = [f"{stem[: place + 1]}.{kind}" for place in reversed(range(len(stem))) if stem[place] == "-"]
    folders = [f"{folder}/{name}.d" for folder in SEARCH_PATH for name in (unit, *families)]
    folders += [f"{folder}/{kind}.d" for folder in SEARCH_PATH]
    drop_ins = {
        name: f"{folder}/{name}"
        for folder in reversed(folders)
        for name in root.names(folder)
        if name.endswith(".conf") and not name.startswith(".")
    }
    return [main, *(drop_ins[name] for name in sorted(drop_ins))]


def all_files(root: Root) -> Iterator[str]:
    """Yield every unit file and drop-in, whether or not it is in use."""
    for folder in dict.fromkeys(map(root.resolved, SEARCH_PATH)):
        for name in root.names(folder):
            path = f"{folder}/{name}"
            yield from [f"{path}/{inner}" for inner in root.names(path)] if name.endswith(".d") else [path]


def values_of(texts: tuple[str, ...], key: str) -> list[str]:
    """Return the values that a unit's files assign to a key. An empty assignment drops those before it."""
    values: list[str] = []
    for text in texts:
        for name, value in unit_syntax.assignments(text):
            if name == key:
                values = [*values, value] if value else []
    return values


def is_enabled(root: Root, unit: str) -> bool:
    return unit in root.names(WANTS)


def is_masked(root: Root, unit: str) -> bool:
    """Return whether the unit is masked for good. A mask below /run does not count, since it is gone after a boot."""
    path = os.path.join(root.path(UNIT_DIR), unit)
    return os.path.islink(path) and os.readlink(path) == "/dev/null"


def _as_read(root: Root, unit: str, texts: tuple[str, ...], start: str) -> Declared:
    specifiers = _specifiers(root, unit)

    def split(lines: list[str]) -> list[str]:
        return [unit_syntax.with_specifiers(word, specifiers) for line in lines for word in unit_syntax.words(line)]

    files = [unit_syntax.with_specifiers(line.lstrip("-"), specifiers) for line in values_of(texts, "EnvironmentFile")]
    return Declared(
        words=split([start.lstrip("-+!:")]),
        environment=split(values_of(texts, "Environment")),
        environment_files=files,
        unset=split(values_of(texts, "UnsetEnvironment")),
    )


def _specifiers(root: Root, unit: str) -> dict[str, str]:
    stem = unit.rpartition(".")[0]
    host = (root.read_optional("/proc/sys/kernel/hostname") or root.read_optional("/etc/hostname") or "").strip()
    machine = (root.read_optional("/etc/machine-id") or "").strip()
    of_unit = {"n": unit, "N": stem, "p": stem, "j": stem.rpartition("-")[2]}
    return {**_FIXED_SPECIFIERS, **of_unit, "H": host, "l": host.partition(".")[0], "m": machine}


def _matching(root: Root, pattern: str) -> list[str]:
    folder, name = os.path.split(pattern)
    if not set(name) & set("*?["):
        return [pattern]
    return [f"{folder}/{found}" for found in fnmatch.filter(root.names(folder), name) if not found.startswith(".")]


@functools.lru_cache(maxsize=None)
def _as_loaded(run: Runner, unit: str, texts: tuple[str, ...]) -> Declared | None:
    """Return what systemd has loaded for the unit.

    `texts` is only part of the cache's key, so that systemd is asked again once the unit's files have changed.
    """
    return Systemd(run).declared(unit)


@functools.lru_cache(maxsize=None)
def _inherited(run: Runner) -> dict[str, str]:
    return Systemd(run).default_environment()
