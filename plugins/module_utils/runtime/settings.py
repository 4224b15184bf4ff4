"""What the container runtime says of its own settings."""

from __future__ import annotations

import contextlib
import os
import re
from functools import partial
from typing import NamedTuple, Sequence

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import dumped, handlers, tables
from .dumped import Dump, text_at

DEFAULT_ENDPOINT = "unix:///run/containerd/containerd.sock"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
# k3s runs its containerd from its data folder, and wipes that process's command line.
_OF_K3S = re.compile(r"(.*)/data/[^/]+/bin/containerd")
# A build of containerd may lack these, and a config may name them all the same.
_OPTIONAL_SNAPSHOTTERS = ("aufs", "btrfs", "devmapper", "zfs")


class Runtime(NamedTuple):
    name: str
    cgroup_driver: str
    pause_image: str
    image_folder: str
    tells_its_driver: bool
    """A kubelet from 1.31 on then takes the runtime's cgroup driver, and ignores its own setting."""
    socket: str
    values: Dump
    """All its settings."""
    program: str = ""
    command: Sequence[str] = ()
    pid: int = 0
    unit: str = ""

    @property
    def is_containerd(self) -> bool:
        return self.name == "containerd"


def socket_of(endpoint: str) -> str:
    return endpoint.rpartition("unix://")[2]


def find(root: Root, run: Runner, endpoint: str) -> Runtime | None:
    """Return the containerd or CRI-O that runs behind this endpoint, or None if none answers."""
    wanted = os.path.realpath(root.path(socket_of(endpoint)))
    for name, ask in (("containerd", _ask_containerd), ("crio", _ask_crio)):
        for pid in proc.processes_named(root, name):
            # One that runs in a pod has a config of its own, and may be anyone's program.
            with contextlib.suppress(OSError, ProvisionError, KeyError):
                if _is_the_hosts(root, pid):
                    # The containerd of k3s is a link to k3s itself, which goes by the name that it is called with.
                    program = os.path.join(os.path.dirname(os.readlink(f"{root.path(f'/proc/{pid}')}/exe")), name)
                    command = _command_of(root, pid, program)
                    runtime = ask(run, program, command)
                    if os.path.realpath(root.path(runtime.socket)) == wanted:
                        unit = re.findall(r"[^/]+\.service", root.read(f"/proc/{pid}/cgroup"))[-1]
                        return runtime._replace(program=program, command=command, pid=pid, unit=unit)
    return None


def dump(run: Runner, program: str, file: str) -> Dump:
    """Ask containerd what settings it would have with this config, or with none, its default one."""
    ask = partial(run, program, *(["--config", file] if file else []), "config")
    values = dumped.parse(ask("dump"))
    # Up to 2.0.5, `dump` claims the new version and leaves the CRI plugin's settings of an older file out.
    if tables.is_of_release_2_0(values):
        return dumped.parse(ask("migrate"))
    return {**values, **_with_full_names(values, ask)}


def _with_full_names(values: Dump, ask: Runner) -> Dump:
    """Return the lists of plugins that have a short name in them, with each name in full.

    A file with no version names plugins such as `zfs`. containerd 1 dumps those as version 2, which takes no such name.
    """
    lists = {key: dumped.texts_in(values.get(key, "")) for key in (("disabled_plugins",), ("required_plugins",))}
    short = {key: names for key, names in lists.items() if any("." not in name for name in names)}
    if not short:
        return {}
    plugins = [key[1] for key in dumped.parse(ask("default")) if key[0] == "plugins"]
    plugins += [f"io.containerd.snapshotter.v1.{name}" for name in _OPTIONAL_SNAPSHOTTERS]
    full = {plugin.rpartition(".")[2]: plugin for plugin in plugins}
    return {key: dumped.toml([full.get(name, name) for name in names]) for key, names in short.items()}


def release_of(run: Runner, program: str) -> tuple[int, ...]:
    """Return the numbers of containerd's release, or none if it does not tell them."""
    found = re.search(r" v?(\d+)\.(\d+)\.(\d+)", run(program, "--version"))
    return tuple(map(int, found.groups())) if found else ()


def config_file(command: Sequence[str]) -> str:
    return option(command, "--config", "-c") or DEFAULT_CONFIG


def _command_of(root: Root, pid: int, program: str) -> list[str]:
    command = root.read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
    of_k3s = _OF_K3S.fullmatch(program)
    if not of_k3s or any(word.strip() for word in command[1:]):
        return command
    agent = f"{of_k3s[1]}/agent"
    socket = "/run/k3s/containerd/containerd.sock"
    return [program, "-c", f"{agent}/etc/containerd/config.toml", "-a", socket, "--root", f"{agent}/containerd"]


def _is_the_hosts(root: Root, pid: int) -> bool:
    status = root.read(f"/proc/{pid}/status")
    cgroup = root.read(f"/proc/{pid}/cgroup")
    is_roots = re.search(r"(?m)^Uid:\t0\t0\t", status) and re.search(r"(?m)^NSpid:\t\d+$", status)
    return bool(is_roots and ".service" in cgroup and "kubepods" not in cgroup)


def _ask_containerd(run: Runner, program: str, command: list[str]) -> Runtime:
    return described(dump(run, program, option(command, "--config", "-c")), command)


def described(values: Dump, command: Sequence[str]) -> Runtime:
    """Describe a containerd that has these settings and this command line."""
    pause = text_at(values, *tables.placed(values, (*tables.CRI, "sandbox_image")))
    folder = option(command, "--root") or text_at(values, "root")
    socket = listening_on(values, command)
    driver = handlers.driver_of(values, handlers.default(values))
    return Runtime("containerd", driver, pause, folder, tables.is_split(values), socket, values)


def listening_on(values: Dump, command: Sequence[str]) -> str:
    """Return the socket of a containerd that has these settings and this command line."""
    configured = text_at(values, *tables.placed(values, ("grpc", "address")))
    return option(command, "--address", "-a") or configured or socket_of(DEFAULT_ENDPOINT)


def _ask_crio(run: Runner, program: str, command: list[str]) -> Runtime:
    values = dumped.parse(run(program, "status", "config"))
    driver, pause, folder, socket = (
        dumped.unquoted(values[("crio", *key)])
        for key in (("runtime", "cgroup_manager"), ("image", "pause_image"), ("root",), ("api", "listen"))
    )
    return Runtime("CRI-O", driver, pause, folder, True, socket, values)


def option(command: Sequence[str], *names: str) -> str:
    """Return the last value of a flag with one of these names, or an empty text."""
    found = ""
    for word, following in zip(command, [*command[1:], ""]):
        name, joined, value = word.partition("=")
        if name in names:
            found = value if joined else following
    return found
