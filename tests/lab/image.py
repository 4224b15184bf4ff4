"""The node image: Debian with systemd, sshd, containerd and a kubelet that has not joined yet."""

from __future__ import annotations

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

from . import binaries, boot_loader, container_images, containerd_releases, debian, uml
from .container_images import POD_IMAGE
from .support import cached, program, run, step
from .systems import System

FILES = Path(__file__).with_name("rootfs")
# No python3-yaml: the collection must work on nodes that lack it.
PACKAGES = [
    *("base-files", "bash", "coreutils", "dash", "findutils", "grep", "hostname", "libc-bin", "procps", "sed", "tar"),
    *("dbus", "iproute2", "kmod", "linux-image-cloud-amd64", "mount", "systemd", "systemd-sysv", "udev", "util-linux"),
    *("busybox-static", "containerd", "containernetworking-plugins", "openssh-server", "python3", "runc"),
    *("btrfs-progs", "dmsetup", "e2fsprogs", "fdisk", "git", "sudo", "xfsprogs"),
    *("grub-pc-bin", "grub2-common", "mawk", "nftables"),
]
UNITS = ["ssh", "containerd", "kubelet", "lab-network", "kube-proxy", "lab-cpuinfo"]
# No node needs these, and under emulation they take much of each boot and of each reload of systemd.
MASKED_UNITS = [
    *("systemd-binfmt.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service"),
    *("modprobe@configfs.service", "modprobe@drm.service", "modprobe@efi_pstore.service", "modprobe@fuse.service"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount"),
    *("getty.target", "getty-static.service", "systemd-ask-password-console.path", "systemd-ask-password-wall.path"),
    *("systemd-pcrextend.socket", "systemd-pcrlock.socket", "systemd-tpm2-setup.service", "systemd-pcrphase.service"),
    *("systemd-pcrmachine.service", "systemd-pcrphase-sysinit.service", "systemd-tpm2-setup-early.service"),
    *("systemd-creds.socket", "systemd-initctl.socket", "systemd-sysext.socket", "systemd-hibernate-clear.service"),
    *("proc-sys-fs-binfmt_misc.automount", "systemd-firstboot.service", "systemd-udev-load-credentials.service"),
]
KEPT_GENERATORS = ["systemd-cryptsetup-generator", "systemd-fstab-generator"]


def node_image(system: System) -> Path:
    """Return a folder with `disk.img`, the SSH key `id_ed25519` and, for QEMU, GRUB's `core.img`."""
    code = [Path(path) for path in (__file__, boot_loader.__file__, container_images.__file__)]
    sources = [*code, *sorted(path for path in FILES.rglob("*") if path.is_file() and path.suffix != ".pyc")]
    inputs = repr((system._replace(cpus=1), packages_of(system))).encode() + b"".join(
        path.read_bytes() for path in sources
    )
    return cached("node", inputs, partial(_build, system))


def packages_of(system: System) -> Path:
    """Return a folder with the system's Debian packages unpacked. Images are made of hard links to its files."""
    packages = [*PACKAGES, *system.more_packages]

    def build(folder: Path) -> None:
        with step(f"Downloading Debian {system.release}"):
            debian.fill(folder / "root", system.release, packages)
            _compile_python(folder / "root")

    return cached("debian", repr([system.release, packages]).encode(), build) / "root"


def _build(system: System, folder: Path) -> None:
    kubelet, containerd = binaries.kubelet(system.kubelet), containerd_releases.folder_of(system.containerd)
    programs = [kubelet, kubelet.with_name("kubeadm"), *(containerd / name for name in containerd_releases.PROGRAMS)]
    with step("Building a node's image"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        run("cp", "--archive", "--link", packages_of(system), root)
        for path in (*programs, *([] if system.is_uml else [binaries.binary("kube-proxy")])):
            (root / "usr/bin" / path.name).unlink(missing_ok=True)
            shutil.copy(path, root / "usr/bin")
        _configure(root)
        if system.containerd in containerd_releases.FROM_GO:
            (root / "etc/containerd/config.toml").write_text(_default_config(containerd / "containerd"))
        _add_ssh_keys(root, folder / "id_ed25519")
        (root / "opt/busybox.tar").write_bytes(container_images.of_busybox((root / "usr/bin/busybox").read_bytes()))
        if system.is_uml:
            for path in ("boot", "usr/lib/modules"):
                shutil.rmtree(root / path)
                (root / path).mkdir()
            uml.install_modules(root)
        else:
            boot_loader.install(root, folder / "core.img")
        # Under fakeroot, an ordinary user's files enter the image as root's.
        run("fakeroot", program("mke2fs"), "-q", "-t", "ext4", "-L", "root", "-d", root, folder / "disk.img", "8G")


def _default_config(containerd: Path) -> str:
    """Return containerd's default config, with the two edits that Kubernetes' guide to runtimes asks for."""
    text = run(containerd, "config", "default").replace("SystemdCgroup = false", "SystemdCgroup = true")
    return re.sub(r"(?m)^(\s*sandbox = ).*", rf"\1'{POD_IMAGE}'", text)


def _configure(root: Path) -> None:
    for source in FILES.rglob("*"):
        if source.is_file():
            target = root / source.relative_to(FILES)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.write_bytes(source.read_bytes())
            target.chmod(0o644)
    for folder in ("etc/kubernetes/manifests", "usr/local/bin", "var/log/journal", "opt/cni"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "opt/cni/bin").symlink_to("/usr/lib/cni")
    (root / "etc/sudoers").chmod(0o440)
    if not (root / "var/run").is_symlink():
        shutil.rmtree(root / "var/run")
        (root / "var/run").symlink_to("../run")
    wants = root / "etc/systemd/system/multi-user.target.wants"
    wants.mkdir(parents=True)
    for unit in UNITS:
        (wants / f"{unit}.service").symlink_to(f"/usr/lib/systemd/system/{unit}.service")
    for unit in MASKED_UNITS:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
    for generator in (root / "usr/lib/systemd/system-generators").iterdir():
        if generator.name not in KEPT_GENERATORS:
            generator.unlink()


def _add_ssh_keys(root: Path, client_key: Path) -> None:
    for key in (client_key, root / "etc/ssh/ssh_host_ed25519_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", key)
    shutil.copy(client_key.with_suffix(".pub"), root / "etc/ssh/authorized_keys")


def _compile_python(root: Path) -> None:
    """Compile the standard library with the guest's own Python, which would be slow on the node."""
    (stdlib,) = (root / "usr/lib").glob("python3.*")
    compile_all = ["-S", "-m", "compileall", "-qf", "-x", "sitecustomize", "-s", root, "-p", "/", stdlib]
    compile_all.append(root / "usr/lib/python3/dist-packages")
    run(*debian.command_from(root, f"/usr/bin/{stdlib.name}"), *compile_all, env={"PYTHONHOME": str(root / "usr")})
