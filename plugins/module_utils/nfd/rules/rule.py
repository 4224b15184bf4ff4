"""Reading rules: plain ones, lists of them, and whole NodeFeatureRule manifests."""

from __future__ import annotations

import re
from typing import Any, Iterator, NamedTuple

from ...api.taints import Taint
from ...host.documents import parse_all
from ...host.errors import ProvisionError, quoted
from . import expression
from .expression import Expression
from .shapes import mapping, scalar, sequence, text, within
from .template import Template

MAX_RULES = 2000
_KEYS = (
    *("name", "matchFeatures", "matchAny", "labels", "labelsTemplate", "vars", "varsTemplate"),
    *("annotations", "extendedResources", "taints"),
)


class Term(NamedTuple):
    feature: str
    expressions: dict[str, Expression] | None
    name: Expression | None


class Output(NamedTuple):
    fixed: dict[str, str]
    template: Template | None


class Rule(NamedTuple):
    name: str
    labels: Output
    variables: Output
    all_of: list[Term]
    any_of: list[list[Term]]
    annotations: dict[str, str]
    resources: dict[str, str]
    taints: list[Taint]

    def terms(self) -> list[Term]:
        return [*self.all_of, *(term for terms in self.any_of for term in terms)]


def parse(given: object) -> list[Rule]:
    """Read a rule, a manifest, YAML text, or a list of any of these.

    Manifests follow the plain rules in the order of their names, as nfd-master runs them.
    """
    plain: list[object] = []
    manifests: list[tuple[str, list[object]]] = []
    for item in _items(given, 0):
        if isinstance(item, dict) and {"kind", "apiVersion", "spec"} & set(item):
            manifests.append(_manifest(item))
        else:
            plain.append(item)
    every = plain + [rule for dummy, rules in sorted(manifests, key=lambda manifest: manifest[0]) for rule in rules]
    if len(every) > MAX_RULES:
        raise ProvisionError(f"There are {len(every)} rules, and the limit is {MAX_RULES}. Use fewer.")
    return [parse_one(rule, number) for number, rule in enumerate(every, 1)]


def _items(given: object, depth: int) -> Iterator[object]:
    if depth > 5:
        raise ProvisionError("The rules are nested too deep. Give a list of rules or NodeFeatureRule manifests.")
    if isinstance(given, dict) and given.get("kind") in ("List", "NodeFeatureRuleList"):
        given = sequence(given.get("items"), "items")
    if isinstance(given, str):
        documents = parse_all(given, "The text")
        if any(isinstance(document, str) for document in documents):
            raise ProvisionError(f"{quoted(given)} is no rule. For a file, give its content: lookup('file', NAME).")
        given = documents
    if isinstance(given, list):
        for item in given:
            yield from _items(item, depth + 1)
    elif given is not None:
        yield given


def _manifest(given: dict[Any, Any]) -> tuple[str, list[object]]:
    if given.get("kind") != "NodeFeatureRule":
        raise ProvisionError(f"A manifest has the kind {quoted(given.get('kind'))}. Only NodeFeatureRule is supported.")
    name = str(mapping(given.get("metadata"), "metadata").get("name", ""))
    with within(f"NodeFeatureRule {name}"):
        return name, sequence(mapping(given.get("spec"), "spec", ["rules"]).get("rules"), "spec.rules")


def name_of(given: object, number: int) -> str:
    return str((isinstance(given, dict) and given.get("name")) or f"number {number}")


def parse_one(given: object, number: int) -> Rule:
    name = name_of(mapping(given, f"Rule {number}"), number)
    with within(f"Rule {quoted(name)}"):
        if "matchOn" in mapping(given, "It"):
            raise ProvisionError(
                "matchOn is the old format of rules, which NFD has removed. "
                "Give the label under labels, and the conditions under matchFeatures."
            )
        fields = mapping(given, "It", _KEYS)
        any_of = [
            _terms(mapping(item, "An item of matchAny", ["matchFeatures"]).get("matchFeatures"))
            for item in sequence(fields.get("matchAny"), "matchAny")
        ]
        return Rule(
            name,
            labels=_output(fields, "labels"),
            variables=_output(fields, "vars"),
            all_of=_terms(fields.get("matchFeatures")),
            any_of=any_of,
            annotations=_pairs(fields, "annotations"),
            resources=_pairs(fields, "extendedResources"),
            taints=list(map(_taint, sequence(fields.get("taints"), "taints"))),
        )


def _pairs(fields: dict[str, Any], key: str) -> dict[str, str]:
    pairs = {
        scalar(name, f"A name in {key}"): scalar(value, f"The value of {name} in {key}")
        for name, value in mapping(fields.get(key), key).items()
    }
    for name, value in pairs.items() if key in ("labels", "extendedResources") else ():
        if value.startswith("@") and not re.fullmatch(r"@[^.]+\.[^.]+\..+", value):
            raise ProvisionError(f"The value of {name} is {quoted(value)}. Write it as in @kernel.version.major.")
    return pairs


def _output(fields: dict[str, Any], key: str) -> Output:
    fixed = _pairs(fields, key)
    with within(f"{key}Template"):
        source = text(fields.get(f"{key}Template", ""), "It")
        return Output(fixed, Template(source) if source else None)


def _taint(given: object) -> Taint:
    """Read a rule's taint without checking it.

    A taint never refuses its rule. One that is misshapen is found invalid once the rule matches.
    """
    fields = given if isinstance(given, dict) else {}
    values = (fields.get(key) for key in Taint._fields)
    return Taint(
        *(str(value).lower() if isinstance(value, bool) else "" if value is None else str(value) for value in values)
    )


def _terms(given: object) -> list[Term]:
    terms = []
    for item in sequence(given, "matchFeatures"):
        fields = mapping(item, "An item of matchFeatures", ("feature", "matchExpressions", "matchName"))
        feature = fields.get("feature")
        if not isinstance(feature, str) or feature.count(".") != 1:
            raise ProvisionError(f"A feature is {quoted(feature)}. Name it as in kernel.version or pci.device.")
        with within(feature):
            expressions = _expressions(fields["matchExpressions"]) if "matchExpressions" in fields else None
            with within("matchName"):
                terms.append(
                    Term(feature, expressions, expression.parse(fields["matchName"]) if "matchName" in fields else None)
                )
    return terms


def _expressions(given: object) -> dict[str, Expression]:
    if isinstance(given, list):
        # The short form: a list of `name` and `name=value`.
        pairs = (text(item, "An item of matchExpressions").partition("=") for item in given)
        given = {name: value if found else None for name, found, value in pairs}
    expressions = {}
    for name, value in mapping(given, "matchExpressions").items():
        with within(str(name)):
            expressions[scalar(name, "The name")] = expression.parse(value)
    return expressions
