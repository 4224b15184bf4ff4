"""Running rules over a node's features. From one run to the next, only rules whose input has changed run again."""

from __future__ import annotations

import math
import time
from functools import partial
from typing import Collection, Mapping, NamedTuple, Sequence

from ...host.errors import ProvisionError
from . import time_limit
from .matching import Features, matches_of, outputs
from .rule import Rule

BACK_REFERENCES = "rule.matched"
# Each rule may take this much of the CPU. Those that take more are slow, and share a limit.
_QUICK_SECONDS = time_limit.SECONDS / 10
_ALL_SLOW_SECONDS = 1.0
# After a slow rule, the slow ones rest this many times as long. So they get a tenth of the CPU.
_REST = 9
# In the same way, each rule may give this many characters, and those that give more share a limit.
_SMALL_OUTPUT = 2048
_ALL_LARGE_OUTPUT = 2 << 20


class RuleResult(NamedTuple):
    rule: Rule
    matched: bool = False
    labels: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}
    resources: Mapping[str, str] = {}
    problems: Sequence[str] = ()
    is_known: bool = True
    """False if the rule was stopped, or has yet to run."""


class Engine:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._results = [RuleResult(rule, is_known=False) for rule in rules]
        self._due = set(range(len(rules)))
        self._stalled: set[int] = set()
        self._slow: dict[int, float] = {}
        self._large: dict[int, int] = {}
        self._rested_at = 0.0
        self._readers: dict[str, dict[str | None, set[int]]] = {}
        for number, rule in enumerate(rules):
            for feature, elements in reads(rule):
                keys: Collection[str | None] = elements or (None,)
                for element in keys:
                    self._readers.setdefault(feature, {}).setdefault(element, set()).add(number)

    @property
    def is_finished(self) -> bool:
        return not self._due

    @property
    def resumes_at(self) -> float:
        """When a run would get on with the rules that are left, on the monotonic clock. It is 0 if at once."""
        return self._rested_at if self._due <= self._slow.keys() else 0

    def note_change(self, feature: str, elements: Collection[str] | None = None, after: int = -1) -> None:
        """Mark the rules that read these elements of a feature as due, if their number is above `after`.

        With no `elements`, any of the feature's may have changed.
        """
        readers = self._readers.get(feature, {})
        for element in readers if elements is None else [None, *elements]:
            self._due.update(number for number in readers.get(element, ()) if number > after)

    def run(self, features: Features, seconds: float = math.inf) -> dict[int, RuleResult]:
        """Return the rules that match, fail or are unknown, by their numbers.

        Each rule sees the labels and vars of those before it as `rule.matched`. Those that `seconds` do not suffice
        for keep their last result, and run the next time.
        """
        features = {**features, "attributes": dict(features.get("attributes") or {})}
        deadline = time.monotonic() + seconds
        earlier: dict[str, str] = {}
        eventful = {}
        due = self._due
        exists = False
        for number, last in enumerate(self._results):
            result = self._rerun(number, features) if number in due and self._may_run(number, deadline) else last
            if not (exists or result.problems):
                exists = True
                features["attributes"][BACK_REFERENCES] = {"elements": earlier}
            if result.matched or result.problems or not result.is_known:
                eventful[number] = result
                earlier.update(result.labels)
                earlier.update(result.variables)
        # As in nfd-master, @ values are looked up last, so they may name the output of any rule.
        return {number: _resolved(result, features) for number, result in eventful.items()}

    def _may_run(self, number: int, deadline: float) -> bool:
        return (self._rested_at if number in self._slow else 0) <= time.monotonic() < deadline

    def _rerun(self, number: int, features: Features) -> RuleResult:
        last = self._results[number]
        self._slow.pop(number, None)
        self._large.pop(number, None)
        may_be_slow = number not in self._stalled and sum(self._slow.values()) < _ALL_SLOW_SECONDS
        began = time.thread_time()
        try:
            seconds = time_limit.SECONDS if may_be_slow else _QUICK_SECONDS
            result = self._within_size(number, time_limit.limited(partial(_result_of, last.rule, features), seconds))
        except time_limit.TooSlowError as error:
            self._stalled.add(number)
            result = RuleResult(last.rule, problems=[str(error)], is_known=False)
        except ProvisionError as error:
            result = RuleResult(last.rule, problems=[str(error)])
        took = time.thread_time() - began
        if took >= _QUICK_SECONDS or not result.is_known:
            self._slow[number] = took
            self._rested_at = time.monotonic() + _REST * took
        self._results[number] = result
        self._due.discard(number)
        before, after = ({**each.labels, **each.variables}.items() for each in (last, result))
        if bool(last.problems) != bool(result.problems):
            self.note_change(BACK_REFERENCES, after=number)
        elif before != after:
            self.note_change(BACK_REFERENCES, [name for name, dummy in before ^ after], after=number)
        return result

    def _within_size(self, number: int, result: RuleResult) -> RuleResult:
        size = sum(
            len(name) + len(value) for pairs in (result.labels, result.variables) for name, value in pairs.items()
        )
        if size <= _SMALL_OUTPUT:
            return result
        if size + sum(self._large.values()) > _ALL_LARGE_OUTPUT:
            problem = f"The rules together give over {_ALL_LARGE_OUTPUT} characters, which is the limit. Give less."
            return RuleResult(result.rule, problems=[problem], is_known=False)
        self._large[number] = size
        return result


def reads(rule: Rule) -> list[tuple[str, Collection[str] | None]]:
    """List each feature that a rule's terms read, with the elements, or None for any."""
    return [(term.feature.lower(), None if term.name else list(term.expressions or ())) for term in rule.terms()]


def reference(value: str) -> tuple[str, str]:
    """Split `@source.feature.element` into the feature and the element."""
    parts = value[1:].split(".", 2)
    return ".".join(parts[:2]), "".join(parts[2:])


def _result_of(rule: Rule, features: Features) -> RuleResult:
    matches = matches_of(rule, features)
    if matches is None:
        return RuleResult(rule)
    return RuleResult(rule, True, outputs(rule.labels, matches), outputs(rule.variables, matches), rule.resources)


def _resolved(result: RuleResult, features: Features) -> RuleResult:
    problems = list(result.problems)

    def resolve(kind: str, pairs: Mapping[str, str]) -> dict[str, str]:
        found = dict(pairs)
        for name, value in pairs.items():
            if value.startswith("@"):
                feature, element = reference(value)
                elements = (features["attributes"].get(feature) or {}).get("elements") or {}
                if element in elements:
                    found[name] = elements[element]
                else:
                    del found[name]
                    problems.append(f"The {kind} {name} is left out, because this node has no attribute {value[1:]}.")
        return found

    labels = resolve("label", result.labels)
    return result._replace(labels=labels, resources=resolve("extended resource", result.resources), problems=problems)
