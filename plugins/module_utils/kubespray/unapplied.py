"""Name those of Kubespray's variables that we do not apply, and whose value the node lacks."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from ..api.taints import Taint
from ..host import units
from ..kubelet import config, flags
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from .table import LEFT_TO_KUBESPRAY, Left, Shows

_OF_THE_NODE_OBJECT = (Shows.AS_TAINTS, Shows.AS_LABELS)
_ELSEWHERE = "Set it with the tool that installed this kubelet."


def warnings(values: Mapping[str, Any], kubelet: Kubelet, coming: Setup) -> Iterator[str]:
    is_kubespray = kubelet.layout.name == "kubespray"
    has_cgroupfs = is_kubespray and coming.config.get("cgroupDriver") == "cgroupfs"
    for row in (row for row in LEFT_TO_KUBESPRAY if row.with_cgroupfs in (None, has_cgroupfs)):
        # On other layouts, a name such as `ip` may well mean something else.
        counts = is_kubespray or row.name.startswith(("kubelet_", "node_"))
        if counts and row.name in values and not _has(row, values[row.name], kubelet, coming):
            advice = row.advice if is_kubespray or row.shows in _OF_THE_NODE_OBJECT else _ELSEWHERE
            yield lacks(row.name, advice)


def lacks(name: str, advice: str) -> str:
    return f"The node lacks the value of {name}, which we do not apply. {advice}"


def _has(row: Left, value: Any, kubelet: Kubelet, coming: Setup) -> bool:
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    if row.shows in _OF_THE_NODE_OBJECT:
        return not kubelet.workloads or _is_on_the_node(row, value, kubelet.workloads.node)
    if row.shows is Shows.AS_FLAGS:
        return flags.parse(items).items() <= coming.flags.items()
    found = _found(row, kubelet, coming)
    if row.shows in (Shows.BY_HAVING_FIELD, Shows.BY_HAVING_IN_UNIT):
        return bool(found) == bool(value)
    if row.shows in (Shows.AS_FIELD, Shows.AS_FLAG):
        return found == items
    return all(any(each == item or each.startswith(f"{item.rstrip('/')}/") for each in found) for item in items)


def _found(row: Left, kubelet: Kubelet, coming: Setup) -> list[str]:
    if row.shows in (Shows.IN_UNIT, Shows.BY_HAVING_IN_UNIT):
        return " ".join(units.values_of(units.texts_of(kubelet.root, kubelet.layout.unit), row.place)).split()
    if row.shows is Shows.IN_FLAG:
        return coming.flags.get(row.place, "").split(",")
    is_flag = row.shows is Shows.AS_FLAG
    found = coming.flags.get(row.place) if is_flag else config.value_at(coming.config, tuple(row.place.split(".")))
    return [str(each) for each in (found if isinstance(found, list) else [found]) if each not in (None, "")]


def _is_on_the_node(row: Left, value: Any, node: Mapping[str, Any]) -> bool:
    if row.shows is Shows.AS_LABELS:
        labels = node["metadata"].get("labels") or {}
        return all(labels.get(name) == text for name, text in value.items())
    present = set(map(Taint.from_json, node["spec"].get("taints") or []))
    return all(Taint.from_text(text) in present for text in value)
