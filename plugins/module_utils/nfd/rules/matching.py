"""One rule against a node's features."""

from __future__ import annotations

from typing import Any, Dict, List

from .expression import Expression
from .rule import Output, Rule, Term

Features = Dict[str, Dict[str, Any]]
_Elements = List[Dict[str, str]]


def matches_of(rule: Rule, features: Features) -> list[dict[str, Any]] | None:
    """Return the data for each run of the templates, or None if the rule does not match."""
    has_template = rule.labels.template or rule.variables.template
    matches = []
    for terms in rule.any_of:
        matched = _all_terms(terms, features)
        if matched is not None:
            matches.append(matched)
            if not has_template:
                break
    if rule.any_of and not matches:
        return None
    if rule.all_of:
        matched = _all_terms(rule.all_of, features)
        return None if matched is None else [*matches, matched]
    return matches


def outputs(output: Output, matches: list[dict[str, Any]]) -> dict[str, str]:
    rendered = [output.template.render(data) for data in matches] if output.template else []
    return {name: value for pairs in [*rendered, output.fixed] for name, value in pairs.items()}


def _all_terms(terms: list[Term], features: Features) -> dict[str, Any] | None:
    data: dict[str, Any] = {}
    for term in terms:
        feature = _Feature(features, term.feature.lower())
        elements = feature.match(term)
        if elements is None:
            return None
        source, dummy, name = term.feature.partition(".")
        data.setdefault(source, {}).setdefault(name, []).extend(elements)
    return data


class _Feature:
    """One name may hold flags, attributes and instances at once, as cpu.cpuid holds two of them."""

    def __init__(self, features: Features, name: str) -> None:
        found = [(features.get(kind) or {}).get(name) for kind in ("flags", "attributes", "instances")]
        self._exists = any(entry is not None for entry in found)
        self._flags, self._values, instances = (
            None if entry is None else entry.get("elements") or {} for entry in found
        )
        self._instances: _Elements = [instance.get("attributes") or {} for instance in instances or []]

    def match(self, term: Term) -> _Elements | None:
        if not self._exists:
            return None
        elements = [] if term.expressions is None else self._by_expressions(term.expressions)
        if elements is None or term.name is None:
            return elements
        named = self._by_name(term.name)
        return elements + named if named else None

    def _by_expressions(self, expressions: dict[str, Expression]) -> _Elements | None:
        instances = [
            attributes
            for attributes in self._instances
            if all(test.matches(name in attributes, attributes.get(name)) for name, test in expressions.items())
        ]
        keyed = self._keyed(expressions) if self._flags is not None or self._values is not None else None
        return (keyed or []) + instances if keyed is not None or instances else None

    def _keyed(self, expressions: dict[str, Expression]) -> _Elements | None:
        elements = []
        for name, test in sorted(expressions.items()):
            tried = []
            if self._flags is not None:
                tried.append((test.matches(name in self._flags, None), {"Name": name}))
            if self._values is not None:
                value = self._values.get(name)
                tried.append((test.matches(value is not None, value), {"Name": name, "Value": value or ""}))
            # A name must be missing from both kinds, but needs to be in only one.
            if not (all if test.op == "DoesNotExist" else any)(matched for matched, dummy in tried):
                return None
            elements += [element for matched, element in tried if matched]
        return elements

    def _by_name(self, test: Expression) -> _Elements:
        keyed = [{"Name": name} for name in self._flags or {} if test.matches(True, name)]
        keyed += [
            {"Name": name, "Value": value} for name, value in (self._values or {}).items() if test.matches(True, name)
        ]
        instances = [
            attributes for attributes in self._instances if any(test.matches(True, name) for name in attributes)
        ]
        return sorted(keyed, key=lambda element: element["Name"]) + instances
