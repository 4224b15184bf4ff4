"""Each benchmark that needs no node still runs, at its smallest size."""

import pytest

from benchmarks import parts


@pytest.mark.slow
@pytest.mark.parametrize("name", parts.WITHOUT_A_NODE)
def test_a_benchmark_gives_its_rows(name, tmp_path):
    parts.assert_runs(name, tmp_path)
