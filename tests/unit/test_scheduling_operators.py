from pathlib import Path

import pytest
import yaml

from plugins.plugin_utils.scheduling import placement

CASES = yaml.safe_load(Path(__file__).with_name("operator_cases.yml").read_text())
TOLERATION = {"key": "tier", "operator": "Exists"}
BLOCK = {"nodeSelector": {"tier": "platform"}, "tolerations": [TOLERATION]}
AS_EXPRESSION = str({"key": "tier", "operator": "In", "values": ["platform"]})


def gains(value, path=()):
    """Yield each place that has the toleration, and say how it chooses nodes."""
    if isinstance(value, dict) and TOLERATION in value.get("tolerations", []):
        by_affinity = AS_EXPRESSION in str([value.get("affinity"), value.get("nodeAffinity")])
        by_selector = value.get("nodeSelector") == BLOCK["nodeSelector"]
        yield ".".join(path), "pod" if by_selector else "affinity" if by_affinity else "tolerations"
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from gains(item, (*path, str(key)))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_operators_resource_is_placed_once_or_named(case):
    given = {**case["object"], "metadata": {"name": "it"}}
    (placed,), warnings = placement.apply([given], BLOCK, case.get("overrides"))
    assert dict(gains(placed)) == case.get("gains", {})
    assert (placed == given) == ("gains" not in case)
    assert [case.get("warns", "") in warning for warning in warnings] == [True] * ("warns" in case), warnings
    assert placement.apply([placed], BLOCK, case.get("overrides")).objects == [placed]


def test_the_gpu_operator_keeps_the_toleration_that_it_gives_by_default():
    (policy,) = placement.apply([CASES["the GPU operator's DaemonSets"]["object"]], BLOCK).objects
    assert [each["key"] for each in policy["spec"]["daemonsets"]["tolerations"]] == ["nvidia.com/gpu", "tier"]
