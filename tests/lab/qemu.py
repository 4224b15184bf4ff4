"""A node under QEMU, which boots Debian's kernel through GRUB. Its snapshots hold its memory too."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import shutil
import socket
from pathlib import Path

from . import debian
from .gateway import Gateway, tap_of
from .node import Node
from .processes import Process
from .support import CACHE, cached, run, step, wait_for
from .systems import System

# With more, nodes are so slow that tests fail falsely.
_MOST_AT_ONCE = 2
# With no KVM, Debian 12's QEMU 7.2 takes three times as long to start a program.
_RELEASE = "trixie"


class Qemu:
    def __init__(self, node: Node, image: Path, gateway: Gateway, system: System, mebibytes: int) -> None:
        self._node = node
        self._image = image
        self._gateway = gateway
        self._system = system
        self._mebibytes = mebibytes

    def boot(self) -> Process:
        self._add_disk("disk", "-F", "raw", "-b", self._image / "disk.img")
        self._add_disk("spare", "-o", "size=1G")
        return self._start("-kernel", self._image / "core.img")

    def resume(self, saved: Path) -> Process:
        """Start a copy of the machine that was saved in that folder."""
        files = f"{saved}/{self._node.name}"
        for name in ("disk", "spare"):
            self._add_disk(name, "-F", "qcow2", "-b", f"{files}-{name}.qcow2")
        memory = f"exec:cat {shlex.quote(f'{files}.memory')}"
        return self._start("-kernel", self._image / "core.img", "-incoming", memory)

    def restart_with_uefi(self) -> Process:
        """End the machine, and boot it from its spare disk through OVMF."""
        self._node.run("sync")
        self._node.tell_emulator("quit")
        firmware = shutil.copy(debian.file_of("ovmf", "usr/share/ovmf/OVMF.fd"), self._node.folder)
        return self._start("-drive", f"if=pflash,format=raw,file={firmware}", spare_options=",bootindex=0")

    def _add_disk(self, name: str, *options: object) -> None:
        qemu_img = debian.command_from(programs(), "/usr/bin/qemu-img")
        run(*qemu_img, "create", "-q", "-f", "qcow2", *options, f"{self._node.folder}/{self._node.name}-{name}.qcow2")

    def _start(self, *more: object, spare_options: str = "") -> Process:
        node, accel, root = self._node, self._system.accelerator, programs()
        files = f"{node.folder}/{node.name}"
        # Two guests with a thread for each CPU would spin, waiting for threads that the machine has no core for.
        threads = ",thread=single" if accel == "tcg" and len(os.sched_getaffinity(0)) < 4 else ""
        return self._gateway.start(
            node.name,
            *debian.command_from(root, "/usr/bin/qemu-system-x86_64"),
            *("-L", root / "usr/share/qemu", "-L", root / "usr/share/seabios"),
            *("-accel", accel + threads, "-cpu", "host" if accel == "kvm" else "Nehalem"),
            *("-smp", self._system.cpus, "-m", self._mebibytes),
            *("-nodefaults", "-display", "none", "-serial", "stdio"),
            # A machine that was saved at a standstill goes on by itself.
            *("-global", "migration.store-global-state=off"),
            *("-monitor", f"unix:{files}.monitor,server,nowait"),
            *("-drive", f"file={files}-spare.qcow2,if=none,id=spare,cache=unsafe"),
            *("-device", f"virtio-blk-pci,drive=spare,serial=spare{spare_options}"),
            *("-drive", f"file={files}-disk.qcow2,if=none,id=disk,cache=unsafe"),
            *("-device", "virtio-blk-pci,drive=disk,bootindex=1"),
            *("-device", "bochs-display,romfile="),  # A PCI class that NFD labels by default.
            *("-netdev", f"tap,id=net,ifname={tap_of(node)},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,mac={node.mac},romfile="),
            *more,
        )


def programs() -> Path:
    """Return a folder with Debian's packages of QEMU unpacked, and all that they need."""

    def build(folder: Path) -> None:
        with step("Downloading QEMU"):
            debian.fill(folder, _RELEASE, ["qemu-system-x86", "qemu-utils"])

    return cached("qemu", _RELEASE.encode(), build)


def save(node: Node) -> None:
    """Write the machine's memory beside its disks, and end it. It is stopped first, so that no write is missed."""
    # A test may cut the power, and must not lose what was there before it began.
    Path(node.folder, f"{node.name}.boot").write_text(node.run("sync; cat /proc/sys/kernel/random/boot_id"))
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(f"{node.folder}/{node.name}.monitor")
        target = shlex.quote(f"{node.folder}/{node.name}.memory")
        monitor.sendall(
            f'stop\nmigrate_set_parameter max-bandwidth 100G\nmigrate "exec:cat > {target}"\nquit\n'.encode()
        )
        while monitor.recv(4096):
            pass


def has_been_reset(node: Node, saved: Path) -> bool:
    """Return whether a machine that was resumed has booted anew."""
    return node.run("cat /proc/sys/kernel/random/boot_id") != (saved / f"{node.name}.boot").read_text()


def wait_for_room(count: int) -> contextlib.ExitStack:
    """Wait until the other labs on this machine leave room for so many nodes. Closing the result gives it back."""

    def take() -> contextlib.ExitStack | None:
        missing = min(count, _MOST_AT_ONCE)
        with contextlib.ExitStack() as locks:
            for slot in range(_MOST_AT_ONCE):
                lock = locks.enter_context((CACHE / f"qemu-{slot}.lock").open("w"))
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    missing -= 1
                if not missing:
                    return locks.pop_all()
        return None

    return wait_for(f"another lab to end, since only {_MOST_AT_ONCE} nodes run under QEMU at once", take, 3600, 1)
