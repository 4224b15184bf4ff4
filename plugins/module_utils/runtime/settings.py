"""What the container runtime says of its own settings."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root

DEFAULT_ENDPOINT = "unix:///run/containerd/containerd.sock"


class Runtime(NamedTuple):
    name: str
    cgroup_driver: str
    pause_image: str
    image_folder: str
    tells_its_driver: bool
    """A kubelet from 1.31 on then takes the runtime's cgroup driver, and ignores its own setting."""


def socket_of(endpoint: str) -> str:
    return endpoint.rpartition("unix://")[2]


def find(root: Root, run: Runner, endpoint: str) -> Runtime | None:
    """Return None unless containerd or CRI-O runs behind this endpoint, and answers."""
    wanted = os.path.realpath(root.path(socket_of(endpoint)))
    for name, ask in (("containerd", _ask_containerd), ("crio", _ask_crio)):
        for pid in proc.processes_named(root, name):
            # One that runs in a pod has a config of its own, and may be anyone's program.
            with contextlib.suppress(OSError, ProvisionError, KeyError):
                if _is_the_hosts(root, pid):
                    # The containerd of k3s is a link to k3s itself, which goes by the name that it is called with.
                    program = os.path.join(os.path.dirname(os.readlink(f"{root.path(f'/proc/{pid}')}/exe")), name)
                    socket, runtime = ask(run, program, root.read(f"/proc/{pid}/cmdline").split("\0"))
                    if os.path.realpath(root.path(socket)) == wanted:
                        return runtime
    return None


def _is_the_hosts(root: Root, pid: int) -> bool:
    status = root.read(f"/proc/{pid}/status")
    cgroup = root.read(f"/proc/{pid}/cgroup")
    is_roots = re.search(r"(?m)^Uid:\t0\t0\t", status) and re.search(r"(?m)^NSpid:\t\d+$", status)
    return bool(is_roots and ".service" in cgroup and "kubepods" not in cgroup)


def _ask_containerd(run: Runner, program: str, command: list[str]) -> tuple[str, Runtime]:
    file = _option(command, "--config", "-c")
    values = _flattened(run(program, *(["--config", file] if file else []), "config", "dump"))
    # containerd 2 prints version 3 or later, whatever its file has, and has split the plugin in two.
    is_new = int(values["version"]) >= 3
    cri = "plugins.io.containerd.cri.v1.runtime" if is_new else "plugins.io.containerd.grpc.v1.cri"
    pause = "plugins.io.containerd.cri.v1.images.pinned_images.sandbox" if is_new else f"{cri}.sandbox_image"
    default = values[f"{cri}.containerd.default_runtime_name"]
    uses_systemd = values.get(f"{cri}.containerd.runtimes.{default}.options.SystemdCgroup") == "true"
    folder = _option(command, "--root") or values["root"]
    listens = values.get("grpc.address") or values.get("plugins.io.containerd.server.v1.grpc.address")
    socket = _option(command, "--address", "-a") or listens or socket_of(DEFAULT_ENDPOINT)
    return socket, Runtime("containerd", "systemd" if uses_systemd else "cgroupfs", values[pause], folder, is_new)


def _ask_crio(run: Runner, program: str, command: list[str]) -> tuple[str, Runtime]:
    values = _flattened(run(program, "status", "config"))
    driver = values["crio.runtime.cgroup_manager"]
    return values["crio.api.listen"], Runtime(
        "CRI-O", driver, values["crio.image.pause_image"], values["crio.root"], True
    )


def _option(command: list[str], *names: str) -> str:
    for word, following in zip(command, [*command[1:], ""]):
        name, joined, value = word.partition("=")
        if name in names:
            return value if joined else following
    return ""


def _flattened(dump: str) -> dict[str, str]:
    """Read TOML as these programs print it, with one value a line. Python has a parser only from 3.11 on."""
    values = {}
    table = ""
    for line in map(str.strip, dump.splitlines()):
        key, found, value = line.partition(" = ")
        if found:
            values[f"{table}{key}"] = value.strip("'\"")
        elif line.startswith("["):
            table = re.sub(r"""[]['"]""", "", line) + "."
    return values
