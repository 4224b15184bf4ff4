"""Changes of several parts at once."""

import pytest

from lab.main_job import NO_POD, STOPS_THE_KUBELET
from lab.parts import everything, state_of
from lab.registry import SlowRegistry


@pytest.mark.ci_sample(1)
@pytest.mark.shares_a_node
@pytest.mark.parametrize(
    ("bad", "says"),
    [
        pytest.param({"node_tuning_sysctls": {"vm.dirty_ratio": 500}}, "was to be 500", id="node_tuning"),
        pytest.param({"kubelet_config_extra_args": STOPS_THE_KUBELET}, "no-such", id="kubelet"),
        pytest.param({"swap_directory": "/opt/frozen"}, "not permitted", id="swap"),
        pytest.param({"image_pulls_preload": ["127.0.0.1:5000/missing-1"]}, "missing-1", id="image_pulls"),
    ],
)
def test_a_value_that_fails_in_one_part_undoes_all_the_parts(direct, lab, node, bad, says):
    SlowRegistry(lab.admin, node)
    node.run("mkdir -p /opt/frozen; chattr +i /opt/frozen")
    before = state_of(lab, node), node.images()
    error = direct.fail({**everything(lab), **NO_POD, **bad})
    assert says in error
    assert error.endswith("The change was undone.")
    assert (state_of(lab, node), node.images()) == before
