"""The benchmarks by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from lab.cluster import Cluster

from . import change, crowd, fleet, idle, latency, playbooks, pulls, released, rollout, scale
from .bench import Bench
from .table import Row

Parts = dict[str, Callable[[Bench], Iterator[Row]]]
WITHOUT_A_NODE: Parts = {
    "latency": latency.rows,
    "released": released.rows,
    "crowd": crowd.rows,
    "scale": scale.rows,
    "fleet": fleet.rows,
}
ON_A_NODE: Parts = {
    "change": change.rows,
    "pulls": pulls.rows,
    "rollout": rollout.rows,
    "playbooks": playbooks.rows,
    "idle": idle.rows,
}
ALL = WITHOUT_A_NODE | ON_A_NODE


def assert_runs(name: str, folder: Path, lab: Cluster | None = None) -> None:
    """Run a benchmark at its smallest size."""
    (folder / name).mkdir()
    rows = list(ALL[name](Bench(folder / name, is_smallest=True, shared_lab=lab)))
    assert rows
    assert all(row.ours and row.what in str(row) for row in rows)
