"""Each benchmark that needs a node still runs, at its smallest size."""

import pytest

from benchmarks import parts


@pytest.mark.ci
@pytest.mark.lab(containerd="2.1")
def test_the_benchmark_of_pulls_gives_its_rows(lab, tmp_path):
    parts.assert_runs("pulls", tmp_path, lab)


@pytest.mark.long
def test_the_other_benchmarks_give_their_rows(lab, tmp_path):
    """They share a node, so that only the first has to do the README's job."""
    for name in parts.ON_A_NODE:
        if name != "pulls":
            parts.assert_runs(name, tmp_path, lab)
