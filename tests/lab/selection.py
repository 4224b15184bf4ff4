"""A pytest plugin that chooses and orders the lab tests, and remembers which of them have passed."""

from __future__ import annotations

import collections
import os
import random
from pathlib import Path
from typing import Any

import pytest

_SEED = os.environ.get("KUBENODE_LAB_SEED", "1")


def options_of(item: pytest.Item) -> dict[str, Any]:
    """Merge the options of a test's marks `lab`. The nearest wins."""
    return {key: value for mark in reversed([*item.iter_markers("lab")]) for key, value in mark.kwargs.items()}


def on_containerd(*releases: str) -> list[Any]:
    """Return a case for each release of containerd, on the system that has it."""
    systems = {release: "debian12" if release == "1.6" else "debian13" for release in releases}
    return [pytest.param(each, marks=pytest.mark.lab(system=systems[each], containerd=each)) for each in releases]


def shared_node_of(item: pytest.Item | None) -> str | None:
    """Return a name that is the same for tests that may run on one node in turn, or None for a test that may not."""
    if not (item and item.get_closest_marker("shares_a_node")):
        return None
    return f"{item.nodeid.partition('[')[0].partition('@')[0]} {sorted(options_of(item).items())}"


class Selection:
    def __init__(self, record: Path | None, writes: bool) -> None:
        """With a `record`, leave out the tests that it lists, and if this process `writes`, add each that passes."""
        self._writes = writes
        self._record = record

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        _sample_tables(items)
        passed = set(self._record.read_text().splitlines()) if self._record and self._record.exists() else set()
        groups: dict[str, int] = {}
        for item in items:
            if options_of(item).get("needs"):
                item.add_marker("qemu")
            if shared := shared_node_of(item):
                item.add_marker(pytest.mark.xdist_group(f"node{groups.setdefault(shared, len(groups))}"))
            if item.nodeid in passed:
                item.add_marker(pytest.mark.skip("It has passed in an earlier part of this run."))
        # The longest go first, so that all processes end at about the same time.
        items.sort(
            key=lambda item: (
                _takes_all_of_qemu(item),
                not item.get_closest_marker("long"),
                not item.get_closest_marker("qemu"),
                groups.get(shared_node_of(item) or "", len(groups)),
            )
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._record and report.when == "call" and report.passed and self._writes:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            with self._record.open("a") as stream:
                print(report.nodeid.partition("@node")[0], file=stream)


def _takes_all_of_qemu(item: pytest.Item) -> bool:
    """Return whether a test can begin only once no other has a node under QEMU. Till then its process would idle."""
    return bool(item.get_closest_marker("qemu")) and options_of(item).get("nodes", 1) > 1


def _sample_tables(items: list[pytest.Item]) -> None:
    """Give the mark `ci` to a seeded sample of each table that has the mark `ci_sample`.

    Rows that need QEMU are never chosen.
    """
    tables = collections.defaultdict(list)
    for item in items:
        if (mark := item.get_closest_marker("ci_sample")) and not options_of(item).get("needs"):
            tables[item.nodeid.partition("[")[0], mark.args[0]].append(item)
    for (name, count), rows in tables.items():
        for item in random.Random(f"{_SEED} {name}").sample(rows, min(count, len(rows))):
            item.add_marker("ci")
