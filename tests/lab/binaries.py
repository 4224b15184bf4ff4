"""Kubernetes and etcd, from conda-forge."""

from __future__ import annotations

import asyncio
from pathlib import Path

from .support import CACHE, cached, step

KUBERNETES = "1.34.3"
SPECS = [f"kubernetes-server =={KUBERNETES}", "etcd ==3.4.16"]


def binary(name: str) -> Path:
    return cached("kubernetes", repr(SPECS).encode(), _install) / "env/bin" / name


def _install(folder: Path) -> None:
    import rattler  # Slow to load, and needed once.

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            SPECS,
            gateway=rattler.Gateway(cache_dir=CACHE / "downloads/conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder / "env", cache_dir=CACHE / "downloads/conda", show_progress=False)

    with step(f"Downloading Kubernetes {KUBERNETES} and etcd"):
        asyncio.run(fetch())
