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


def test_typha_keeps_the_tolerations_with_which_it_starts_a_new_cluster():
    given = {"apiVersion": "operator.tigera.io/v1", "kind": "Installation", "metadata": {"name": "default"}}
    spec = placement.apply([given], BLOCK).objects[0]["spec"]
    assert spec.keys() == {"controlPlaneNodeSelector", "controlPlaneTolerations"}
    assert {"tier", "node.kubernetes.io/not-ready"} <= {each["key"] for each in spec["controlPlaneTolerations"]}


@pytest.mark.parametrize(("settings", "count"), [("priority-class: a", 1), ("taint-toleration: tier", 0)])
def test_longhorn_is_named_until_its_setting_has_tolerations(settings, count):
    metadata = {"name": "longhorn-default-setting"}
    given = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"default-setting.yaml": settings}}
    assert ["taint-toleration" in each for each in placement.apply([given], BLOCK).warnings] == [True] * count


def test_no_path_is_advised_for_a_kind_whose_keys_are_unknown():
    given = {"apiVersion": "example.com/v1", "kind": "Queue", "metadata": {"name": "it"}, "spec": {"replicas": 3}}
    (warning,) = placement.apply([given], BLOCK).warnings
    assert "Add its CRD" in warning
    assert "path: spec" not in warning
