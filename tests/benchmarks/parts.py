"""The benchmarks by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from . import crowd, fleet, idle, latency, playbooks, pulls, released, rollout, scale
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
ON_A_NODE: Parts = {"idle": idle.rows, "playbooks": playbooks.rows, "pulls": pulls.rows, "rollout": rollout.rows}
ALL = WITHOUT_A_NODE | ON_A_NODE
