"""Labs that were saved while they ran. Each test gets a copy of one, and so starts from a known state.

A node under QEMU goes on where it was. One under User-Mode Linux boots from the disk that it had.
"""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import cluster, joining, qemu, services, uml
from .cluster import Cluster
from .image import node_image
from .support import cached
from .systems import System


class Snapshot(NamedTuple):
    folder: Path
    system: System
    names: Sequence[str]

    def running(self, folder: Path) -> contextlib.AbstractContextManager[Cluster]:
        """Run a copy of the saved lab in an empty folder."""
        return cluster.running(folder, self.names, self.system, self.folder)

    def after(self, name: str, prepare: Callable[[Cluster], object], cache: Path) -> Snapshot:
        """Return the snapshot of this lab once `prepare` has run on it. It is made once for each cache folder."""

        def build(folder: Path) -> None:
            with self.running(folder) as lab:
                prepare(lab)
                _save(lab)

        return self._replace(folder=cached("lab", f"{self.folder} {name}".encode(), build, cache))


def joined(system: System, names: Sequence[str]) -> Snapshot:
    """Return a lab whose nodes have joined and have each run one pod. Nothing of the collection has touched them."""

    def build(folder: Path) -> None:
        with cluster.running(folder, names, system) as lab:
            for name in names:
                lab.admin.start_pod("first", nodeName=name)
                lab.admin.end_pod("first")
            _save(lab)

    # The lab's certificates last a year, and the audit warns of their last 90 days.
    month = f"{datetime.date.today():%Y-%m}"
    emulator = uml.kernel() if system.is_uml else qemu.programs()
    code = [Path(module.__file__).read_text() for module in (joining, services, uml if system.is_uml else qemu)]
    inputs = [node_image(system), system.cpus, names, month, emulator, code]
    return Snapshot(cached("joined", repr(inputs).encode(), build), system, names)


def _save(lab: Cluster) -> None:
    for node in lab.nodes:
        (uml if node.is_uml else qemu).save(node)
