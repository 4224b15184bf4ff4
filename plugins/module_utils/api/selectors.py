"""Whether a pod's spec selects a Node, and tolerates it."""

from __future__ import annotations

import re
from typing import Any, Mapping


def selects(spec: Mapping[str, Any], node: Mapping[str, Any]) -> bool:
    labels = node["metadata"].get("labels") or {}
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    if not labels.items() >= (spec.get("nodeSelector") or {}).items():
        return False
    fields = {"metadata.name": node["metadata"]["name"]}
    return required is None or any(_fits(term, labels, fields) for term in required.get("nodeSelectorTerms") or [])


def tolerates(spec: Mapping[str, Any], node: Mapping[str, Any]) -> bool:
    taints = [taint for taint in node["spec"].get("taints") or [] if taint["effect"] != "PreferNoSchedule"]
    if node["spec"].get("unschedulable"):
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    return all(tolerations_of(spec, taint) for taint in taints)


def tolerations_of(spec: Mapping[str, Any], taint: Mapping[str, Any]) -> list[Any]:
    return [toleration for toleration in spec.get("tolerations") or [] if _covers(toleration, taint)]


def _covers(toleration: Mapping[str, Any], taint: Mapping[str, Any]) -> bool:
    if any((toleration.get(part) or taint[part]) != taint[part] for part in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def _fits(term: Mapping[str, Any], labels: Mapping[str, str], fields: Mapping[str, str]) -> bool:
    verdicts = [_holds(expression, labels) for expression in term.get("matchExpressions") or []]
    verdicts += [_holds(expression, fields) for expression in term.get("matchFields") or []]
    return bool(verdicts) and all(verdicts)


def _holds(expression: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    value = labels.get(expression["key"])
    operator = str(expression["operator"])
    values = expression.get("values") or []
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    numbers = [int(text) for text in (value or "", *values) if re.fullmatch(r"[-+]?[0-9]+", str(text))]
    return len(numbers) == 2 and (numbers[0] > numbers[1] if operator == "Gt" else numbers[0] < numbers[1])
