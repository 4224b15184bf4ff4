"""A repository of Debian packages on a lab node, for the real apt. The lab makes the packages."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import boot_loader
from .node import Node
from .support import run

_FOLDER = "/srv/repository"
_KERNEL_SCRIPT = """#!/bin/sh -e
echo GRUB_TOP_LEVEL=$(echo /boot/vmlinuz-6.1.*) > /etc/default/grub.d/50-newest.cfg
{harm}
update-grub
"""


class Repository:
    def __init__(self, node: Node) -> None:
        self._node = node
        node.write("/etc/apt/sources.list", f"deb [trusted=yes] file:{_FOLDER} ./\n")
        node.run(f"mkdir -p {_FOLDER} /etc/default/grub.d /var/lib/dpkg/updates; touch /var/lib/dpkg/status")

    def install(self, name: str, version: str, files: Mapping[str, Path] = {}) -> None:
        """Give the node a package with these files, as it has had it so far."""
        self._node.run(f"dpkg --install {_FOLDER}/{self.offer(name, version, files)}")

    def offer(self, name: str, version: str, files: Mapping[str, Path] = {}, script: str = "") -> str:
        """Put a package in the repository, and return its file's name."""
        file = f"{name}_{version}.deb"
        control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: lab\nDescription: lab\n"
        with tempfile.TemporaryDirectory() as scratch:
            root, package = Path(scratch, "root"), Path(scratch, file)
            (root / "DEBIAN").mkdir(parents=True)
            (root / "DEBIAN/control").write_text(control)
            (root / "DEBIAN/postinst").write_text(script or "#!/bin/sh\n")
            (root / "DEBIAN/postinst").chmod(0o755)
            for path, source in files.items():
                (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, root / path[1:])
            run("dpkg-deb", "--root-owner-group", "-Znone", "--build", root, package)
            self._node.copy(package, f"{_FOLDER}/{file}")
            digest = hashlib.sha256(package.read_bytes()).hexdigest()
            entry = f"{control}Filename: ./{file}\nSize: {package.stat().st_size}\nSHA256: {digest}\n\n"
        self._node.run(f"cat >> {_FOLDER}/Packages", entry)
        return file

    def offer_kernel(self, harm: str = "") -> None:
        """Offer an update that brings Debian 12's kernel, and makes that the default. `harm` runs in its script."""
        self.install("linux-image", "1")
        script = _KERNEL_SCRIPT.format(harm=harm)
        with tempfile.TemporaryDirectory() as scratch:
            run("tar", "-xf", boot_loader.kernel_of("bookworm"), "-C", scratch)
            paths = (path for path in Path(scratch).rglob("*") if path.is_file())
            self.offer("linux-image", "2", {f"/{path.relative_to(scratch)}": path for path in paths}, script)
