"""A node under User-Mode Linux: a kernel that runs as a process. Its snapshots hold only its disks."""

from __future__ import annotations

import os
from pathlib import Path

from . import debian
from .gateway import Gateway, tap_of
from .node import Node
from .processes import Process
from .support import cached, run, step

# Debian 13's build has a packet filter, but only ptrace in place of seccomp, which takes about 1.4 times the CPU.
_RELEASE = "forky"
_MOST_BOOTS = 30
# The kernel exits at a panic. At a reboot it would run its argv[0] again with its devices still open, so argv[0] is
# /bin/true, and this loop boots it anew. Each boot has a PID namespace, whose processes all die with it.
_BOOT_AGAIN = f"""
ulimit -c 0
for boot in $(seq {_MOST_BOOTS}); do
    setpriv --pdeathsig=KILL unshare --pid --fork --kill-child bash -c '(exec -a /bin/true "$@"); exit' - "$@"
done
"""


class Uml:
    def __init__(self, node: Node, image: Path, gateway: Gateway, mebibytes: int, cpu: int) -> None:
        self._node = node
        self._image = image
        self._gateway = gateway
        self._mebibytes = mebibytes
        self._cpu = cpu

    def boot(self) -> Process:
        with Path(self._node.folder, f"{self._node.name}.spare").open("wb") as spare:
            spare.truncate(2**30)
        return self._start()

    def resume(self, saved: Path) -> Process:
        """Boot a copy of the disks that were saved in that folder."""
        disks = (saved / f"{self._node.name}.{kind}" for kind in ("cow", "spare"))
        run("cp", "--sparse=always", *disks, self._node.folder)
        return self._start()

    def _start(self) -> Process:
        node = self._node
        arguments = [
            f"mem={self._mebibytes}M",
            f"ubd0={node.name}.cow,{self._image / 'disk.img'}",
            f"ubd1={node.name}.spare",
            # Without gro, large transfers hang.
            f"vec0:transport=tap,ifname={tap_of(node)},gro=1,mac={node.mac}",
            *("root=/dev/ubda", "rw", "seccomp=on", "con=null", "con0=null,fd:1", "uml_dir=.", "quiet", "audit=0"),
            # udev would spend seconds of each boot on 512 terminals.
            "pty.legacy_count=0",
            # Its default is SELinux with no policy, which Debian's other kernels do not have.
            "lsm=yama",
        ]
        return self._gateway.start(
            node.name,
            # The kernel and a program of the node hand over at each system call and page fault. Between two CPUs, that
            # takes about three times as long.
            *("taskset", "--cpu-list", self._cpu),
            *("bash", "-c", _BOOT_AGAIN, "-", kernel() / "usr/bin/linux.uml", *arguments),
            cwd=node.folder,
            env={**os.environ, "TMPDIR": "/dev/shm"},  # The node's memory is a file there.
        )


def save(node: Node) -> None:
    """Bring the node's disk to a standstill, so that it can be copied."""
    node.run("fsfreeze --freeze /")


def kernel() -> Path:
    """Return a folder with the files of Debian's package, whose kernel has been told where its C library is."""

    def build(folder: Path) -> None:
        with step("Downloading User-Mode Linux"):
            debian.fill(folder, _RELEASE, ["user-mode-linux"])
        libraries = folder / debian.LIBRARIES
        options = ["--set-interpreter", libraries / debian.LOADER, "--set-rpath", libraries]
        run(debian.program_of("patchelf", "patchelf"), *options, folder / "usr/bin/linux.uml")

    return cached("uml", _RELEASE.encode(), build)


def install_modules(root: Path) -> None:
    (modules,) = (kernel() / "usr/lib/uml/modules").iterdir()
    run("cp", "--archive", "--link", modules, root / "usr/lib/modules")
    run("depmod", "-b", root, modules.name)
