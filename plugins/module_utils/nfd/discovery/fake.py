"""The `fake` source: fixed features to try rules on. It is off unless it is named."""

from __future__ import annotations

from .source import Feature, true_labels

_FIRST = {"attr_1": "true", "attr_2": "false", "attr_3": "10"}
_INSTANCES = [
    {"name": "instance_1", **_FIRST, "attr_4": "foobar"},
    {"name": "instance_2", "attr_1": "true", "attr_2": "true", "attr_3": "100"},
    {"name": "instance_3"},
]
_LABELS = true_labels({f"fakefeature{number}": True for number in (1, 2, 3)})

FEATURES = [
    Feature("flag", "flags", lambda dummy: ["flag_1", "flag_2", "flag_3"], lambda *dummy: _LABELS),
    Feature("attribute", "attributes", lambda dummy: _FIRST),
    Feature("instance", "instances", lambda dummy: _INSTANCES),
]
