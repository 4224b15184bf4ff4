"""Each benchmark that needs a node still runs, at its smallest size."""

import pytest

from benchmarks import parts
from benchmarks.bench import Bench


@pytest.mark.parametrize("name", parts.ON_A_NODE)
def test_a_benchmark_gives_its_rows(name, tmp_path):
    rows = list(parts.ON_A_NODE[name](Bench(tmp_path, is_smallest=True)))

    assert rows
    assert all(row.ours and row.what in str(row) for row in rows)
