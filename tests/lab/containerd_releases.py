"""The programs of each containerd release that the lab tests."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from . import debian
from .support import LabError, cached, run, step

PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
FROM_DEBIAN = {"1.6": "bookworm", "1.7": "trixie", "2.1": "forky"}
FROM_GO = {"2.3": "v2.3.7", "2.4": "v2.4.2"}


def folder_of(release: str) -> Path:
    """Return a folder with PROGRAMS. A release that Debian lacks is compiled once, which needs Go."""
    if release in FROM_DEBIAN:
        return debian.program_of("containerd", "containerd", FROM_DEBIAN[release]).parent
    if release not in FROM_GO:
        raise LabError(f"The lab has no containerd {release}. Use one of: {', '.join([*FROM_DEBIAN, *FROM_GO])}.")
    return cached("containerd", FROM_GO[release].encode(), partial(_compile, FROM_GO[release]))


def _compile(version: str, folder: Path) -> None:
    packages = [f"github.com/containerd/containerd/v2/cmd/{name}@{version}" for name in PROGRAMS]
    environment = {**os.environ, "GOBIN": str(folder), "CGO_ENABLED": "0", "GOGC": "400"}
    options = ["-tags=no_btrfs,no_devmapper,no_zfs", "-gcflags=all=-dwarf=false", "-ldflags=-s -w"]
    with step(f"Compiling containerd {version}"):
        run("go", "install", *options, *packages, env=environment)
