"""What the container runtime says of its own settings."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Mapping, NamedTuple, Sequence

from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root

DEFAULT_ENDPOINT = "unix:///run/containerd/containerd.sock"
CRI = "plugins.io.containerd.grpc.v1.cri"
IMAGES = "plugins.io.containerd.cri.v1.images"
"""containerd 2 has split the plugin CRI in two, and this half pulls."""


class Runtime(NamedTuple):
    name: str
    cgroup_driver: str
    pause_image: str
    image_folder: str
    tells_its_driver: bool
    """A kubelet from 1.31 on then takes the runtime's cgroup driver, and ignores its own setting."""
    socket: str
    values: Mapping[str, str]
    """All its settings, by their dotted names."""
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
    """Return None unless containerd or CRI-O runs behind this endpoint, and answers."""
    wanted = os.path.realpath(root.path(socket_of(endpoint)))
    for name, ask in (("containerd", _ask_containerd), ("crio", _ask_crio)):
        for pid in proc.processes_named(root, name):
            # One that runs in a pod has a config of its own, and may be anyone's program.
            with contextlib.suppress(OSError, ProvisionError, KeyError):
                if _is_the_hosts(root, pid):
                    # The containerd of k3s is a link to k3s itself, which goes by the name that it is called with.
                    program = os.path.join(os.path.dirname(os.readlink(f"{root.path(f'/proc/{pid}')}/exe")), name)
                    command = root.read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
                    runtime = ask(run, program, command)
                    if os.path.realpath(root.path(runtime.socket)) == wanted:
                        unit = re.findall(r"[^/]+\.service", root.read(f"/proc/{pid}/cgroup"))[-1]
                        return runtime._replace(program=program, command=command, pid=pid, unit=unit)
    return None


def dump(run: Runner, program: str, file: str) -> dict[str, str]:
    """Ask containerd what settings it would have with this config, or with none, its default one."""
    return _flattened(run(program, *(["--config", file] if file else []), "config", "dump"))


def images_table(values: Mapping[str, str]) -> str:
    """containerd 2 prints version 3 or later, whatever its file has."""
    return IMAGES if int(values["version"]) >= 3 else CRI


def _is_the_hosts(root: Root, pid: int) -> bool:
    status = root.read(f"/proc/{pid}/status")
    cgroup = root.read(f"/proc/{pid}/cgroup")
    is_roots = re.search(r"(?m)^Uid:\t0\t0\t", status) and re.search(r"(?m)^NSpid:\t\d+$", status)
    return bool(is_roots and ".service" in cgroup and "kubepods" not in cgroup)


def _ask_containerd(run: Runner, program: str, command: list[str]) -> Runtime:
    values = dump(run, program, option(command, "--config", "-c"))
    is_new = images_table(values) == IMAGES
    cri = "plugins.io.containerd.cri.v1.runtime" if is_new else CRI
    pause = f"{IMAGES}.pinned_images.sandbox" if is_new else f"{CRI}.sandbox_image"
    default = values[f"{cri}.containerd.default_runtime_name"]
    uses_systemd = values.get(f"{cri}.containerd.runtimes.{default}.options.SystemdCgroup") == "true"
    folder = option(command, "--root") or values["root"]
    listens = values.get("grpc.address") or values.get("plugins.io.containerd.server.v1.grpc.address")
    socket = option(command, "--address", "-a") or listens or socket_of(DEFAULT_ENDPOINT)
    return Runtime(
        "containerd", "systemd" if uses_systemd else "cgroupfs", values[pause], folder, is_new, socket, values
    )


def _ask_crio(run: Runner, program: str, command: list[str]) -> Runtime:
    values = _flattened(run(program, "status", "config"))
    driver = values["crio.runtime.cgroup_manager"]
    pause = values["crio.image.pause_image"]
    return Runtime("CRI-O", driver, pause, values["crio.root"], True, values["crio.api.listen"], values)


def option(command: Sequence[str], *names: str) -> str:
    """Of a flag that is given twice, the last counts."""
    found = ""
    for word, following in zip(command, [*command[1:], ""]):
        name, joined, value = word.partition("=")
        if name in names:
            found = value if joined else following
    return found


def _flattened(text: str) -> dict[str, str]:
    """Read TOML as these programs print it, with one value a line. Python has a parser only from 3.11 on."""
    values = {}
    table = ""
    for line in map(str.strip, text.splitlines()):
        key, found, value = line.partition(" = ")
        if found:
            values[f"{table}{key}"] = value.strip("'\"")
        elif line.startswith("["):
            table = re.sub(r"""[]['"]""", "", line) + "."
    return values
