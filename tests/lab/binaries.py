"""Kubernetes and the other programs that come from conda-forge."""

from __future__ import annotations

import asyncio
from functools import partial
from pathlib import Path

from .support import CACHE, cached, step

KUBERNETES = "1.34.3"
COREDNS = "1.8.4"


def binary(name: str) -> Path:
    return _programs(f"kubernetes-server =={KUBERNETES}", "etcd ==3.4.16") / name


def kubelet(version: str) -> Path:
    return binary("kubelet") if version == KUBERNETES else _programs(f"kubernetes-node =={version}") / "kubelet"


def client(name: str) -> Path:
    """Return kubectl or helm."""
    return _programs(f"kubernetes-client =={KUBERNETES}", "kubernetes-helm ==3.15.1") / name


def coredns() -> Path:
    return _programs(f"coredns =={COREDNS}") / "coredns"


def python(version: str) -> Path:
    return _programs(f"python ={version}") / "python3"


def _programs(*specs: str) -> Path:
    return cached(specs[0].split()[0], repr(list(specs)).encode(), partial(_install, specs)) / "env/bin"


def _install(specs: tuple[str, ...], folder: Path) -> None:
    import rattler  # Slow to load, and needed once.

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=CACHE / "downloads/conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder / "env", cache_dir=CACHE / "downloads/conda", show_progress=False)

    with step(f"Downloading {', '.join(specs).replace(' ==', ' ')}"):
        asyncio.run(fetch())
