"""GRUB and an initramfs for the node image, made with no mount or chroot."""

from __future__ import annotations

import lzma
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import debian
from .support import cached, run

ROOT_DEVICE = "/dev/vdb"
KERNEL_ARGUMENTS = " ".join(
    [
        f"root={ROOT_DEVICE} rw console=ttyS0 net.ifnames=0 mitigations=off quiet tsc=reliable no_timer_check",
        # Fine timers, clearing pages and accounting are slow under emulation.
        "highres=off init_on_alloc=0 audit=0 randomize_kstack_offset=off hardened_usercopy=off nowatchdog psi=0",
        # systemd would spend a second on a program for the security module `bpf`.
        "preempt=none lsm=landlock,lockdown,yama,apparmor",
        # On a busy machine, an emulated node can take longer than systemd's 90 s to start the worker.
        "systemd.default_timeout_start_sec=600",
    ]
)
# udev would load these for devices that no node uses, which takes a tenth of an emulated boot.
_UNUSED_MODULES = ("ata_*", "evdev", "serio_raw", "qemu_fw_cfg", "sha*-ssse3")
_MODULES_FOR_PODS = (
    *("virtio_pci", "virtio_blk", "virtio_net", "autofs4", "overlay", "veth", "bridge", "br_netfilter"),
    *("nf_conntrack_netlink", "nft_*"),
)
_INIT = f"""#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t devtmpfs none /dev
until /busybox mount -t ext4 {ROOT_DEVICE} /root; do /busybox sleep 0.1; done
exec /busybox switch_root /root /sbin/init
"""


def install(root: Path, core_image: Path) -> None:
    """Make `root` bootable. QEMU starts `core_image` as its kernel, and that reads the disk's own grub.cfg."""
    for path in _module_files(root, _UNUSED_MODULES):
        path.unlink()
    release = _finish_kernel(root)
    modules = root / "usr/lib/grub/i386-pc"
    shutil.copytree(modules, root / "boot/grub/i386-pc")
    (root / "boot/grub/grub.cfg").write_text(
        f"linux /boot/vmlinuz-{release} {KERNEL_ARGUMENTS}\ninitrd /boot/initrd.img-{release}\nboot\n"
    )
    (root / "etc/default/grub").write_text(f'GRUB_TIMEOUT=0\nGRUB_CMDLINE_LINUX="{KERNEL_ARGUMENTS}"\n')
    options = ["-d", modules, "-O", "i386-pc", "-p", "(hd0)/boot/grub", "-o", core_image]
    run(*debian.command_from(root, "/usr/bin/grub-mkimage"), *options, "biosdisk", "ext2")


def kernel_of(debian_release: str) -> Path:
    """Return a tar file with the kernel of another release, an initramfs, and the modules that pods need.

    Under emulation it would take a minute to install all the modules.
    """

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            root = Path(scratch, "root")
            packages = ["linux-image-cloud-amd64", "busybox-static"]
            debian.fill(root, debian_release, packages, only=("linux-image", "busybox-static"))
            release = _finish_kernel(root)
            names = [path.name.partition(".")[0] for path in _module_files(root, _MODULES_FOR_PODS)]
            needed = {path.resolve() for path in _in_order_of_loading(root, release, names)}
            for path in _module_files(root, ["*"]):
                if path.resolve() not in needed:
                    path.unlink()
            run("depmod", "-b", root, release)
            run("tar", "-cf", folder / "kernel.tar", "-C", root, "boot", "usr/lib/modules")

    return cached("kernel", repr([debian_release, _MODULES_FOR_PODS]).encode(), build) / "kernel.tar"


def _finish_kernel(root: Path) -> str:
    """Do what the package's scripts would, and return the kernel's release."""
    (kernel,) = (root / "boot").glob("vmlinuz-*")
    release = kernel.name.removeprefix("vmlinuz-")
    run("depmod", "-b", root, release)
    _write_initramfs(root, release)
    return release


def _module_files(root: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in (root / "usr/lib/modules").rglob(f"{pattern}.ko*")]


def _in_order_of_loading(root: Path, release: str, names: Sequence[str]) -> list[Path]:
    """Return the files of these modules and of all that they depend on."""
    steps = run("modprobe", "-d", root, "-S", release, "--show-depends", "--all", *names)
    return list(dict.fromkeys(Path(line.split()[1]) for line in steps.splitlines() if line.startswith("insmod")))


def _write_initramfs(root: Path, release: str) -> None:
    """Pack the disk's driver. The kernel has only NVMe built in, and QEMU cannot save a machine with such a disk."""
    folder = root.with_name("initramfs")
    for name in ("modules", "dev", "root"):
        (folder / name).mkdir(parents=True)
    shutil.copy(root / "usr/bin/busybox", folder)
    (folder / "init").write_text(_INIT)
    (folder / "init").chmod(0o755)
    for number, path in enumerate(_in_order_of_loading(root, release, ["virtio_pci", "virtio_blk"])):
        content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        (folder / f"modules/{number:02}.ko").write_bytes(content)
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    packed = subprocess.check_output([folder / "busybox", "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=folder)
    (root / f"boot/initrd.img-{release}").write_bytes(packed)
