"""The node image: Debian with GRUB, systemd, sshd, containerd and a kubelet that has not joined yet."""

from __future__ import annotations

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from . import binaries, boot_loader, debian
from .support import cached, program, run, step
from .systems import System

FILES = Path(__file__).with_name("rootfs")
POD_IMAGE = "lab.invalid/busybox:1"
# No python3-yaml: the collection must work on nodes that lack it.
PACKAGES = [
    *("base-files", "bash", "coreutils", "dash", "findutils", "grep", "hostname", "libc-bin", "procps", "sed", "tar"),
    *("dbus", "iproute2", "kmod", "linux-image-cloud-amd64", "mount", "systemd", "systemd-sysv", "udev", "util-linux"),
    *("busybox-static", "containerd", "containernetworking-plugins", "openssh-server", "python3", "runc"),
    *("btrfs-progs", "dmsetup", "e2fsprogs", "fdisk", "git", "sudo", "xfsprogs"),
    *("dnsmasq-base", "grub-pc-bin", "grub2-common", "mawk", "nftables"),
]
UNITS = ["ssh", "containerd", "kubelet", "lab-network", "lab-dns"]
# No node needs these, and under emulation they take much of each boot and of each reload of systemd.
MASKED_UNITS = [
    *("systemd-binfmt.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service"),
    *("modprobe@configfs.service", "modprobe@drm.service", "modprobe@efi_pstore.service", "modprobe@fuse.service"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount"),
    *("getty.target", "getty-static.service"),
]
KEPT_GENERATORS = ["systemd-cryptsetup-generator", "systemd-fstab-generator"]


def node_image(system: System) -> Path:
    """Return a folder with `disk.img`, GRUB's `core.img` and the SSH key `id_ed25519`."""
    code = [Path(path) for path in (__file__, debian.__file__, boot_loader.__file__)]
    sources = [*code, *sorted(path for path in FILES.rglob("*") if path.is_file())]
    inputs = repr(system).encode() + b"".join(path.read_bytes() for path in sources)
    return cached("node", inputs, partial(_build, system))


def _build(system: System, folder: Path) -> None:
    kubelet = binaries.kubelet(system.kubelet)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        with step(f"Downloading Debian {system.release} packages for the node image"):
            archives = debian.download(system.release, [*PACKAGES, *system.more_packages], Path(scratch, "apt"))
        with step("Building the node image"):
            debian.unpack(archives, root)
            for name in ("kubelet", "kubeadm"):
                shutil.copy(kubelet.with_name(name), root / "usr/bin")
            for name in ("containerd", "containerd-shim-runc-v2", "ctr") if system.containerd_from else ():
                shutil.copy(debian.program_of("containerd", name, system.containerd_from), root / "usr/bin")
            _configure(root)
            _add_ssh_keys(root, folder / "id_ed25519")
            _add_pod_image(root)
            _compile_python(root)
            boot_loader.install(root, folder / "core.img")
            # Under fakeroot, an ordinary user's files enter the image as root's.
            run("fakeroot", program("mke2fs"), "-q", "-t", "ext4", "-d", root, folder / "disk.img", "8G")


def _configure(root: Path) -> None:
    for source in FILES.rglob("*"):
        if source.is_file():
            target = root / source.relative_to(FILES)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.write_bytes(source.read_bytes())
            target.chmod(0o644)
    for folder in ("etc/kubernetes/manifests", "usr/local/bin", "var/log/journal", "opt"):
        (root / folder).mkdir(parents=True, exist_ok=True)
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


def _add_pod_image(root: Path) -> None:
    """One static busybox that sleeps until told to stop serves as the pause and the test image."""
    layer = _tar({"busybox": (root / "usr/bin/busybox").read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 9999999 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [POD_IMAGE], "Layers": ["layer.tar"]}]
    (root / "opt/busybox.tar").write_bytes(
        _tar(
            {
                "layer.tar": layer,
                "config.json": json.dumps(config).encode(),
                "manifest.json": json.dumps(manifest).encode(),
            }
        )
    )


def _tar(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _compile_python(root: Path) -> None:
    """Compile the standard library with the guest's own Python, which emulation would make slow."""
    (stdlib,) = (root / "usr/lib").glob("python3.*")
    compile_all = ["-S", "-m", "compileall", "-qf", "-x", "sitecustomize", "-s", root, "-p", "/", stdlib]
    compile_all.append(root / "usr/lib/python3/dist-packages")
    boot_loader.run_from_image(root, f"/usr/bin/{stdlib.name}", *compile_all, PYTHONHOME=str(root / "usr"))
