"""One match expression, such as {op: In, value: [a, b]}."""

from __future__ import annotations

import operator
import re
from typing import Any, Callable, NamedTuple

from ...host.errors import ProvisionError, quoted, suggestion
from .patterns import compile_pattern
from .shapes import mapping, scalar, sequence, texts

_ORDER: dict[str, tuple[Callable[[Any, Any], bool], ...]] = {
    "Gt": (operator.gt,),
    "Ge": (operator.ge,),
    "Lt": (operator.lt,),
    "Le": (operator.le,),
    "GtLt": (operator.gt, operator.lt),
    "GeLe": (operator.ge, operator.le),
}
_WITHOUT_VALUE = ("Exists", "DoesNotExist", "IsTrue", "IsFalse")
_OPS = ("In", "NotIn", "InRegexp", *_WITHOUT_VALUE, *_ORDER)
_SUFFIX = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?([0-9]{{1,19}})(?:\.([0-9]{{1,19}}))?(?:\.([0-9]{{1,19}}))?(?:-{_SUFFIX})?(?:\+{_SUFFIX})?")


class Expression(NamedTuple):
    op: str
    accepts: Callable[[str], bool]

    def matches(self, exists: bool, value: str | None) -> bool:
        """Return whether an element passes this expression. A flag is an element that exists and has no value."""
        if self.op in ("", "Exists", "DoesNotExist"):
            return {"": True, "Exists": exists, "DoesNotExist": not exists}[self.op]
        return value is not None and self.accepts(value)


def parse(given: object) -> Expression:
    """Read one match expression. Besides the full form, null means Exists, and a value or a list of them means In."""
    if not isinstance(given, dict):
        given = {"op": "Exists"} if given is None else {"op": "In", "value": given}
    fields = mapping(given, "The expression", ("op", "value", "type"))
    op = fields.get("op", "")
    value = fields.get("value", [])
    kind = fields.get("type", "")
    if op != "" and op not in _OPS:
        raise ProvisionError(f"The op is {quoted(op)}. {suggestion(str(op), _OPS)}")
    if kind not in ("", "version"):
        raise ProvisionError(f"The type is {quoted(kind)}. Use version, or leave it out.")
    if op in _ORDER:
        bounds = sequence(value, "value") if isinstance(value, list) else [value]
        return Expression(
            op, _ordering(op, [scalar(bound, "The value") for bound in bounds], _version if kind else _number)
        )
    values = texts(value, "value") if isinstance(value, list) else (scalar(value, "The value"),)
    if op in ("", *_WITHOUT_VALUE):
        if values:
            raise ProvisionError(
                f"The op {op} takes no value. Remove it." if op else "The op is missing. Add one, such as In."
            )
        return Expression(op, lambda found: found == ("true" if op == "IsTrue" else "false"))
    if not values:
        raise ProvisionError(f"The op {op} needs a value. Add one.")
    if op == "InRegexp":
        patterns = [compile_pattern(pattern) for pattern in values]
        return Expression(op, lambda found: any(pattern.finds(found) for pattern in patterns))
    return Expression(op, lambda found: (found in values) == (op == "In"))


def _ordering(op: str, values: list[str], convert: Callable[[str], Any]) -> Callable[[str], bool]:
    if len(values) != len(_ORDER[op]):
        raise ProvisionError(f"The op {op} has {len(values)} values. Give it {len(_ORDER[op])}.")
    bounds = [convert(value) for value in values]
    if len(bounds) == 2 and (bounds[0] > bounds[1] or (bounds[0] == bounds[1] and convert is _number)):
        raise ProvisionError(f"The op {op} has the bounds {values[0]} and {values[1]}. Make the first the lower.")
    return lambda found: all(compare(convert(found), bound) for compare, bound in zip(_ORDER[op], bounds))


def _number(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", text):
        raise ProvisionError(f"{quoted(text)} is not a whole number. To compare versions, add type: version.")
    return int(text)


def _version(text: str) -> tuple[int, ...]:
    match = _VERSION.fullmatch(text)
    if not match:
        raise ProvisionError(f"{quoted(text)} is not a version such as 1.2.3.")
    return tuple(map(int, match.groups("0")))
