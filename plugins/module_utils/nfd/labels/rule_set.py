"""All the rules that a node runs, and what they add to a report."""

from __future__ import annotations

from typing import Collection, Iterator, NamedTuple, Sequence

from ...api import kinds
from ...host.errors import suggestion
from ..discovery.catalog import SOURCES
from ..rules.engine import BACK_REFERENCES, Engine, RuleResult, reads, reference
from ..rules.rule import Rule
from . import names
from .cluster_rules import CLUSTER
from .file_index import FEATURES as FILE_FEATURES
from .options import CUSTOM, LOCAL, LabelOptions
from .report import Label, Report

INVENTORY = "rule"
_KNOWN = {BACK_REFERENCES, *FILE_FEATURES, *(f"{name}.{each.name}" for name in SOURCES for each in SOURCES[name])}


class _Doubts(NamedTuple):
    unread: frozenset[str] = frozenset()
    undecided: frozenset[tuple[str, str]] = frozenset()
    of_taints: bool = False


class RuleSet:
    def __init__(self, placed: Sequence[tuple[str, Rule]], options: LabelOptions) -> None:
        """Take the rules, each with its place, which begins the origin of its labels."""
        self._rules = [rule for dummy, rule in placed]
        self._origins = [f"{place}:{rule.name}" for place, rule in placed]
        self._options = options
        self._warnings = [line for place, rule in placed for line in advice(place, rule, options.sets_taints)]
        self._reasons_to_doubt: tuple[set[str], set[int]] = (set(), set())
        self._doubts = _Doubts()
        self.engine = Engine(self._rules)

    def add_to(self, report: Report, seconds: float) -> None:
        results = self.engine.run(report.features, seconds)
        reasons = (set(report.unread), {number for number, result in results.items() if not result.is_known})
        if reasons != self._reasons_to_doubt:
            self._reasons_to_doubt = reasons
            self._doubts = self._in_doubt(*reasons)
        report.unread |= self._doubts.unread
        report.undecided |= self._doubts.undecided
        report.knows_taints = not self._doubts.of_taints
        for warning in self._warnings:
            report.warn(warning)
        for number, result in results.items():
            self._add_result(report, self._origins[number], result)

    def _add_result(self, report: Report, origin: str, result: RuleResult) -> None:
        for problem in result.problems:
            report.warn(f"{origin}: {problem}")
        for name, value in result.labels.items():
            # Rules that stand in for an nfd-master's are not bound by the worker's white list.
            if not origin.startswith(CUSTOM) or self._options.allows(name):
                report.offer(name, Label(value, origin), origin)
        if not result.matched:
            return
        for kind, pairs in ((kinds.ANNOTATION, result.rule.annotations), (kinds.RESOURCE, result.resources)):
            for name, value in pairs.items():
                report.offer(name, Label(value, origin), origin, kind)
        for taint in result.rule.taints:
            fault = names.taint_problem(taint, is_from_rule=True)
            if not fault:
                report.taints[taint.slot] = taint
            elif self._options.sets_taints:
                report.warn(f"{origin}: {fault}")

    def _in_doubt(self, unread: set[str], unknown: set[int]) -> _Doubts:
        """Find the rules that read an unread feature, themselves or through the rules before them."""
        sources = {origin.partition(":")[0] for origin in unread}
        features = unread | set(FILE_FEATURES if LOCAL in sources else ())
        any_name = of_taints = bool({CUSTOM, CLUSTER} & sources)
        doubtful_names: set[str] = set()
        whole = set()
        single = set()
        for number, (origin, rule) in enumerate(zip(self._origins, self._rules)):
            inputs = _inputs(rule)
            looks_back = (
                doubtful_names.intersection(keys or doubtful_names) or any_name
                for feature, keys in inputs
                if feature == BACK_REFERENCES
            )
            if number in unknown or any(feature in features for feature, dummy in inputs) or any(looks_back):
                doubtful_names |= {*rule.labels.fixed, *rule.variables.fixed}
                any_name = any_name or bool(rule.labels.template or rule.variables.template)
                of_taints = of_taints or bool(rule.taints)
                whole |= {origin} if rule.labels.template else set()
                single |= {(origin, name) for name in _fixed_names(rule)}
        return _Doubts(frozenset(whole), frozenset(single), of_taints)


def advice(place: str, rule: Rule, sets_taints: bool) -> Iterator[str]:
    """Say what a rule will not do on any node."""
    for feature in sorted({feature for feature, dummy in _inputs(rule)} - _KNOWN):
        yield f"{place}:{rule.name}: No source has the feature {feature}. {suggestion(feature, _KNOWN)}"
    if rule.taints and not sets_taints:
        yield f"{place}:{rule.name}: Its taints are left out. To have site set them, set node_admin_rule_taints."


def _inputs(rule: Rule) -> list[tuple[str, Collection[str] | None]]:
    values = (*rule.labels.fixed.values(), *rule.resources.values())
    references = (reference(value) for value in values if value.startswith("@"))
    return [*reads(rule), *((feature, [element]) for feature, element in references)]


def _fixed_names(rule: Rule) -> list[str]:
    named = {kinds.LABEL: rule.labels.fixed, kinds.ANNOTATION: rule.annotations, kinds.RESOURCE: rule.resources}
    return [kinds.marked(kind, name) for kind, pairs in named.items() for name in pairs]
