"""What each benchmark is given."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path
from typing import TypeVar

from lab import snapshots, systems
from lab.cluster import Cluster
from lab.main_job import MAIN_JOB, NO_POD
from lab.systems import System

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Bench:
    folder: Path
    stock: Path | None = None
    """A folder with stock NFD's programs."""
    is_smallest: bool = False
    """Only show that the benchmark still runs. Its figures then mean nothing."""
    shared_lab: Cluster | None = None
    """A running lab to use in place of a new one, which saves time."""

    def size(self, full: T, smallest: T) -> T:
        return smallest if self.is_smallest else full

    @property
    def job(self) -> dict[str, object]:
        """The README's job."""
        return {**MAIN_JOB, **self.size({}, NO_POD)}

    def lab(self, name: str = "lab", system: System | None = None) -> contextlib.AbstractContextManager[Cluster]:
        if self.shared_lab:
            return contextlib.nullcontext(self.shared_lab)
        (self.folder / name).mkdir()
        return snapshots.joined(system or systems.chosen(), ["node1"]).running(self.folder / name)
